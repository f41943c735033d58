//! Tumbling windows that follow the clocks of a zone.

use std::ops::Range;

use arrow::array::timezone::Tz;
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};

use crate::joiner::Calendar;

const DAY: i128 = 86_400;
/// About 200,000 years, in seconds. Beyond it there are no dates, and the clocks stay as they are.
const FURTHEST: i128 = 6_300_000_000_000;

/// A window starts at the first instant at which the local clock has reached its start.
#[derive(Debug)]
pub(crate) struct LocalDays {
    pub zone: Tz,
    /// In ticks, as are the next two.
    pub second: i128,
    pub size: i128,
    pub offset: i128,
}

fn date_time(seconds: i128) -> NaiveDateTime {
    let time = DateTime::from_timestamp(seconds.clamp(-FURTHEST, FURTHEST) as i64, 0);
    time.unwrap_or_default().naive_utc()
}

impl LocalDays {
    /// The seconds by which the local clock is ahead of UTC.
    fn ahead_at(&self, seconds: i128) -> i128 {
        self.zone
            .offset_from_utc_datetime(&date_time(seconds))
            .fix()
            .local_minus_utc()
            .into()
    }

    fn first_reaching(&self, local: i128) -> i128 {
        let seconds = local.div_euclid(self.second);
        if let Some(offset) = self
            .zone
            .offset_from_local_datetime(&date_time(seconds))
            .earliest()
        {
            return local - i128::from(offset.fix().local_minus_utc()) * self.second;
        }

        // The clocks skip that time, so it is reached at the second in which they do.
        let (mut before, mut after) = (seconds - DAY, seconds + DAY);
        while after - before > 1 {
            let middle = before + (after - before) / 2;
            if middle + self.ahead_at(middle) < seconds {
                before = middle;
            } else {
                after = middle;
            }
        }
        after * self.second
    }
}

impl Calendar for LocalDays {
    fn window_around(&self, time: i128) -> Range<i128> {
        let local = time + self.ahead_at(time.div_euclid(self.second)) * self.second;
        let mut start = local - (local - self.offset).rem_euclid(self.size);
        // The clock may have reached the next start, and then been put back.
        while self.first_reaching(start + self.size) <= time {
            start += self.size;
        }
        self.first_reaching(start)..self.first_reaching(start + self.size)
    }
}
