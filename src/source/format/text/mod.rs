//! CSV and its relatives, and JSON Lines, split into rows of cells.
//!
//! ```text
//! bytes ─ decoding ─ buffer ─┬─ dialect, delimited_rows ─┬─ records ─▶ schema
//!                            ╰─ json ────────────────────╯
//! ```
//!
//! `files` is the source for text on a disk, whether it is `whole` or `growing`. A whole file is read twice: once to
//! infer the types from every cell, and once to convert. The types of growing files and of `live` text come from
//! their first rows.

mod buffer;
mod decoding;
mod delimited;
mod delimited_rows;
mod dialect;
pub(super) mod files;
mod growing;
pub(crate) mod json;
pub(crate) mod live;
mod records;
pub(crate) mod sampling;
mod spaced;
#[cfg(test)]
mod tests;
mod whole;
