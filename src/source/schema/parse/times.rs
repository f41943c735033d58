//! Reads a cell as a date, a time of day or both, in the forms that people and programs write.
//!
//! A cell is a date, a clock and a zone in a row. Each has its own list of `chrono` patterns.

use std::sync::LazyLock;

use chrono::NaiveDate;
use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};

use super::digits::{eight_digits, epoch_day, pairs_of_digits};
use super::zone::Abbreviation;

const LONGEST_TIME: usize = 64;
pub(crate) const DAY: u32 = 86_400;

type Patterns = LazyLock<Vec<Vec<Item<'static>>>>;

macro_rules! patterns {
    ($($pattern:literal),+) => {
        LazyLock::new(|| vec![$(StrftimeItems::new($pattern).collect()),+])
    };
}

static YEAR_FIRST: Patterns = patterns![
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%B-%d", "%Y/%B/%d", "%Y.%B.%d"
];
static COMPACT: Patterns = patterns!["%Y%m%d"];
/// Either number may be the month, so the second is parsed as a minute, which may exceed 12.
static YEAR_LAST: Patterns = patterns!["%d.%M.%Y", "%d/%M/%Y", "%d-%M-%Y"];
static WORDED: Patterns = patterns![
    "%d-%B-%Y",
    "%d/%B/%Y",
    "%d %B %Y",
    "%d %B, %Y",
    "%d %B. %Y",
    "%d. %B %Y",
    "%d. %B. %Y",
    "%d-%B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%B. %d, %Y",
    "%B. %d %Y",
    "%B-%d-%Y",
    "%B/%d/%Y"
];
static CLOCKS: Patterns = patterns!["%H:%M:%S", "%H:%M"];
static COMPACT_CLOCKS: Patterns = patterns!["%H:%M:%S", "%H:%M", "%H%M%S", "%H%M"];
static OFFSETS: Patterns = patterns!["%#z"];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) struct Moment {
    /// Days from 1970.
    pub day: Option<i32>,
    /// Seconds into the day.
    pub clock: Option<u32>,
    pub nanos: u32,
    /// How many digits the fraction was written with.
    pub digits: u32,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
    pub abbreviation: Option<Abbreviation>,
    /// For a year of two digits, whether the date would also be one with the year first.
    pub year_may_lead: Option<bool>,
}

impl Moment {
    #[inline]
    pub fn local_seconds(self) -> i64 {
        i64::from(self.day.unwrap_or(0)) * i64::from(DAY) + i64::from(self.clock.unwrap_or(0))
    }

    /// Takes the digits at the start of `text` as the fraction of a second, and returns their number.
    #[inline(always)]
    pub fn read_fraction(&mut self, text: &[u8]) -> Option<usize> {
        const NANOS_EACH: [u32; 10] = [
            0,
            100_000_000,
            10_000_000,
            1_000_000,
            100_000,
            10_000,
            1_000,
            100,
            10,
            1,
        ];
        let eight = text.first_chunk().and_then(eight_digits);
        let (mut value, mut kept) = eight.map_or((0, 0), |value| (value, 8));
        while let Some(digit @ 0..=9) = text
            .get(kept)
            .filter(|_| kept < 9)
            .map(|byte| byte.wrapping_sub(b'0'))
        {
            (value, kept) = (value * 10 + u32::from(digit), kept + 1);
        }
        (self.nanos, self.digits) = (value * NANOS_EACH[kept], kept as u32);
        let count = kept
            + text[kept..]
                .iter()
                .take_while(|digit| **digit == b'0')
                .count();
        (count > 0 && !text.get(count).is_some_and(u8::is_ascii_digit)).then_some(count)
    }

    /// Takes all of `text`, which is nothing or a zone.
    #[inline(always)]
    pub fn in_zone(self, text: &[u8]) -> Option<Self> {
        let (offset, abbreviation) = match text {
            b"" => (None, None),
            b"Z" => (Some(0), None),
            _ => zone(text)?,
        };
        Some(Self {
            offset,
            abbreviation,
            ..self
        })
    }
}

