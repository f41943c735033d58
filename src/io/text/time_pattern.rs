//! Reads a cell by a pattern that the user gives.

use chrono::Timelike;
use chrono::format::{Item, Parsed, StrftimeItems};

use super::times::Moment;

/// A `strftime` pattern.
#[derive(Debug, Clone)]
pub(super) struct Pattern(Vec<Item<'static>>);

impl Pattern {
    pub fn new(pattern: &str) -> Option<Self> {
        // As in Python, `.%f` is a fraction of any length, and not a count of nanoseconds.
        let items = StrftimeItems::new(&pattern.replace(".%f", "%.f")).parse_to_owned().ok()?;
        pattern.contains('%').then_some(Self(items))
    }

    pub fn read(&self, cell: &[u8]) -> Option<Moment> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, std::str::from_utf8(cell).ok()?, self.0.iter()).ok()?;
        if let Some(seconds) = parsed.timestamp() {
            let (day, clock) =
                (seconds.div_euclid(86_400).try_into().ok()?, seconds.rem_euclid(86_400) as u32);
            return Some(with_fraction(
                Moment { day: Some(day), clock: Some(clock), offset: Some(0), ..Moment::default() },
                parsed.nanosecond().unwrap_or(0),
            ));
        }
        let has_date = parsed.day().or(parsed.ordinal()).or(parsed.month()).is_some()
            || parsed.year().or(parsed.isoyear()).is_some();
        let day = if has_date { Some(parsed.to_naive_date().ok()?.to_epoch_days()) } else { None };
        if parsed.hour_mod_12().is_none() {
            return day.map(|_| Moment { day, ..Moment::default() });
        }
        parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
        let time = parsed.to_naive_time().ok()?;
        let moment = Moment {
            day,
            clock: Some(time.num_seconds_from_midnight()),
            offset: parsed.offset(),
            ..Moment::default()
        };
        Some(with_fraction(moment, time.nanosecond() % 1_000_000_000))
    }
}

fn with_fraction(moment: Moment, nanos: u32) -> Moment {
    let digits = (0..9).find(|digits| nanos.is_multiple_of(10_u32.pow(9 - digits))).unwrap_or(9);
    Moment { nanos, digits, ..moment }
}
