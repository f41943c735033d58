//! Durations, calendar lengths and bare numbers, read exactly.
//!
//! A length is kept as decimal digits, and never as a float, so that `0.1s` is exactly a tenth of a second. It becomes
//! ticks only once the types of the time columns are known.

use std::time::Duration;

use super::problem::ValueProblem;

/// A length of time: text such as `"1h30m"` or `"1mo"`, a [`Duration`], or a bare number in a numeric time
/// column's own units.
///
/// ```
/// use datafusion_timejoin::JoinOptions;
/// use std::time::Duration;
///
/// let options = JoinOptions::new().lower("-10s").upper(Duration::from_secs(30));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span(pub(crate) String);

macro_rules! span_from_text_of {
    ($($source:ty),+) => {$(
        impl From<$source> for Span {
            fn from(value: $source) -> Self {
                Self(value.to_string())
            }
        }
    )+};
}

span_from_text_of!(&str, String, i32, i64, u64, f64);

impl From<Duration> for Span {
    fn from(value: Duration) -> Self {
        Self(Amount::from_nanos(value.as_nanos() as i128).text())
    }
}

/// The part of a length that depends on where it starts. The steps are taken in the order of the fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CalendarSteps {
    pub months: i64,
    pub days: i64,
    pub business_days: i64,
}

impl CalendarSteps {
    pub const NONE: Self = Self {
        months: 0,
        days: 0,
        business_days: 0,
    };

    pub fn counts(self) -> [i64; 3] {
        [self.months, self.days, self.business_days]
    }

    /// Adds `count` of the unit, if the word is a calendar unit.
    fn add(&mut self, word: &str, (units, places): (i128, i32)) -> Result<bool, ValueProblem> {
        let (steps, factor, most) = match word.to_lowercase().as_str() {
            "y" | "yr" | "yrs" | "year" | "years" => (&mut self.months, 12, 12 * MOST_YEARS),
            "mo" | "mon" | "mons" | "month" | "months" => (&mut self.months, 1, 12 * MOST_YEARS),
            "cd" => (&mut self.days, 1, 366 * MOST_YEARS),
            "bd" => (&mut self.business_days, 1, 366 * MOST_YEARS),
            _ => return Ok(false),
        };
        let (scaled, divisor) = (units.saturating_mul(factor), 10_i128.pow(places as u32));
        let total = (scaled / divisor).saturating_add((*steps).into());
        if total.unsigned_abs() > most {
            return Err(ValueProblem::TooLong);
        }
        if scaled % divisor != 0 {
            return Err(ValueProblem::PartOfAStep);
        }
        *steps = total as i64;
        Ok(true)
    }
}

/// Any calendar steps, and then `units / 10^places`: in seconds if `timed`, else in the time column's own units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Amount {
    pub units: i128,
    pub places: i32,
    pub timed: bool,
    pub steps: CalendarSteps,
}

const SECOND: i128 = 1_000_000_000;
const UNITS: &[(&[&str], i128)] = &[
    (&["w", "week", "weeks"], 604_800 * SECOND),
    (&["d", "day", "days"], 86_400 * SECOND),
    (&["h", "hr", "hrs", "hour", "hours"], 3_600 * SECOND),
    (&["m", "min", "mins", "minute", "minutes"], 60 * SECOND),
    (&["s", "sec", "secs", "second", "seconds"], SECOND),
    (&["ms", "millisecond", "milliseconds"], 1_000_000),
    (&["us", "µs", "microsecond", "microseconds"], 1_000),
    (&["ns", "nanosecond", "nanoseconds"], 1),
];
const MOST_YEARS: u128 = 10_000;

impl Amount {
    pub const ZERO: Self = Self {
        units: 0,
        places: 0,
        timed: false,
        steps: CalendarSteps::NONE,
    };
    pub const SECOND: Self = Self {
        units: 1,
        timed: true,
        ..Self::ZERO
    };
    pub const DAY: Self = Self {
        units: 86_400,
        ..Self::SECOND
    };

    pub fn is_calendar(self) -> bool {
        self.steps != CalendarSteps::NONE
    }

