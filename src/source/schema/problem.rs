//! What can be wrong with a cell or a row of text, as plain data.
//!
//! The same problem has several uses. While types are inferred, it is the reason why a column is text. While rows are
//! converted, it ends the run, or is written to the file of bad rows. So the place is kept apart from the problem, and
//! the two are put into words only when they are shown.

use std::fmt;

use crate::spec::counted;

/// It completes a sentence that starts with the cell.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub(crate) enum CellProblem {
    #[error("is no valid date or time; if its form is unusual, give a pattern with `time_format`")]
    NoTime,
    #[error("does not fit the pattern in `time_format`")]
    NotThePattern,
    #[error(
        "could have the day or the month first: say which with `time_format` day-first or month-first"
    )]
    WhichFirst,
    #[error("is no date with the day first, as the others are")]
    NotDayFirst,
    #[error("is no date with the month first, as the others are")]
    NotMonthFirst,
    #[error("differs from the others in having a date or not")]
    DateOrNot,
    #[error(
        "differs from the others in having a zone or not: place the zoneless ones with `timezone`"
    )]
    ZoneOrNot,
    #[error("names its zone by an abbreviation, which several may share: give `timezone`")]
    AbbreviationWithoutZone,
    #[error("has an abbreviation that the zone in `timezone` does not use at that time")]
    ForeignAbbreviation,
    #[error(
        "happens twice, as the clocks go back: pick with `clock_change` earlier, later or in-order"
    )]
    HappensTwice,
    #[error("never happens, as the clocks go forward: pick with `clock_change` earlier or later")]
    NeverHappens,
    #[error("is out of range")]
    OutOfRange,
    #[error(
        "does not fit with the others: times with nanoseconds lie between the years 1678 and 2261"
    )]
    TooFarForOthers,
    #[error("is beyond what nanoseconds can count; give the column as TIMESTAMP(6) with `schema`")]
    TooFar,
    #[error("is finer than the column's unit; give a finer one with `schema`")]
    TooFine,
    #[error("is no plain date; to read the column as another type, give `schema`")]
    NoDate,
    #[error("is no number, as the cells above it are")]
    NoNumber,
    #[error("could have a decimal comma or thousands: say which with `decimal` , or `decimal` .")]
    WhichDecimalSign,
    #[error("is not a plain whole number; to read the column as another type, give `schema`")]
    NoInteger,
    #[error(
        "is no decimal of the column's size; to read the column as another type, give `schema` or `floats`"
    )]
    NoDecimal,
    #[error("is no number; to read the column as another type, give `schema`")]
    NoFloat,
    #[error("is not true or false; to read the column as another type, give `schema`")]
    NoBoolean,
    #[error("is a number in a JSON string")]
    NumberInString,
    #[error("is no plain number")]
    Ornate,
    #[error("is no number or time")]
    NoNumberOrTime,
    #[error(
        "is in a column that was empty when the types were decided; give its type with `schema`"
    )]
    ColumnWasEmpty,
    #[error("is in a field that the first rows did not have: list the fields with `schema`")]
    NewField,
    #[error(
        "would give the column another type, which the job cannot take; give its type with `schema`"
    )]
    OtherType,
    #[error("shows that {0}")]
    Clock(ClockProblem),
}

/// Why the order of the rows does not tell the two passes through a repeated hour apart.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("the clock {} in a repeated hour, so the rows' order does not settle it: pick with `clock_change` earlier or later",
    match self { Self::NeverStepsBack => "never steps back", Self::StepsBackTwice => "steps back twice" })]
pub(crate) enum ClockProblem {
    NeverStepsBack,
    StepsBackTwice,
}

/// A way on for a column with a cell that is no time, besides mending the cell.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub(crate) enum Advice {
    #[error("to count such rows as invalid, give `bad_times` invalid")]
    BadTimes,
    #[error("to set such rows aside, give the column's type in `schema`, and a file in `bad_rows`")]
    BadRows,
    #[error("if it says that the row has no end, list it in `null`")]
    OpenEnd,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("column '{column}': '{cell}' {problem}{}", advice.map(|advice| format!("; {advice}")).unwrap_or_default())]
pub(crate) struct BadCell {
    pub column: String,
    pub cell: String,
    pub problem: CellProblem,
    pub advice: Option<Advice>,
}

impl BadCell {
    pub fn new(column: &str, cell: &[u8], problem: CellProblem, advice: Option<Advice>) -> Self {
        Self {
            column: excerpt(column.as_bytes()),
            cell: excerpt(cell),
            problem,
            advice,
        }
    }
}

