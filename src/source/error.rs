//! Every way in which reading files and pipes can fail.
//!
//! A message says where, and names the way on. It names options in backticks, so that each front end can spell them
//! in its own way. A mistake in the options themselves is DataFusion's `Plan` error, and is not listed here. What only
//! S3 or Kafka can do wrong is beside their clients.

use std::fmt;

use arrow::datatypes::DataType;
use datafusion::common::DataFusionError;

use super::schema::problem::{BadCell, BadRow, CellProblem, ClockProblem};
use crate::error::typed;
use crate::spec::counted;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("cannot read {name}: {cause}")]
    Unreadable { name: String, cause: String },
    #[error("cannot write {0}: {1}")]
    BadRowsUnwritable(String, std::io::Error),

    // Finding the files.
    #[error("cannot read {0}: {1}")]
    NotFound(String, std::io::Error),
    #[error("no data file matches {0}")]
    NoFiles(String),
    #[error("the folders at {0} nest more than {1} deep")]
    TooDeep(String, usize),
    #[error("links lead to the folder {0} in more than {1} ways: remove them")]
    TooManyLinks(String, usize),
    #[error("the link {0} leads in a loop: remove it, or pick the files with a glob")]
    LinkLoop(String),
    #[error(
        "{folder} is {format} table, whose files also hold deleted and outdated rows: export it to Parquet \
         with a program that reads its log, such as {reader}, and give that"
    )]
    ManagedTable {
        folder: String,
        format: &'static str,
        reader: &'static str,
    },

    // Their formats.
    #[error("{0} does not start as {1} does: it is damaged, or needs another `input_format`")]
    WrongFormat(String, &'static str),
    #[error(
        "{0} and {1} are of different formats, and cannot be one table: pick the files with a glob"
    )]
    MixedFormats(String, String),
    #[error(
        "{0} is not of the format of the other files: move it away, or pick the files with a glob"
    )]
    StrayFormat(String),
    #[error("{0} is an old or a locked workbook: save it as .xlsx without a password, or as CSV")]
    OldWorkbook(String),
    #[error(
        "{0} is a ZIP archive but no .xlsx workbook ({1}): unpack it, or save it as .xlsx or CSV"
    )]
    NoWorkbook(String, String),
    #[error("{0} unpacks to more than the limit of {1} MiB: save the sheet as CSV")]
    WorkbookTooLarge(String, u64),
    #[error("{0} holds more text than the limit of {1} GiB: save the sheet as CSV")]
    SheetTooLarge(String, usize),
    #[error("the sheet '{sheet}' of {file} is empty; with `sheet`, pick one of: {sheets}")]
    EmptySheet {
        file: String,
        sheet: String,
        sheets: String,
    },
    #[error(
        "{0}, cell {1}: its formula was never computed; open the workbook in a spreadsheet, and save it"
    )]
    Uncomputed(String, String),
    #[error(
        "{0} is one JSON array, but JSON Lines has one object on each line: convert it with jq -c '.[]'"
    )]
    JsonArray(String),
    #[error("{name}, line {line}: {problem}")]
    Text {
        name: String,
        line: usize,
        problem: TextProblem,
    },

    // Their columns.
    #[error("{0} is empty, without even a header; name its columns with `columns` or `schema`")]
    Empty(String),
    #[error("{name} has {width} columns, more than the limit of {limit}")]
    TooManyColumns {
        name: String,
        width: usize,
        limit: usize,
    },
    #[error("`columns` gives {}, but {name} has {}", counted(*given, "name"), counted(*width, "column"))]
    NamesDoNotFit {
        name: String,
        given: usize,
        width: usize,
    },
    #[error("{0} has two columns named '{1}', and one would be lost: rename it")]
    RepeatedColumn(String, String),
    #[error(
        "{0} shares no column with {1}, so they cannot be one table: pick the files with a glob"
    )]
    NoSharedColumn(String, String),
    #[error("column '{column}' is {own} in {file}, but {earlier} in an earlier file of the table")]
    NoCommonType {
        file: String,
        column: String,
        own: DataType,
        earlier: DataType,
    },
    #[error(
        "column '{column}' is {own} in {file}, but must be {common} to stand beside {others}, and {problem}: read \
         the files as tables of their own, and cast them in SQL"
    )]
    ValueChanges {
        file: String,
        column: String,
        own: DataType,
        common: DataType,
        others: String,
        problem: String,
    },

    // Their rows.
    #[error("{0}; `bad_rows` sets such rows aside")]
    BadRow(BadRow),
    #[error("{0}: {1}")]
    Clock(String, ClockProblem),
    #[error("{place}: by '{time}', {problem}")]
    ClockAt {
        place: String,
        time: String,
        problem: ClockProblem,
    },
    #[error("{place}: '{time}' {problem}")]
    Unplaceable {
        place: String,
        time: String,
        problem: CellProblem,
    },
    #[error("{0}, {1}")]
    BadTime(String, BadCell),

    // Live inputs.
    #[error("the reading of a live input has failed")]
    PipeFailed,
    #[error("{0} holds no text, but the join has begun with the types of `schema`: leave that out")]
    BegunAsText(String),
    #[error(
        "{0} has a column '{1}', but was silent for so long that the join began with the columns of `schema`: \
         list all of them there"
    )]
    BegunWithout(String, String),

    // Inputs of a job with a checkpoint.
    #[error(
        "{0} has no whole row yet to give the types of its columns; `schema` gives them outright"
    )]
    TooEarly(String),
    #[error(
        "{0} is not what the checkpoint has read before: {1}; put it back as it was, or start a new checkpoint"
    )]
    NotAsBefore(String, Change),
    #[error(
        "{0}. Put it back, under its own name or beside it under one that starts with that; or give `accept_gap` once, \
         to go on without what is gone"
    )]
    RowsGone(Gap),
    #[error(
        "{0} breaks off, so the job cannot finish: run again once it is complete, or move it away and give `accept_gap`"
    )]
    Unfinished(String),
    #[error(
        "column '{column}' is {own} in {file}, which the job cannot take: write that file again with the type of the \
         others, or move it away, and give `accept_gap`"
    )]
    TypeRefused {
        file: String,
        column: String,
        own: DataType,
    },
}

