//! CSV and its relatives, and JSON Lines.
//!
//! A file is read twice: once to infer the columns' types from every cell, and once to
//! convert. The types of a live input come from its first rows.

mod buffer;
mod builder;
mod cell;
mod columns;
mod convert;
mod declared;
mod decoding;
mod delimited;
mod delimited_rows;
mod derived;
mod dialect;
mod growing;
mod inference;
mod json;
mod kind;
mod live_types;
mod numbers;
mod records;
mod source;
mod spaced;
mod spellings;
mod stream;
mod table;
mod time_columns;
mod time_pattern;
mod times;
mod type_options;
mod value;

pub(super) use growing::GrowingText;
pub(crate) use kind::JSON_TEXT;
pub(super) use live_types::LiveTypes;
pub(super) use stream::TextStream;
pub(super) use table::TextTable;
pub(super) use time_columns::joined_times;
pub(crate) use type_options::{BAD_TIMES_ADVICE, NO_TIME};
#[cfg(feature = "kafka")]
pub(super) use {
    cell::Record,
    columns::Columns,
    convert::{Converter, NewFields},
    inference::{SchemaInference, Seen},
    json::JsonCells,
    type_options::TypeOptions,
};