/// An offset, or else an abbreviation.
fn zone(text: &[u8]) -> Option<(Option<i32>, Option<Abbreviation>)> {
    let text = str::from_utf8(text).ok()?.trim_start();
    offset(text)
        .map(|offset| (Some(offset), None))
        .or_else(|| Some((None, Some(Abbreviation::new(text)?))))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Read {
    Certain(Moment),
    /// Read with the day first, and with the month first.
    ByOrder([Option<Moment>; 2]),
}

impl Read {
    pub fn has_abbreviation(self) -> bool {
        let moment = match self {
            Self::Certain(moment) => Some(moment),
            Self::ByOrder([one, other]) => one.or(other),
        };
        moment.is_some_and(|moment| moment.abbreviation.is_some())
    }
}

pub(crate) fn read(cell: &[u8]) -> Option<Read> {
    iso(cell).map(Read::Certain).or_else(|| by_patterns(cell))
}

fn by_patterns(cell: &[u8]) -> Option<Read> {
    let cell = cell
        .strip_prefix(b"[")
        .and_then(|inner| inner.strip_suffix(b"]"))
        .unwrap_or(cell);
    let text = str::from_utf8(Some(cell).filter(|cell| cell.len() <= LONGEST_TIME)?).ok()?;
    let digits = leading_digits(text);
    // Digits alone are a number.
    let moment = match (digits, cell.get(digits)?) {
        (4, b'-' | b'/' | b'.') => year_first(text, &YEAR_FIRST, &CLOCKS),
        (8, _) => year_first(text, &COMPACT, &COMPACT_CLOCKS),
        (1 | 2, b':') => clock(text, &CLOCKS)
            .filter(|(time, rest)| rest.is_empty() && time.clock < Some(DAY))
            .map(|time| time.0),
        (1 | 2, _) => return year_last(text).or_else(|| worded(text)),
        (0, b'A'..=b'Z' | b'a'..=b'z') => return worded(text),
        _ => None,
    };
    moment.map(Read::Certain)
}

#[inline]
fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// What the first pattern that fits the start of `text` finds, the text that it fits, and the rest.
fn first_fit<'a>(patterns: &Patterns, text: &'a str) -> Option<(Parsed, &'a str, &'a str)> {
    patterns.iter().find_map(|items| {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, items.iter()).ok()?;
        Some((parsed, &text[..text.len() - rest.len()], rest))
    })
}

/// `2026-03-27T13:05:00.25Z`, the commonest form. By patterns, a whole job takes twice as long.
#[inline(always)]
pub(crate) fn iso(cell: &[u8]) -> Option<Moment> {
    let (whole, mut rest) = cell.split_first_chunk::<19>()?;
    let [century, _, year, _, _, month, ..] =
        pairs_of_digits(whole[..8].try_into().ok()?, b"0000-00-")?;
    let [.., day, _] = pairs_of_digits(whole[2..10].try_into().ok()?, b"00-00-00")?;
    let [hour, _, _, minute, _, _, second, _] =
        pairs_of_digits(whole[11..].try_into().ok()?, b"00:00:00")?;
    if !matches!(whole[10], b'T' | b' ') || hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }
    let mut time = Moment {
        day: Some(epoch_day(century * 100 + year, month, day)?),
        clock: Some(hour * 3600 + minute * 60 + second),
        ..Moment::default()
    };
    if let [b'.', fraction @ ..] = rest {
        rest = &fraction[time.read_fraction(fraction)?..];
    }
    time.in_zone(rest)
}

fn year_first(text: &str, dates: &Patterns, clocks: &Patterns) -> Option<Moment> {
    let (date, _, rest) = first_fit(dates, text)?;
    on(
        date.year()?,
        date.month()?,
        date.day()?,
        after_date(rest, clocks)?,
    )
}

fn year_last(text: &str) -> Option<Read> {
    let (date, written, rest) = first_fit(&YEAR_LAST, text)?;
    // `1.2.10` is a version.
    if written.len() < 8 && !written.contains('/') {
        return None;
    }
    let (first, second, year) = (date.day()?, date.minute()?, whole_year(&date, written)?);
    let time = Moment {
        year_may_lead: year_may_lead(&date, written, second),
        ..after_date(rest, &CLOCKS)?
    };
    match [on(year, second, first, time), on(year, first, second, time)] {
        [None, None] => None,
        [Some(only), _] if first == second => Some(Read::Certain(only)),
        both => Some(Read::ByOrder(both)),
    }
}