/// A file that a job has seen, and cannot find again.
#[derive(Debug, thiserror::Error)]
#[error("{file} is not what the checkpoint has read before: {how}, and {read}")]
pub(crate) struct Gap {
    pub file: String,
    pub how: Change,
    /// What is known of the rows that are gone.
    pub read: String,
}

/// What makes the rest of a text unreadable. After a [`BadRow`], reading can go on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TextProblem {
    #[error("the row is longer than the limit of {0} MiB; is a quote left open?")]
    RowTooLong(usize),
    #[error("more cells than the limit of {0}")]
    RowTooWide(usize),
    #[error(
        "a zero byte, so this is no text; a table is CSV, JSON Lines, Parquet or Arrow IPC. If only this line is damaged, `bad_rows` sets it aside"
    )]
    ZeroByte,
    #[error(
        "this is not {0} text; name its encoding with `encoding`. If only this line is damaged, `bad_rows` sets it aside"
    )]
    Encoding(&'static str),
    #[error("no row within the limit of {0} lines; if there is one, give `skip_lines`")]
    NoRow(usize),
    #[error("the fields change here: split the file at this line")]
    FieldsChange,
}

/// How an input or an output differs from what a checkpoint knows of it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Change {
    #[error("it is missing")]
    Missing,
    #[error("it is shorter, with {now} bytes where it had {before}")]
    Shorter { now: u64, before: u64 },
    #[error("its content has changed")]
    Content,
    #[error("it has changed, and only an input with `sorted` or `lateness` may grow")]
    WholeInput,

    #[error("that was another kind of input")]
    OtherKind,
    #[cfg(feature = "kafka")]
    #[error("that was another input")]
    OtherTopic,
    #[cfg(feature = "kafka")]
    #[error("it has been deleted, and any topic of that name is a new one")]
    MadeAnew,
    #[error("{0} is missing")]
    PartMissing(String),
    #[error("its files have {now} bytes, where they had {before}")]
    PartBytes { now: u64, before: u64 },
    #[error("it has more files")]
    MoreParts,
}

impl From<ReadError> for DataFusionError {
    fn from(error: ReadError) -> Self {
        typed(error, Self::Execution)
    }
}

pub(crate) fn cannot_read(name: &str, cause: impl fmt::Display) -> DataFusionError {
    let (name, cause) = (name.to_owned(), cause.to_string());
    ReadError::Unreadable { name, cause }.into()
}
