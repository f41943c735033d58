//! Days and months, both counted from January 1970.
//!
//! `jiff` knows the years from -9999 to 9999, and a tick can lie far beyond them. The calendar repeats every 400 years,
//! so it is only ever asked about the first such cycle.

use jiff::SignedDuration;
use jiff::civil::{Date, date};

const EPOCH: Date = date(1970, 1, 1);
const DAYS_IN_CYCLE: i64 = 146_097;
const MONTHS_IN_CYCLE: i64 = 4800;

pub(super) fn day_number(date: Date) -> i64 {
    date.duration_since(EPOCH).as_hours() / 24
}

/// A day's month, and how many days of that month come before it.
pub(super) fn month_of(day: i64) -> (i64, i64) {
    let date = EPOCH.saturating_add(SignedDuration::from_hours(
        24 * day.rem_euclid(DAYS_IN_CYCLE),
    ));
    let in_cycle = i64::from(date.year() - EPOCH.year()) * 12 + i64::from(date.month() - 1);
    let month = day.div_euclid(DAYS_IN_CYCLE) * MONTHS_IN_CYCLE + in_cycle;
    (month, i64::from(date.day() - 1))
}

pub(super) fn first_day_of(month: i64) -> i64 {
    let in_cycle = month.rem_euclid(MONTHS_IN_CYCLE) as i16;
    let first = date(EPOCH.year() + in_cycle / 12, (in_cycle % 12 + 1) as i8, 1);
    month.div_euclid(MONTHS_IN_CYCLE) * DAYS_IN_CYCLE + day_number(first)
}

/// A month that is too short for the day gives its last.
pub(super) fn months_later(day: i64, months: i64) -> i64 {
    let (month, days_before) = month_of(day);
    let start = first_day_of(month + months);
    match days_before {
        ..28 => start + days_before,
        _ => (start + days_before).min(first_day_of(month + months + 1) - 1),
    }
}

/// The fewest and the most days by which so many months move a day.
pub(super) fn days_in_months(months: i64) -> (i64, i64) {
    let length = |month| first_day_of(month + months) - first_day_of(month);
    // A day that is cut to a month's last has moved at least as far as the first day of the month after it does.
    let lengths = (0..MONTHS_IN_CYCLE).map(length);
    lengths.fold((i64::MAX, i64::MIN), |(fewest, most), days| {
        (fewest.min(days), most.max(days))
    })
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;

    use super::*;

    #[test]
    fn months_are_added_as_jiff_adds_them_and_stay_within_their_extremes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for months in [-1200, -13, -1, 1, 2, 3, 12, 48, 4801] {
            let (fewest, most) = days_in_months(months);
            for _ in 0..3000 {
                let day = rng.i64(-1_000_000..1_000_000);
                let later = day_number(EPOCH + day.days() + months.months());
                assert_eq!(months_later(day, months), later);
                assert!((fewest..=most).contains(&(later - day)));
            }
        }
        assert_eq!(days_in_months(1), (28, 31));
    }
}
