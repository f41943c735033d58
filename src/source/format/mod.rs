//! The formats of files, each of which turns bytes into a [`Source`](super::table::Source).
//!
//! `detect` tells them apart and `open` picks the reader, so a new format is its own file and a line in each of those.
//! Text and workbooks give cells, whose types `schema` decides. Parquet, Arrow and Avro have types of their own.

pub(super) mod avro;
mod debezium;
pub(super) mod detect;
pub(super) mod first_times;
pub(super) mod ipc;
pub(super) mod open;
pub(super) mod parquet;
pub(super) mod sequence;
#[cfg(test)]
mod tests;
pub(super) mod text;
mod workbook;
