//! Tumbling windows that follow the clocks of a zone.
//!
//! So a day is 23 or 25 hours long where the clocks change. The windows still cover all of time without overlap, which
//! the tumbling rule relies on.

use std::ops::Range;

use super::zone::{LocalTime, ZoneRules, whole_seconds};
use crate::joiner::Calendar;

/// A window starts at the first instant at which the local clock has reached its start.
#[derive(Debug)]
pub(crate) struct LocalDays {
    pub zone: ZoneRules,
    /// In ticks, as are the next two.
    pub second: i128,
    pub size: i128,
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
        let local = self.furthest_clock(time);
        let start = local - (local - self.offset).rem_euclid(self.size);
        let reached = |local| self.zone.first_reaching(local, self.second);
        reached(start)..reached(start + self.size)
    }
}
