//! Durations and bare numbers, read exactly.
//!
//! A length is kept as decimal digits, and never as a float, so that `0.1s` is exactly a tenth of a second. It becomes
//! ticks only once the types of the time columns are known.

use std::time::Duration;

use super::problem::ValueProblem;

/// A length of time: text such as `"1h30m"`, a [`Duration`], or a bare number in a numeric time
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

/// `units / 10^places`, in seconds if `timed`, else in the time column's own units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Amount {
    pub units: i128,
    pub places: i32,
    pub timed: bool,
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
const CALENDAR_UNITS: &[&str] = &[
    "mo", "mon", "mons", "month", "months", "y", "yr", "year", "years",
];

impl Amount {
    pub const ZERO: Self = Self {
        units: 0,
        places: 0,
        timed: false,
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
            timed: true,
        }
        .reduced()
    }

    /// Reads a bare number such as `2.5`, or a duration such as `1h30m`.
    pub fn parse(text: &str) -> Result<Self, ValueProblem> {
        let text = text.trim();
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
        if let Some((units, places)) = decimal(rest) {
            return Ok(Self {
                units: sign * units,
                places,
                timed: false,
            }
            .reduced());
        }
        let mut nanos = 0_i128;
        loop {
            let (number, tail) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
            let (word, tail) = split_while(tail.trim_start(), char::is_alphabetic);
            let (units, places) = decimal(number).ok_or(ValueProblem::NoLength)?;
            let scaled = units
                .checked_mul(nanos_in(word)?)
                .ok_or(ValueProblem::TooLong)?;
            if scaled % 10_i128.pow(places as u32) != 0 {
                return Err(ValueProblem::TooFine);
            }
            nanos = nanos
                .checked_add(scaled / 10_i128.pow(places as u32))
                .ok_or(ValueProblem::TooLong)?;
            rest = tail.trim_start();
            if rest.is_empty() {
                return Ok(Self::from_nanos(sign * nanos));
            }
        }
    }

    /// The amount in steps of `10^-places`, which must be at least as fine as its own.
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
            ..self
        }
    }

    /// Text that [`Self::parse`] reads back, for a whole number or a duration.
    pub fn text(self) -> String {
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
    if word == "M" || CALENDAR_UNITS.contains(&lower.as_str()) {
        return Err(ValueProblem::CalendarUnit);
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
                timed: false
            })
        );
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
