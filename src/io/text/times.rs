//! Reads a cell as a date, a time of day or both, in the forms that people and programs write.

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{Datelike, NaiveDate, Timelike};

const DAYS_TO_1970: i32 = 719_163;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(super) struct Moment {
    /// Days from 1970.
    pub day: Option<i32>,
    /// Seconds into the day.
    pub clock: Option<u32>,
    pub nanos: u32,
    /// How many digits the fraction was written with.
    pub digits: u32,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
}

impl Moment {
    #[inline]
    pub fn local_seconds(self) -> i64 {
        i64::from(self.day.unwrap_or(0)) * 86_400 + i64::from(self.clock.unwrap_or(0))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Read {
    Certain(Moment),
    /// Read with the day first, and with the month first.
    ByOrder([Option<Moment>; 2]),
}

#[inline]
fn day_number(year: u32, month: u32, day: u32) -> Option<i32> {
    Some(NaiveDate::from_ymd_opt(year as i32, month, day)?.num_days_from_ce() - DAYS_TO_1970)
}

struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    #[inline]
    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| any_of.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    /// Says whether there were any.
    fn skip(&mut self, any_of: &[u8]) -> bool {
        let before = self.0.len();
        while self.eat(any_of).is_some() || self.eat_narrow_space() {}
        self.0.len() < before
    }

    /// Newer systems put a narrow no-break space before AM and PM.
    fn eat_narrow_space(&mut self) -> bool {
        self.0.strip_prefix("\u{202f}".as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    /// Up to `most` digits, and how many there were.
    #[inline]
    fn digits(&mut self, most: u32) -> Option<(u32, u32)> {
        let (mut value, mut count) = (0, 0);
        while let Some((digit, rest)) =
            self.0.split_first().filter(|(byte, _)| count < most && byte.is_ascii_digit())
        {
            (value, count, self.0) = (value * 10 + u32::from(digit - b'0'), count + 1, rest);
        }
        (count > 0).then_some((value, count))
    }

    #[inline]
    fn two_digits(&mut self) -> Option<u32> {
        let [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..] = self.0 else { return None };
        self.0 = rest;
        Some(u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
    }

    /// The place in `words` of the next word, which may be cut to `least` letters.
    fn word(&mut self, words: &[&str], least: usize) -> Option<u32> {
        let (word, rest) =
            self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let starts = |known: &&str| {
            word.len() >= least
                && known.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let place = words.iter().position(starts)?;
        self.0 = rest;
        Some(place as u32)
    }

    fn year(&mut self) -> Option<u32> {
        match self.digits(4)? {
            (year, 4) => Some(year),
            (year, 2) => Some(year + if year < 69 { 2000 } else { 1900 }),
            _ => None,
        }
    }

    fn day_of_month(&mut self) -> Option<u32> {
        let (day, _) = self.digits(2)?;
        self.word(&["st", "nd", "rd", "th"], 2);
        Some(day)
    }

    /// `13:30`, `1:05:09.25 PM`, or with `compact` also `133000`.
    #[inline]
    fn clock(&mut self, compact: bool) -> Option<Moment> {
        let (mut hour, hour_digits) = self.digits(2)?;
        let colons = self.eat(b":").is_some();
        let minute =
            self.two_digits().filter(|minute| *minute < 60 && (colons || (compact && hour_digits == 2)))?;
        let has_seconds =
            if colons { self.eat(b":").is_some() } else { self.0.first().is_some_and(u8::is_ascii_digit) };
        let second = if has_seconds { self.two_digits().filter(|second| *second <= 60)? } else { 0 };
        let (mut nanos, mut digits) = (0, 0);
        if has_seconds && self.eat(b".,").is_some() {
            (nanos, digits) = self.digits(9)?;
            nanos *= 10_u32.pow(9 - digits);
            self.skip(b"0");
        }
        if !self.0.is_empty() && self.0 != b"Z" {
            let before = self.0;
            self.skip(b" ");
            match self.word(&["am", "pm"], 2) {
                Some(half) if (1..=12).contains(&hour) => hour = hour % 12 + 12 * half,
                Some(_) => return None,
                None => self.0 = before,
            }
        }
        let clock = hour * 3600 + minute * 60 + second;
        (hour < 24 || (clock, nanos) == (86_400, 0)).then_some(Moment {
            clock: Some(clock),
            nanos,
            digits,
            ..Moment::default()
        })
    }

    /// The rest of the cell, which is nothing or a zone.
    #[inline]
    fn zone(&mut self) -> Option<Option<i32>> {
        match self.0 {
            [] => return Some(None),
            [b'Z'] => return Some(Some(0)),
            _ => self.skip(b" "),
        };
        let mut offset = self.word(&["utc", "gmt"], 3).or_else(|| self.word(&["z"], 1)).map(|_| 0);
        if let Some(sign) = self.eat(b"+-") {
            let (hours, _) = self.digits(2).filter(|(hours, _)| *hours < 24)?;
            let minutes =
                if self.eat(b":").is_some() { self.two_digits()? } else { self.two_digits().unwrap_or(0) };
            offset = Some(((hours * 60 + minutes) * 60) as i32 * if sign == b'-' { -1 } else { 1 })
                .filter(|_| minutes < 60);
            self.skip(b" ");
            self.word(&["utc"], 3);
        }
        offset.filter(|_| self.0.is_empty()).map(Some)
    }

    /// What follows a date: nothing, or a time and perhaps a zone.
    #[inline]
    fn after_date(&mut self, compact: bool) -> Option<Moment> {
        if self.0.is_empty() {
            return Some(Moment::default());
        }
        if self.eat(if compact { b"Tt_-" } else { b"Tt_:" }).is_none() {
            self.skip(b" ,").then_some(())?;
            if self.0.first() == Some(&b'a') && self.word(&["at"], 2).is_some() {
                self.skip(b" ");
            }
        }
        let clock = self.clock(compact)?;
        Some(Moment { offset: self.zone()?, ..clock })
    }

    #[inline]
    fn finish(&mut self, year: u32, month: u32, day: u32, compact: bool) -> Option<Read> {
        let day = Some(day_number(year, month, day)?);
        Some(Read::Certain(Moment { day, ..self.after_date(compact)? }))
    }

    /// `Mar 27, 2026 13:05`, or as the `date` command writes it: `Mar 27 13:05:00 UTC 2026`.
    fn month_name_first(&mut self) -> Option<Read> {
        let month = self.word(&MONTHS, 3)? + 1;
        self.skip(b" .-/");
        let day = self.day_of_month()?;
        self.skip(b" ,-/");
        if let [middle @ .., b' ', _, _, _, _] = self.0
            && middle.iter().take(3).any(|byte| *byte == b':')
        {
            let (mut clock, year) = (
                Scanner(middle),
                Scanner(&self.0[middle.len() + 1..]).digits(4).filter(|(_, count)| *count == 4)?.0,
            );
            let moment = clock.clock(false)?;
            return Some(Read::Certain(Moment {
                day: Some(day_number(year, month, day)?),
                offset: clock.zone()?,
                ..moment
            }));
        }
        let year = self.year()?;
        self.finish(year, month, day, false)
    }

    /// `27.03.2026`, `3/27/26`, `27 March 2026`, `27/Mar/2026:13:05:00 +0100`.
    fn day_or_month_first(&mut self) -> Option<Read> {
        let length = self.0.len();
        let first = self.day_of_month()?;
        let separator = self.eat(b"./- ")?;
        let spaced = self.skip(b" ") || separator == b' ';
        if let Some(month) = self.word(&MONTHS, 3) {
            self.skip(b" .,-/");
            let year = self.year()?;
            return self.finish(year, month + 1, first, false);
        }
        let (second, _) = self.digits(2).filter(|_| !spaced)?;
        self.eat(&[separator])?;
        let before_year = self.0.len();
        let year = self.year()?;
        // `1.2.10` is a version.
        if separator != b'/' && before_year - self.0.len() == 2 && length - self.0.len() < 8 {
            return None;
        }
        let moment = self.after_date(false)?;
        let on = |month, day| Some(Moment { day: Some(day_number(year, month, day)?), ..moment });
        match [on(second, first), on(first, second)] {
            [None, None] => None,
            [Some(only), _] if first == second => Some(Read::Certain(only)),
            both => Some(Read::ByOrder(both)),
        }
    }
}

#[inline]
pub(super) fn read(cell: &[u8]) -> Option<Read> {
    let cell = cell.strip_prefix(b"[").and_then(|inner| inner.strip_suffix(b"]")).unwrap_or(cell);
    let mut scanner = Scanner(cell);
    match scanner.digits(9) {
        Some((year, 4)) => {
            let separator = scanner.eat(b"-/.")?;
            let month =
                scanner.digits(2).map(|(month, _)| month).or_else(|| Some(scanner.word(&MONTHS, 3)? + 1))?;
            scanner.eat(&[separator])?;
            let (day, _) = scanner.digits(2)?;
            scanner.finish(year, month, day, false)
        }
        // Eight digits alone are a number.
        Some((date, 8)) if !scanner.0.is_empty() => {
            scanner.finish(date / 10_000, date / 100 % 100, date % 100, true)
        }
        Some((_, 1 | 2)) if scanner.0.first() == Some(&b':') => {
            let mut scanner = Scanner(cell);
            scanner
                .clock(false)
                .filter(|clock| scanner.0.is_empty() && clock.clock < Some(86_400))
                .map(Read::Certain)
        }
        Some((_, 1 | 2)) => Scanner(cell).day_or_month_first(),
        Some(_) => None,
        None => {
            if scanner.word(&WEEKDAYS, 3).is_some() {
                scanner.skip(b" ,.");
            }
            if scanner.0.first()?.is_ascii_digit() {
                scanner.day_or_month_first()
            } else {
                scanner.month_name_first()
            }
        }
    }
}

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
        let day = if has_date {
            Some(parsed.to_naive_date().ok()?.num_days_from_ce() - DAYS_TO_1970)
        } else {
            None
        };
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

#[cfg(test)]
mod tests {
    use super::*;

    fn instant(cell: &str) -> Option<i64> {
        let moment = match read(cell.as_bytes())? {
            Read::Certain(moment) | Read::ByOrder([Some(moment), None] | [None, Some(moment)]) => moment,
            Read::ByOrder(_) => return None,
        };
        Some(moment.local_seconds() - i64::from(moment.offset.unwrap_or(0)))
    }

    #[test]
    fn one_minute_in_many_spellings() {
        for cell in [
            "2026-03-27T13:05:00Z",
            "2026-03-27 14:05:00+01",
            "2026/3/27 13:05",
            "2026-03-27 13:05:00 +0000 UTC",
            "20260327 13:05:00.000",
            "20260327T130500Z",
            "27.03.2026 13:05",
            "27.03.26, 13:05:00",
            "3/27/2026 1:05 PM",
            "27 March 2026 13:05",
            "27-MAR-26 1:05pm",
            "March 27th, 2026 at 1:05\u{202f}PM",
            "Fri, 27 Mar 2026 13:05:00 GMT",
            "Fri Mar 27 13:05:00 UTC 2026",
            "[27/Mar/2026:06:05:00 -0700]",
        ] {
            assert_eq!(instant(cell), Some(1_774_616_700), "{cell}");
        }
    }

    #[test]
    fn other_cells_are_no_times() {
        for cell in [
            "2026-02-30",
            "20260327",
            "1.2.10",
            "25:00",
            "13:05 PM",
            "March",
            "2026-03-27 13:05 CET",
            "1:5",
            "",
        ] {
            assert_eq!(read(cell.as_bytes()), None, "{cell}");
        }
    }
}