/// A date that may start with a weekday, or name its month.
fn worded(text: &str) -> Option<Read> {
    let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let is_short_for = |name: &&str| {
        name.get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    let is_weekday = word.len() >= 3 && WEEKDAYS.iter().any(is_short_for);
    let text = if is_weekday {
        rest.trim_start_matches([' ', ',', '.'])
    } else {
        text
    };
    let named = |text: &str| {
        let (date, written, rest) = first_fit(&WORDED, text)?;
        // Only a form such as `26-MAR-27` is ever written with the year first.
        let year_may_lead = year_may_lead(&date, written, date.month()?)
            .map(|may| may && leading_digits(written) > 0 && !written.contains(' '));
        let time = Moment {
            year_may_lead,
            ..after_date(rest, &CLOCKS)?
        };
        on(
            whole_year(&date, written)?,
            date.month()?,
            date.day()?,
            time,
        )
    };
    year_last(text).or_else(|| {
        named(text)
            .or_else(|| named(&respelled(text)))
            .map(Read::Certain)
    })
}

/// As the patterns expect it: `27th` as `27`, `Sept` as `Sep`, and the year before the clock.
fn respelled(text: &str) -> String {
    let mut words: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
    for word in words.iter_mut().take(2) {
        *word = word.to_ascii_lowercase();
        let digits = leading_digits(word);
        if digits > 0
            && ["st", "nd", "rd", "th"]
                .iter()
                .any(|ending| word[digits..].starts_with(ending))
        {
            word.drain(digits..digits + 2);
        }
        *word = word.replace("september", "sep").replace("sept", "sep");
    }
    // The `date` command writes `Mar 27 13:05:00 UTC 2026`.
    if words.len() > 3 && words[2].contains(':') {
        words[2..].rotate_right(1);
    }
    words.join(" ")
}

/// The year at the end of a date, which has four digits or two.
fn whole_year(date: &Parsed, written: &str) -> Option<i32> {
    let digits = &written[written.trim_end_matches(|c: char| c.is_ascii_digit()).len()..];
    let year = date.year().filter(|year| digits.parse() == Ok(*year))?;
    match digits.len() {
        4 => Some(year),
        2 => Some(year + if year < 69 { 2000 } else { 1900 }),
        _ => None,
    }
}

/// `23/05/11` could also be the 11th of May 2023. The first number is then two digits long, too.
fn year_may_lead(date: &Parsed, written: &str, middle: u32) -> Option<bool> {
    let first = date.day()?;
    let last = u32::try_from(date.year()?)
        .ok()
        .filter(|year| *year < 100)?;
    let is_date = NaiveDate::from_ymd_opt(2000 + first as i32, middle, last).is_some();
    Some(is_date && leading_digits(written) == 2)
}

#[inline(always)]
fn on(year: i32, month: u32, day: u32, time: Moment) -> Option<Moment> {
    Some(Moment {
        day: Some(NaiveDate::from_ymd_opt(year, month, day)?.to_epoch_days()),
        ..time
    })
}

/// What follows a date: nothing, or a clock and perhaps a zone.
fn after_date(text: &str, clocks: &Patterns) -> Option<Moment> {
    if text.is_empty() {
        return Some(Moment::default());
    }
    let is_compact = std::ptr::eq(clocks, &COMPACT_CLOCKS);
    let spaced = text.trim_start_matches([' ', ',', '\u{202f}']);
    let text = match text.strip_prefix(['T', 't', '_', if is_compact { '-' } else { ':' }]) {
        Some(text) => text,
        None if spaced.len() < text.len() => spaced.strip_prefix("at ").unwrap_or(spaced),
        None => return None,
    };
    let (time, zone) = clock(text, clocks)?;
    time.in_zone(zone.as_bytes())
}

/// `13:30` or `1:05:09.25 PM`, and the text after it.
fn clock<'a>(text: &'a str, clocks: &Patterns) -> Option<(Moment, &'a str)> {
    if let Some(minutes) = text.strip_prefix("24") {
        let as_zero = format!("00{minutes}");
        let (time, rest) =
            clock(&as_zero, clocks).filter(|(time, _)| (time.clock, time.nanos) == (Some(0), 0))?;
        return Some((
            Moment {
                clock: Some(DAY),
                ..time
            },
            &text[text.len() - rest.len()..],
        ));
    }
    let (parsed, written, mut rest) = first_fit(clocks, text)?;
    // A pattern also takes one digit for a minute or a second, but `1:5` is a ratio.
    let is_padded = match written.split_once(':') {
        Some((_, parts)) => parts.len() % 3 == 2,
        None => written.len() % 2 == 0,
    };
    if !is_padded || written.contains(' ') {
        return None;
    }

    let mut time = Moment::default();
    let mut hour = parsed.hour_div_12()? * 12 + parsed.hour_mod_12()?;
    if let Some(fraction) = rest
        .strip_prefix(['.', ','])
        .filter(|_| parsed.second().is_some())
    {
        rest = &fraction[time.read_fraction(fraction.as_bytes())?..];
    }
    let word = rest.trim_start();
    let (word, after) = word.split_at(word.bytes().take_while(u8::is_ascii_alphabetic).count());
    if let Some(half) = ["am", "pm"]
        .iter()
        .position(|half| half.eq_ignore_ascii_case(word))
    {
        hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + 12 * half as u32;
        rest = after;
    }
    time.clock = Some(hour * 3600 + parsed.minute()? * 60 + parsed.second().unwrap_or(0));
    Some((time, rest))
}

/// `UTC`, `+01:00`, `GMT+1` or `+0000 UTC`.
fn offset(text: &str) -> Option<i32> {
    let (name, number) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let is_utc = |name: &str| {
        ["utc", "gmt", "z"]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name))
    };
    if !(is_utc(name) || (name.is_empty() && number.starts_with(['+', '-']))) {
        return None;
    }
    if number.is_empty() {
        return Some(0);
    }
    let has_one_digit = leading_digits(number.get(1..)?) == 1;
    let padded = has_one_digit.then(|| format!("{}0{}", &number[..1], &number[1..]));
    let (parsed, _, rest) = first_fit(&OFFSETS, padded.as_deref().unwrap_or(number))?;
    let rest = rest.trim_start();
    parsed
        .offset()
        .filter(|offset| offset.unsigned_abs() < DAY && (rest.is_empty() || is_utc(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instant(cell: &str) -> Option<i64> {
        let moment = match read(cell.as_bytes())? {
            Read::Certain(moment) | Read::ByOrder([Some(moment), None] | [None, Some(moment)]) => {
                moment
            }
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
            "2026-03-27 13:05 sharp",
            "1:5",
            "",
        ] {
            assert_eq!(read(cell.as_bytes()), None, "{cell}");
        }
    }
}
