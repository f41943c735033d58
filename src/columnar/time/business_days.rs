//! Counts days that are Monday to Friday, and no holiday.
//!
//! Business days are numbered without gaps, so that a step of any length is an addition and two binary searches. Days
//! count from the epoch.

use datafusion::common::{Result, plan_datafusion_err};
use jiff::civil::Date;

use super::months::day_number;

/// The epoch was a Thursday, so this day was a Monday.
const A_MONDAY: i64 = -3;

/// How many days from Monday to Friday come before this day, since [`A_MONDAY`].
fn weekdays_before(day: i64) -> i64 {
    5 * (day - A_MONDAY).div_euclid(7) + (day - A_MONDAY).rem_euclid(7).min(5)
}

#[derive(Debug)]
pub(crate) struct BusinessDays {
    /// Those on weekdays, in order.
    holidays: Vec<i64>,
    /// For each, the number of the next business day.
    next_numbers: Vec<i64>,
}

impl BusinessDays {
    pub fn new<'a>(holidays: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let day = |text: &String| {
            holiday_in(text).ok_or_else(|| {
                plan_datafusion_err!("`holidays`: '{text}' is no date; write one like 2026-12-25")
            })
        };
        let mut holidays = holidays.into_iter().map(day).collect::<Result<Vec<_>>>()?;
        holidays.retain(|day| weekdays_before(day + 1) > weekdays_before(*day));
        holidays.sort_unstable();
        holidays.dedup();
        let numbers = (0..).zip(&holidays);
        Ok(Self {
            next_numbers: numbers
                .map(|(before, day)| weekdays_before(*day) - before)
                .collect(),
            holidays,
        })
    }

    /// The first step leads to the next business day, be this day one or not. A negative count goes back.
    pub fn later(&self, day: i64, count: i64) -> i64 {
        let number = match count {
            0 => return day,
            1.. => self.before(day + 1) + count - 1,
            _ => self.before(day) + count,
        };
        let weekday = number + self.next_numbers.partition_point(|next| *next <= number) as i64;
        A_MONDAY + 7 * weekday.div_euclid(5) + weekday.rem_euclid(5)
    }

    /// The fewest and the most days by which so many steps move a day.
    pub fn days_in(&self, count: i64) -> (i64, i64) {
        let (steps, numbers) = (count.abs(), &self.next_numbers);
        let skipped =
            |first: usize| numbers[first..].partition_point(|next| *next < numbers[first] + steps);
        let weekdays = steps + (0..numbers.len()).map(skipped).max().unwrap_or(0) as i64;
        let (fewest, most) = (
            steps + 2 * ((steps - 1) / 5),
            weekdays + 2 * ((weekdays + 4) / 5),
        );
        if count < 0 {
            (-most, -fewest)
        } else {
            (fewest, most)
        }
    }

    /// How many business days come before this day, which is its number if it is one.
    fn before(&self, day: i64) -> i64 {
        weekdays_before(day) - self.holidays.partition_point(|own| *own < day) as i64
    }
}

/// The day that a text such as `2026-12-25` names.
pub(crate) fn holiday_in(text: &str) -> Option<i64> {
    text.parse::<Date>().ok().map(day_number)
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::{Weekday, date};

    use super::*;

    #[test]
    fn steps_equal_a_walk_from_day_to_day_and_stay_within_their_extremes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let some_day = |rng: &mut fastrand::Rng| date(1970, 1, 1) + rng.i64(-30..30).days();
            let holidays = Vec::from_iter((0..rng.usize(..40)).map(|_| some_day(&mut rng)));
            let days =
                BusinessDays::new(&Vec::from_iter(holidays.iter().map(Date::to_string))).unwrap();
            let is_business_day = |day: &Date| {
                !matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday)
                    && !holidays.contains(day)
            };
            for count in [-11, -5, -1, 1, 2, 5, 6, 20_i64] {
                let start = some_day(&mut rng);
                let walk = start.series(count.signum().days()).skip(1);
                let end = walk
                    .filter(is_business_day)
                    .nth(count.unsigned_abs() as usize - 1);
                let (start, end) = (day_number(start), day_number(end.unwrap()));
                assert_eq!(days.later(start, count), end);
                let (fewest, most) = days.days_in(count);
                assert!((fewest..=most).contains(&(end - start)));
            }
        }
    }
}