    pub fn is_zero(self) -> bool {
        self.units == 0 && !self.is_calendar()
    }

    /// Whether any of its parts is.
    pub fn is_negative(self) -> bool {
        self.units < 0 || self.steps.counts().iter().any(|count| *count < 0)
    }

    /// Whether it is known to be the longer one, before the unit of the times is, and wherever it starts.
    pub fn is_longer_than(self, other: Self) -> bool {
        let comparable = self.timed == other.timed
            || self.units.signum() != other.units.signum()
            || self.units == 0;
        let places = self.places.max(other.places);
        let steps = self.steps.counts().into_iter().zip(other.steps.counts());
        let mut parts = Vec::from_iter(steps.map(|(own, others)| own.cmp(&others)));
        parts.push(self.at(places).cmp(&other.at(places)));
        comparable && parts.iter().all(|part| part.is_ge()) && parts.iter().any(|part| part.is_gt())
    }

    /// Months and years are.
    pub fn is_whole_days(self) -> bool {
        let places = self.places.max(0);
        self.timed && self.at(places) % Self::DAY.at(places) == 0
    }

    /// Whether windows of this size can follow a zone's clocks: it is whole days, or a divisor of a day.
    pub fn fits_local_days(self) -> bool {
        let places = self.places.max(0);
        self.is_whole_days()
            || (self.timed && Self::DAY.at(places).checked_rem(self.at(places)) == Some(0))
    }

    pub fn from_nanos(nanos: i128) -> Self {
        Self {
            units: nanos,
            places: 9,
            ..Self::SECOND
        }
        .reduced()
    }

    /// Reads a bare number such as `2.5`, or a duration such as `1h30m`.
    pub fn parse(text: &str) -> Result<Self, ValueProblem> {
        match Self::parse_with_calendar(text)? {
            amount if amount.is_calendar() => Err(ValueProblem::CalendarUnit),
            amount => Ok(amount),
        }
    }

    /// The same, or a length with calendar steps. A sign holds until the next, so `1mo-1d` is a day short of a month.
    pub fn parse_with_calendar(text: &str) -> Result<Self, ValueProblem> {
        let (mut sign, mut rest) = signed(text.trim(), 1);
        if let Some((units, places)) = decimal(rest) {
            return Ok(Self {
                units: sign * units,
                places,
                ..Self::ZERO
            }
            .reduced());
        }
        let (mut nanos, mut steps) = (0_i128, CalendarSteps::NONE);
        loop {
            let (number, tail) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
            let (word, tail) = split_while(tail.trim_start(), char::is_alphabetic);
            let (units, places) = decimal(number).ok_or(ValueProblem::NoLength)?;
            if !steps.add(word, (sign * units, places))? {
                let scaled = (sign * units)
                    .checked_mul(nanos_in(word)?)
                    .ok_or(ValueProblem::TooLong)?;
                if scaled % 10_i128.pow(places as u32) != 0 {
                    return Err(ValueProblem::TooFine);
                }
                nanos = nanos
                    .checked_add(scaled / 10_i128.pow(places as u32))
                    .filter(|nanos| *nanos > i128::MIN)
                    .ok_or(ValueProblem::TooLong)?;
            }
            rest = tail.trim_start();
            if rest.is_empty() {
                return Ok(Self {
                    steps,
                    ..Self::from_nanos(nanos)
                });
            }
            if steps != CalendarSteps::NONE {
                (sign, rest) = signed(rest, sign);
            }
        }
    }

    /// The fixed part in steps of `10^-places`, which must be at least as fine as its own.
    pub fn at(self, places: i32) -> i128 {
        let factor = 10_i128.checked_pow((places - self.places).max(0) as u32);
        self.units.saturating_mul(factor.unwrap_or(i128::MAX))
    }

    /// `None` for a bare number, and for a negative length.
    pub fn duration(self) -> Option<Duration> {
        (self.timed && self.units >= 0)
            .then(|| Duration::from_nanos(self.at(9).try_into().unwrap_or(u64::MAX)))
    }

    pub fn negated(self) -> Self {
        Self {
            units: -self.units,
            steps: CalendarSteps {
                months: -self.steps.months,
                days: -self.steps.days,
                business_days: -self.steps.business_days,
            },
            ..self
        }
    }

