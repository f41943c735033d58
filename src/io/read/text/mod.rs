//! CSV and its relatives, and JSON Lines.
//!
//! A file is read twice: once to survey every cell, which decides the columns' types, and once to
//! convert. A live input is surveyed by its first rows.

mod buffer;
mod builder;
mod cell;
mod columns;
mod convert;
mod decimal_sign;
mod decision;
mod declared;
mod decoding;
mod delimited;
mod delimited_rows;
mod derived;
mod dialect;
mod evidence;
mod json;
mod kind;
mod live_types;
mod number_evidence;
mod numbers;
mod records;
mod source;
mod spaced;
mod spellings;
mod stream;
mod survey;
mod table;
mod time_columns;
mod time_evidence;
mod time_pattern;
mod times;
mod tolerant;
mod type_options;
mod value;

pub(crate) use kind::{JSON_TEXT, TRIM_ZEROS};
pub(super) use live_types::LiveTypes;
pub(super) use stream::TextStream;
pub(super) use table::TextTable;
pub(super) use time_columns::joined_times;
pub(crate) use type_options::{BAD_TIMES_ADVICE, NO_TIME};
#[cfg(feature = "kafka")]
pub(super) use {
    columns::Columns, convert::Converter, json::JsonCells, survey::Survey, type_options::TypeOptions,
};