/// Why a row cannot be read. The rows after it still can.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RowProblem {
    #[error("{0}")]
    Cell(BadCell),
    #[error("it has bytes that are no text, which are shown as ?")]
    NoText,
    #[error("a quote opens and never closes; if quotes are plain text here, give `quote` none")]
    OpenQuote,
    #[error("'{row}' has {}, but the table has {}; {}", counted(*cells, "cell"), counted(*columns, "column"),
        if cells > columns { "a cell that holds the separator needs quotes, and a second table a file of its own" }
        else { "if the missing ones are empty, give `short_rows`" })]
    Width {
        row: String,
        cells: usize,
        columns: usize,
    },
    #[error("this is not one JSON object ({cause}, at character {character})")]
    NoJson { cause: String, character: usize },
    #[error(
        "more than {0} rows have each brought a new field, and each field is a column: put those whose names vary \
         under one field, as with jq -c '{{t, rest: del(.t)}}'"
    )]
    TooManyNewFields(usize),
    #[error(
        "with this row the table has more than {0} different fields, and each field is a column"
    )]
    TooManyFields(usize),
    #[cfg(feature = "kafka")]
    #[error("this is not valid Avro: {0}")]
    NoAvro(String),
    /// The record has been decoded, so it is valid.
    #[error("a value of this record fits no column: {0}")]
    AvroValue(arrow::error::ArrowError),
    #[error(
        "column '{column}' is {own} here, which the query cannot take beside {earlier}; for a topic, give the columns \
         and their types with `schema`"
    )]
    OtherAvroType {
        column: String,
        own: String,
        earlier: String,
    },
    #[error("{0}")]
    Change(#[from] ChangeProblem),
    #[cfg(feature = "kafka")]
    #[error("{0}")]
    Framing(#[from] FramingProblem),
}

impl From<serde_json::Error> for RowProblem {
    fn from(error: serde_json::Error) -> Self {
        // The parser sees one object at a time, so the line that it would name is not the file's.
        let character = error.column();
        let own_place = format!(" at line {} column {character}", error.line());
        let cause = error.to_string().replace(&own_place, "");
        let cause = cause.chars().take(200).flat_map(char::escape_debug);
        Self::NoJson {
            cause: cause.collect(),
            character,
        }
    }
}

/// Why an event of a change log gives no row.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ChangeProblem {
    #[error(
        "this is no change event of Debezium's, as it has no '{0}'; if the rows are plain ones, leave out `cdc`"
    )]
    Lacks(&'static str),
    #[error(
        "this change has no row in '{0}'; for deletes, PostgreSQL needs a REPLICA IDENTITY on the table"
    )]
    NoRow(&'static str),
    #[error("this change empties the whole table, and does not say which rows that ends")]
    Truncation,
    #[error("this change has the operation '{0}', which is none of c, r, u and d")]
    OtherOperation(String),
    #[error("the row has a column '{0}' of its own, which `cdc` would add")]
    HasColumn(&'static str),
    #[error("a value is not what its schema says: {0}")]
    Value(String),
}

impl ChangeProblem {
    pub fn value(cause: impl fmt::Display) -> Self {
        Self::Value(cause.to_string())
    }
}

/// Why a message cannot be read with a schema from a registry. It may well be valid.
#[cfg(feature = "kafka")]
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum FramingProblem {
    #[error(
        "this is in a schema registry's framing (schema id {0}), as for Avro: give `kafka_registry`"
    )]
    NoRegistry(u32),
    #[error("this is Protobuf (schema id {0}), and only Avro and JSON can be read")]
    Protobuf(u32),
    #[error("the schema registry has no schema with the id {id}{}",
        if *knows_topic { "" } else { ", and none for this topic: check `kafka_registry`" })]
    UnknownId { id: u32, knows_topic: bool },
    #[error("its schema (id {0}) cannot be read as a table: {1}")]
    Unsupported(u32, String),
    #[error("its schema's id is in a header, and is only read at the start of a message")]
    IdInHeader,
    #[error(
        "this is JSON, in a topic of Avro: to read both, give the columns and their types with `schema`"
    )]
    JsonAmongAvro,
}

/// Where in its input a row is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum At {
    /// Its place is not known, or it is no row, as the name of a folder is not.
    Nowhere,
    Line(usize),
    #[cfg(feature = "kafka")]
    Message {
        partition: i32,
        offset: i64,
    },
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nowhere => Ok(()),
            Self::Line(line) => write!(f, "line {line}"),
            #[cfg(feature = "kafka")]
            Self::Message { partition, offset } => {
                write!(f, "partition {partition}, offset {offset}")
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{input}{}{at}{} {problem}", if *at == At::Nowhere { "" } else { ", " }, if matches!(**problem, RowProblem::Cell(_)) { "," } else { ":" })]
pub(crate) struct BadRow {
    pub input: String,
    pub at: At,
    pub problem: Box<RowProblem>,
}

/// A cell that speaks against some type for its column.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{input}, {}", self.within_input())]
pub(crate) struct Objection {
    pub input: String,
    pub at: At,
    pub cell: BadCell,
}

impl Objection {
    /// The message without the input's name.
    pub fn within_input(&self) -> String {
        match self.at {
            At::Nowhere => self.cell.to_string(),
            at => format!("{at}, {}", self.cell),
        }
    }
}

/// Why a column is text only by accident, and the way on.
#[derive(Debug, Clone, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{input}, {cause}")]
pub(crate) struct OddCell {
    pub input: String,
    pub cause: String,
}

impl From<&Objection> for OddCell {
    fn from(objection: &Objection) -> Self {
        Self {
            input: objection.input.clone(),
            cause: objection.within_input(),
        }
    }
}

/// A cell or a row as a message shows it: short, and without control characters.
pub(crate) fn excerpt(text: &[u8]) -> String {
    let shown = String::from_utf8_lossy(&text[..text.len().min(80)]);
    let shown: String = shown
        .trim()
        .chars()
        .map(|c| {
            if c.is_control() {
                c.escape_debug().to_string()
            } else {
                c.into()
            }
        })
        .collect();
    if text.len() > 80 {
        shown + "…"
    } else {
        shown
    }
}
