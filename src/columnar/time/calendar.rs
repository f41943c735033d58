//! Calendar lengths: months, calendar days and business days, on the clocks of a zone.
//!
//! Such a length moves a time to another date and keeps its time of day. How far that is depends on the time, so each
//! length also has an *extent*: the least and the most that it can be. The rules work with those, and
//! [`CalendarBounds`] has the exact test.

use std::sync::Arc;

use super::business_days::BusinessDays;
use super::months::{days_in_months, months_later};
use super::scale::TimeScale;
use super::zone::{ZoneRules, whole_seconds};
use crate::joiner::{ExactBounds, OPEN_END, Stretch};
use crate::spec::{Amount, Bounds, CalendarSteps, LONGEST_TICKS};

/// A length with its fixed part in ticks.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shift {
    pub steps: CalendarSteps,
    pub ticks: i128,
}

impl Shift {
    pub fn of(length: Amount, scale: &TimeScale) -> Self {
        Self {
            steps: length.steps,
            ticks: scale.length(length),
        }
    }
}

#[derive(Debug)]
pub(crate) struct LocalCalendar {
    pub zone: ZoneRules,
    business_days: BusinessDays,
    /// In ticks.
    second: i128,
    day: i128,
}

impl LocalCalendar {
    pub fn new(zone: ZoneRules, business_days: BusinessDays, scale: &TimeScale) -> Self {
        Self {
            zone,
            business_days,
            second: scale.length(Amount::SECOND),
            day: scale.length(Amount::DAY),
        }
    }

    /// The least and the most ticks that a length can be.
    pub fn extent(&self, length: Amount, scale: &TimeScale) -> Bounds {
        let (steps, fixed) = (length.steps, scale.length(length));
        let of_months = match steps.months {
            0 => (0, 0),
            months => days_in_months(months),
        };
        let of_business_days = self.business_days.days_in(steps.business_days);
        let clock_changes = match length.is_calendar() {
            true => i128::from(self.zone.widest_change()) * self.second,
            false => 0,
        };
        let ticks = |days: i64, change: i128| {
            let all = i128::from(days + steps.days) * self.day + change + fixed;
            all.clamp(-LONGEST_TICKS, LONGEST_TICKS)
        };
        Bounds {
            lower: ticks(of_months.0 + of_business_days.0, -clock_changes),
            upper: ticks(of_months.1 + of_business_days.1, clock_changes),
        }
    }

    pub(super) fn moved(&self, time: i128, Shift { steps, ticks }: Shift) -> i128 {
        if steps == CalendarSteps::NONE {
            return time + ticks;
        }
        let local = self.zone.clock_at(time, self.second);
        let today = local.div_euclid(self.day) as i64;
        let day = match steps.months {
            0 => today,
            months => months_later(today, months),
        };
        let day = self
            .business_days
            .later(day + steps.days, steps.business_days);
        let local = local + i128::from(day - today) * self.day;
        self.zone.first_reaching(local, self.second) + ticks
    }

    /// The instants near `time`, on both sides of it, at which a moved time can fall back: two days may be moved to the
    /// same one, and the clocks may show an hour twice.
    fn breaks_near(&self, time: i128) -> [i128; 3] {
        let today = self.zone.clock_at(time, self.second).div_euclid(self.day);
        let midnight = |day: i128| self.zone.first_reaching(day * self.day, self.second);
        let change = self
            .zone
            .change_after(whole_seconds(time - self.day, self.second));
        [
            midnight(today),
            midnight(today + 1),
            i128::from(change) * self.second,
        ]
    }
}

/// `lower <= tB - tA <= upper`, where either is a calendar length.
#[derive(Debug)]
pub(crate) struct CalendarBounds {
    calendar: Arc<LocalCalendar>,
    shifts: Bounds<Shift>,
    /// A distance between these is within the bounds from any time.
    always: Bounds,
}

impl CalendarBounds {
    pub fn new(calendar: Arc<LocalCalendar>, bounds: Bounds<Amount>, scale: &TimeScale) -> Self {
        Self {
            shifts: Bounds {
                lower: Shift::of(bounds.lower, scale),
                upper: Shift::of(bounds.upper, scale),
            },
            always: Bounds {
                lower: calendar.extent(bounds.lower, scale).upper,
                upper: calendar.extent(bounds.upper, scale).lower,
            },
            calendar,
        }
    }
}

impl ExactBounds for CalendarBounds {
    /// For a range, they run from the earliest lower bound of any of its instants to the latest upper one.
    fn around(&self, a: Stretch) -> Stretch {
        let (calendar, Bounds { lower, upper }) = (&self.calendar, self.shifts);
        let inner_breaks = |time| {
            let breaks = (a.first < a.last).then(|| calendar.breaks_near(time));
            breaks
                .into_iter()
                .flatten()
                .filter(|own| a.first < *own && *own <= a.last)
        };
        let starts = inner_breaks(a.first).map(|own| calendar.moved(own, lower));
        Stretch {
            first: starts.fold(calendar.moved(a.first, lower), i128::min),
            last: match a.last {
                OPEN_END => OPEN_END,
                _ => (inner_breaks(a.last).map(|own| calendar.moved(own - 1, upper)))
                    .fold(calendar.moved(a.last, upper), i128::max),
            },
        }
    }

    fn admits(&self, a: i64, b: i64) -> bool {
        let gap = i128::from(b) - i128::from(a);
        (self.always.lower..=self.always.upper).contains(&gap)
            || Stretch::at(b).meets(self.around(Stretch::at(a)))
    }
}
