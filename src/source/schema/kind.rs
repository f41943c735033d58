//! What a column of text is read as.
//!
//! A [`Kind`] is an Arrow type together with how its cells are spelled, such as the decimal sign or the order of day
//! and month. Inference gives each column one, and conversion needs nothing else to read a cell. A checkpoint stores
//! it, so the names here are part of its format.

use arrow::datatypes::TimeUnit;
use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::parse::{numbers, times};
use super::problem::CellProblem;

/// Field metadata: a text column whose cells are JSON values.
pub(crate) const JSON_TEXT: &str = "timejoin.json";

/// In a key these mean NULL, unless `null` lists others. `NA` is Namibia, and `None` may be an answer.
pub(crate) const KEY_NULL_MARKS: [&str; 4] = ["N/A", "#N/A", "NULL", "\\N"];

#[inline]
pub(crate) fn is_key_null_mark(cell: &[u8]) -> bool {
    matches!(cell, [b'N' | b'#' | b'\\', ..])
        && KEY_NULL_MARKS.iter().any(|mark| mark.as_bytes() == cell)
}

/// In a column of numbers or times these mean NULL. Anywhere else they are text.
#[inline]
pub(crate) fn is_missing_marker(cell: &[u8]) -> bool {
    matches!(
        cell,
        b"NA"
            | b"N/A"
            | b"n/a"
            | b"#N/A"
            | b"<NA>"
            | b"NULL"
            | b"null"
            | b"\\N"
            | b"None"
            | b"NaN"
            | b"nan"
            | b"NaT"
            | b"-"
    )
}

pub(crate) fn is_number(cell: &[u8]) -> bool {
    [b'.', b',']
        .into_iter()
        .any(|mark| numbers::number(cell, mark).is_some())
}

pub(crate) fn looks_typed(cell: &str) -> bool {
    let cell = cell.as_bytes();
    times::read(cell).is_some()
        || (cell.iter().any(u8::is_ascii_digit)
            && (is_number(cell) || cell.iter().all(u8::is_ascii_digit)))
}

pub(crate) fn boolean(cell: &[u8]) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|value| cell.eq_ignore_ascii_case(if *value { b"true" } else { b"false" }))
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TimeShape {
    Date,
    TimeOfDay,
    Local,
    Zoned,
    /// Dates that are placed in a zone, where it matters that none has a time of day.
    ZonedDate,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Spelling {
    /// No cell so far depended on the order of day and month.
    Plain,
    DayFirst,
    MonthFirst,
    Pattern,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Null,
    Text,
    /// Text that is declared so, and may be empty.
    DeclaredText,
    /// Numbers or times that nothing is computed with: text, with `NA` as NULL.
    AsTyped,
    Json,
    Boolean,
    Integer {
        #[serde(with = "sign")]
        mark: u8,
    },
    Decimal {
        #[serde(with = "sign")]
        mark: u8,
        precision: u8,
        places: u8,
        trim: bool,
    },
    Float {
        #[serde(with = "sign")]
        mark: u8,
    },
    Time {
        shape: TimeShape,
        #[serde(with = "Unit")]
        unit: TimeUnit,
        spelling: Spelling,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TimeUnit", rename_all = "snake_case")]
enum Unit {
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
}

/// A decimal sign is stored as its character.
mod sign {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(mark: &u8, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_char(char::from(*mark))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u8, D::Error> {
        char::deserialize(from).map(|mark| mark as u8)
    }
}

impl Kind {
    /// For messages.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Text | Self::DeclaredText | Self::AsTyped => "text",
            Self::Json => "JSON",
            Self::Boolean => "true or false",
            Self::Integer { .. } => "whole numbers",
            Self::Decimal { .. } => "decimals",
            Self::Float { .. } => "floats",
            Self::Time { .. } => "times",
        }
    }

    /// The decimal sign, if it is a number.
    pub fn mark(self) -> Option<u8> {
        match self {
            Self::Integer { mark } | Self::Decimal { mark, .. } | Self::Float { mark } => {
                Some(mark)
            }
            _ => None,
        }
    }

    /// Whether its values are more than their text.
    pub fn is_parsed(self) -> bool {
        self.mark().is_some() || matches!(self, Self::Boolean | Self::Time { .. })
    }
}

/// What bears on a column's kind besides its cells.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Setting {
    pub rows: usize,
    /// Later rows may need more room than the first ones.
    pub live: bool,
    pub floats: bool,
    /// One cell such as `1e-05` may make floats of whole numbers that no float holds.
    pub may_round: bool,
    /// It may hold 9999-12-31, which nanoseconds cannot.
    pub open_ended: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Verdict {
    pub kind: Kind,
    pub ascends: bool,
}

/// The shape of a column that holds both, if there is one.
#[inline]
pub(crate) fn common_shape(one: TimeShape, other: TimeShape) -> Result<TimeShape, CellProblem> {
    use TimeShape::*;
    match (one, other) {
        _ if one == other => Ok(one),
        (Date, Local) | (Local, Date) => Ok(Local),
        (ZonedDate, Zoned) | (Zoned, ZonedDate) => Ok(Zoned),
        (TimeOfDay, _) | (_, TimeOfDay) => Err(CellProblem::DateOrNot),
        _ => Err(CellProblem::ZoneOrNot),
    }
}
