//! Reads a cell by a pattern that the user gives.
//!
//! `chrono` parses the fields. Nothing that the cell gives is ignored: a fraction keeps its digits, and a zone's
//! abbreviation is checked against the zone.

use chrono::Timelike;
use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};

use super::times::{DAY, Moment};

/// A `strftime` pattern.
#[derive(Debug, Clone)]
pub(crate) struct Pattern(Vec<Item<'static>>);

impl Pattern {
    pub fn new(pattern: &str) -> Option<Self> {
        // So the fraction may be left out together with its point.
        let items = StrftimeItems::new(&pattern.replace(".%f", "%.f"))
            .parse_to_owned()
            .ok()?;
        pattern.contains('%').then_some(Self(items))
    }

    /// Whether it has `%y`, and no century beside that.
    pub fn has_short_year(&self) -> bool {
        let has = |wanted: Numeric| {
            self.0
                .iter()
                .any(|item| matches!(item, Item::Numeric(own, _) if *own == wanted))
        };
        has(Numeric::YearMod100) && !has(Numeric::YearDiv100)
    }

    pub fn read(&self, cell: &[u8]) -> Option<Moment> {
        let text = std::str::from_utf8(cell).ok()?;
        let (mut parsed, named) = self.parse(text)?;
        let nanos = parsed.nanosecond().unwrap_or(0);
        if let Some(seconds) = parsed.timestamp() {
            let day = seconds.div_euclid(DAY.into()).try_into().ok()?;
            let clock = seconds.rem_euclid(DAY.into()) as u32;
            let moment = Moment {
                day: Some(day),
                clock: Some(clock),
                offset: Some(0),
                ..Moment::default()
            };
            return Some(with_fraction(moment, nanos));
        }

        // `%Y` would take `26` for a year of the first century.
        if parsed
            .year()
            .is_some_and(|year| year < 1000 && !text.contains(&format!("{year:04}")))
        {
            return None;
        }
        let has_date = parsed
            .day()
            .or(parsed.ordinal())
            .or(parsed.month())
            .is_some()
            || parsed.year().or(parsed.isoyear()).is_some();
        let day = if has_date {
            Some(parsed.to_naive_date().ok()?.to_epoch_days())
        } else {
            None
        };
        let moment = Moment {
            day,
            offset: parsed.offset().or(named.offset),
            ..named
        };
        if parsed.hour_mod_12().is_none() {
            return day.map(|_| Moment {
                offset: named.offset,
                ..moment
            });
        }
        parsed
            .set_minute(parsed.minute().unwrap_or(0).into())
            .ok()?;
        let time = parsed.to_naive_time().ok()?;
        let leap_second = time.nanosecond() / 1_000_000_000;
        Some(with_fraction(
            Moment {
                clock: Some(time.num_seconds_from_midnight() + leap_second),
                ..moment
            },
            nanos,
        ))
    }

    /// The fields, and a moment with just the zone that the text names.
    ///
    /// `chrono` would take `%f` for a count of nanoseconds, and pass over `%Z`.
    fn parse(&self, mut text: &str) -> Option<(Parsed, Moment)> {
        let (mut parsed, mut named) = (Parsed::new(), Moment::default());
        for item in &self.0 {
            text = match item {
                Item::Numeric(Numeric::Nanosecond, _) => {
                    let mut fraction = Moment::default();
                    let digits = fraction.read_fraction(text.as_bytes())?;
                    parsed.set_nanosecond(fraction.nanos.into()).ok()?;
                    &text[digits..]
                }
                Item::Fixed(Fixed::TimezoneName) => {
                    let letters = text.bytes().take_while(u8::is_ascii_alphabetic).count();
                    let number = text[letters..]
                        .bytes()
                        .take_while(|byte| b"+-:0123456789".contains(byte));
                    let (name, rest) = text.split_at(letters + number.count());
                    named = named.in_zone(name.as_bytes())?;
                    rest
                }
                _ => parse_and_remainder(&mut parsed, text, std::iter::once(item)).ok()?,
            };
        }
        text.is_empty().then_some((parsed, named))
    }
}

fn with_fraction(moment: Moment, nanos: u32) -> Moment {
    let digits = (0..9)
        .find(|digits| nanos.is_multiple_of(10_u32.pow(9 - digits)))
        .unwrap_or(9);
    Moment {
        nanos,
        digits,
        ..moment
    }
}
