//! Tumbling windows that follow the calendar, and the clocks of a zone.
//!
//! So a day is 23 or 25 hours long where the clocks change. The windows still cover all of time without overlap, which
//! the tumbling rule relies on.

use std::ops::Range;

use super::months::{first_day_of, month_of};
use super::zone::{LocalTime, ZoneRules, whole_seconds};
use crate::joiner::Calendar;

#[derive(Debug, Clone, Copy)]
pub(crate) enum WindowSize {
    /// As the local clock counts them.
    Ticks(i128),
    /// Counted from January 1970, so that `3mo` gives the quarters.
    Months(i64),
}

/// A window starts at the first instant at which the local clock has reached its start.
#[derive(Debug)]
pub(crate) struct LocalDays {
    pub zone: ZoneRules,
    pub size: WindowSize,
    /// In ticks, as is the offset.
    pub second: i128,
    pub offset: i128,
}

impl LocalDays {
    /// The latest local time that the clock has shown by an instant. It stands still while an hour is repeated.
    fn furthest_clock(&self, time: i128) -> i128 {
        let local = self.zone.clock_at(time, self.second);
        let seconds = whole_seconds(local, self.second);
        match self.zone.local_time(seconds) {
            LocalTime::Twice { before, after }
                if local - time == i128::from(after) * self.second =>
            {
                let change = self.zone.change_after(seconds - i64::from(before));
                (i128::from(change) + i128::from(before)) * self.second - 1
            }
            _ => local,
        }
    }
}

impl Calendar for LocalDays {
    fn window_around(&self, time: i128) -> Range<i128> {
        let local = self.furthest_clock(time) - self.offset;
        let [start, end] = match self.size {
            WindowSize::Ticks(size) => [0, size].map(|more| local - local.rem_euclid(size) + more),
            WindowSize::Months(size) => {
                let day = 86_400 * self.second;
                let (month, _) = month_of(whole_seconds(local, self.second).div_euclid(86_400));
                let first = month - month.rem_euclid(size);
                [first, first + size].map(|month| i128::from(first_day_of(month)) * day)
            }
        };
        let reached = |local| self.zone.first_reaching(local + self.offset, self.second);
        reached(start)..reached(end)
    }
}