    /// Text that is read back as the same, for a whole number, a duration or a calendar length.
    pub fn text(self) -> String {
        if self.is_calendar() {
            let steps = self.steps.counts().into_iter().zip(["mo", "cd", "bd"]);
            let steps = steps
                .filter(|(count, _)| *count != 0)
                .map(|(count, unit)| format!("{count:+}{unit}"));
            let fixed = Self {
                steps: CalendarSteps::NONE,
                ..self
            };
            let fixed = (!fixed.is_zero()).then(|| format!("+{}", fixed.text()).replace("+-", "-"));
            return String::from_iter(steps.chain(fixed))
                .trim_start_matches('+')
                .to_owned();
        }
        if !self.timed {
            return self.units.to_string();
        }
        let nanos = self.at(9);
        if nanos == 0 {
            return "0s".to_owned();
        }
        let whole = UNITS[1..].iter().find(|(_, size)| nanos % size == 0);
        let (words, size) = whole.unwrap_or(&UNITS[UNITS.len() - 1]);
        format!("{}{}", nanos / size, words[0])
    }

    fn reduced(mut self) -> Self {
        while self.places > 0 && self.units % 10 == 0 {
            self.units /= 10;
            self.places -= 1;
        }
        self
    }
}

/// The sign that the text starts with, or else `sign`, and the text after it.
fn signed(text: &str, sign: i128) -> (i128, &str) {
    match text.split_at_checked(1) {
        Some(("-", rest)) => (-1, rest),
        Some(("+", rest)) => (1, rest),
        _ => (sign, text),
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn decimal(text: &str) -> Option<(i128, i32)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = format!("{whole}{fraction}");
    let plain = digits.bytes().all(|b| b.is_ascii_digit()) && fraction.len() <= 38;
    Some((
        digits.parse().ok().filter(|_| plain)?,
        fraction.len() as i32,
    ))
}

fn nanos_in(word: &str) -> Result<i128, ValueProblem> {
    let lower = word.to_lowercase();
    if word == "M" {
        return Err(ValueProblem::MonthsOrMinutes);
    }
    let unit = UNITS
        .iter()
        .find(|(words, _)| words.contains(&lower.as_str()));
    unit.map(|(_, size)| *size).ok_or(ValueProblem::NoLength)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_exact() {
        for (text, nanos) in [
            ("20ms", 20_000_000),
            ("1h30m", 5_400 * SECOND),
            ("-10s", -10 * SECOND),
            ("1.5 seconds", 1_500_000_000),
            ("7d", 604_800 * SECOND),
        ] {
            let amount = Amount::parse(text).unwrap();
            assert_eq!((amount.at(9), amount.timed), (nanos, true), "{text}");
            assert_eq!(Amount::parse(&amount.text()), Ok(amount));
        }
        assert_eq!(
            Amount::parse("0.020"),
            Ok(Amount {
                units: 2,
                places: 2,
                ..Amount::ZERO
            })
        );
    }

    #[test]
    fn calendar_steps_are_kept_apart_from_the_fixed_part() {
        for (text, counts, seconds) in [
            ("1y6mo", [18, 0, 0], 0),
            ("1.5 years", [18, 0, 0], 0),
            ("-2bd12h", [0, 0, -2], -43_200),
            ("1mo-1d", [1, 0, 0], -86_400),
            ("-1mo +3cd", [-1, 3, 0], 0),
        ] {
            let amount = Amount::parse_with_calendar(text).unwrap();
            assert_eq!(
                (amount.steps.counts(), amount.at(0)),
                (counts, seconds),
                "{text}"
            );
            assert_eq!(Amount::parse_with_calendar(&amount.text()), Ok(amount));
        }
        for text in ["1.5mo", "0.5bd", "10001y", "1M", "1h-5m", "1mo-"] {
            assert!(Amount::parse_with_calendar(text).is_err(), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in [
            "", "soon", "1mo", "2 years", "1M", "0.1ns", "5s3", "--5", "1e3",
        ] {
            assert!(Amount::parse(text).is_err(), "{text}");
        }
    }
}
