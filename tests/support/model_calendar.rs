//! Calendar lengths by brute force, with `chrono` and its own zone data. Times are seconds.

use std::fmt;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, TimeZone};
use chrono_tz::Tz;

pub const DAY: i64 = 86_400;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Length {
    Seconds(i64),
    Months(i64),
    Days(i64),
    BusinessDays(i64),
}

impl Length {
    pub fn negated(self) -> Self {
        match self {
            Self::Seconds(count) => Self::Seconds(-count),
            Self::Months(count) => Self::Months(-count),
            Self::Days(count) => Self::Days(-count),
            Self::BusinessDays(count) => Self::BusinessDays(-count),
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seconds(count) => write!(f, "{count}s"),
            Self::Months(count) => write!(f, "{count}mo"),
            Self::Days(count) => write!(f, "{count}cd"),
            Self::BusinessDays(count) => write!(f, "{count}bd"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Calendar {
    pub zone: Tz,
    pub holidays: Vec<NaiveDate>,
}

impl Calendar {
    pub fn local(&self, time: i64) -> NaiveDateTime {
        self.zone.timestamp_opt(time, 0).unwrap().naive_local()
    }

    /// The first instant at which the clock shows this time or a later one.
    pub fn reached(&self, mut local: NaiveDateTime) -> i64 {
        loop {
            if let Some(time) = self.zone.from_local_datetime(&local).earliest() {
                return time.timestamp();
            }
            // Clocks change on a full minute.
            local += TimeDelta::seconds(60 - local.and_utc().timestamp().rem_euclid(60));
        }
    }

    pub fn moved(&self, time: i64, length: Length) -> i64 {
        let local = self.local(time);
        self.reached(match length {
            Length::Seconds(count) => return time + count,
            Length::Months(0) | Length::Days(0) | Length::BusinessDays(0) => return time,
            Length::Months(count @ 1..) => local + Months::new(count as u32),
            Length::Months(count) => local - Months::new(-count as u32),
            Length::Days(count) => local + TimeDelta::days(count),
            Length::BusinessDays(count) => {
                let days = (1..).map(|steps| local + TimeDelta::days(steps * count.signum()));
                let mut days = days.filter(|day| {
                    day.weekday().number_from_monday() <= 5 && !self.holidays.contains(&day.date())
                });
                days.nth(count.unsigned_abs() as usize - 1).unwrap()
            }
        })
    }

    /// The earliest and the latest time that is within the bounds of some instant of a range. Every `step` is tried,
    /// with the second before it.
    pub fn reach(
        &self,
        first: i64,
        last: i64,
        [lower, upper]: [Length; 2],
        step: i64,
    ) -> (i64, i64) {
        let steps = (first.div_euclid(step) + 1..=last.div_euclid(step)).map(|count| count * step);
        let instants = steps.flat_map(|time| [time - 1, time]).chain([first, last]);
        let earliest = instants.clone().map(|time| self.moved(time, lower)).min();
        (
            earliest.unwrap(),
            instants.map(|time| self.moved(time, upper)).max().unwrap(),
        )
    }

    /// The edges of the window of so many months that holds a time.
    pub fn months_around(&self, time: i64, months: u32, offset: i64) -> (i64, i64) {
        let start = |count: u32| {
            self.reached(
                DateTime::UNIX_EPOCH.naive_utc()
                    + Months::new(count * months)
                    + TimeDelta::seconds(offset),
            )
        };
        // No month has more than 31 days, so the search starts early enough.
        let early = (time / DAY / 31) as u32 / months - 1;
        let next = (early..).find(|count| start(*count) > time).unwrap();
        (start(next - 1), start(next))
    }
}
