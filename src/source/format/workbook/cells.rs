//! A workbook's cell as a cell of CSV.
//!
//! A workbook stores numbers and times alike as floats. They are written here in one plain form each, which the reader
//! of text then takes without a guess.

use std::fmt::Write;

use calamine::{DataRef, ExcelDateTime};

/// A spreadsheet shows this many digits. Those beyond are the noise of its arithmetic.
const DIGITS: usize = 15;
/// The day after 9999-12-31.
const LAST_SERIAL: f64 = 2_958_466.0;
const MILLIS_A_DAY: f64 = 86_400_000.0;

/// How much of a time to write. All times of a column are written alike.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    #[default]
    Days,
    Seconds,
    Millis,
}

impl Detail {
    pub fn of(value: &DataRef) -> Self {
        let DataRef::DateTime(time) = value else {
            return Self::Days;
        };
        let millis = (time.as_f64() * MILLIS_A_DAY).round();
        match millis {
            _ if millis % 1000.0 != 0.0 => Self::Millis,
            _ if millis % MILLIS_A_DAY != 0.0 => Self::Seconds,
            _ => Self::Days,
        }
    }
}

pub(crate) fn is_blank(value: &DataRef) -> bool {
    match value {
        DataRef::String(text) => text.trim_ascii().is_empty(),
        DataRef::SharedString(text) => text.trim_ascii().is_empty(),
        other => *other == DataRef::Empty,
    }
}

/// Whatever its format shows it as.
pub(crate) fn is_zero(value: &DataRef) -> bool {
    match value {
        DataRef::DateTime(time) => time.as_f64() == 0.0,
        other => matches!(other, DataRef::Float(0.0) | DataRef::Int(0)),
    }
}

/// `mark` is the decimal sign. The cell holds no `\r`, which ends rows, so that a line is a row of the sheet.
pub(crate) fn write(value: &DataRef, detail: Detail, mark: char, out: &mut String) {
    let mut quoted = |text: &str| {
        _ = write!(
            out,
            "\"{}\"",
            text.trim_ascii()
                .replace("\r\n", "\n")
                .replace('\r', "\n")
                .replace('"', "\"\"")
        );
    };
    match value {
        DataRef::Empty => {}
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            quoted(text)
        }
        DataRef::SharedString(text) => quoted(text),
        DataRef::Error(error) => quoted(&error.to_string()),
        DataRef::Bool(value) => quoted(if *value { "TRUE" } else { "FALSE" }),
        DataRef::Int(value) => quoted(&value.to_string()),
        DataRef::DateTime(time) if (0.0..LAST_SERIAL).contains(&time.as_f64()) => {
            quoted(&time_text(time, detail))
        }
        DataRef::DateTime(time) => quoted(&number(time.as_f64(), mark)),
        DataRef::Float(value) => quoted(&number(*value, mark)),
    }
}

fn number(value: f64, mark: char) -> String {
    let in_digits = format!("{value:.*e}", DIGITS - 1);
    let text = match value.abs() {
        size if size < 1e18 && value.fract() == 0.0 => (value as i64).to_string(),
        1e-6..1e18 => in_digits.parse().unwrap_or(value).to_string(),
        _ => in_digits,
    };
    text.replace('.', mark.encode_utf8(&mut [0; 4]))
}

fn time_text(time: &ExcelDateTime, detail: Detail) -> String {
    let clock = |millis: u64| {
        let whole = format!(
            "{:02}:{:02}:{:02}",
            millis / 3_600_000,
            millis / 60_000 % 60,
            millis / 1000 % 60
        );
        if detail == Detail::Millis {
            format!("{whole}.{:03}", millis % 1000)
        } else {
            whole
        }
    };
    // A time of day is stored as a part of the day before the first date, and 24:00 as all of it.
    if time.is_duration() || time.as_f64() <= 1.0 {
        return clock((time.as_f64() * MILLIS_A_DAY).round() as u64);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let millis = ((u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second)) * 1000
        + u64::from(milli);
    let date = format!("{year:04}-{month:02}-{day:02}");
    if detail == Detail::Days {
        date
    } else {
        format!("{date} {}", clock(millis))
    }
}
