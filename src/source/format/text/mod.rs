//! CSV and its relatives, and JSON Lines, split into rows of cells.
//!
//! ```text
//! bytes ─ decoding ─ buffer ─┬─ dialect, delimited_rows ─┬─ records ─▶ schema
//!                            ╰─ json ────────────────────╯
//! ```
//!
//! `files` is the source for `whole` text on a disk, which is read twice: once to infer the types from every cell, and
//! once to convert. `growing` opens a file at a place. Its types, and those of `live` text, come from the first rows,
//! and widen when they must.

mod buffer;
mod decoding;
mod delimited;
mod delimited_rows;
mod dialect;
pub(super) mod files;
pub(crate) mod growing;
pub(crate) mod json;
pub(crate) mod live;
mod plain_rows;
pub(crate) mod records;
pub(crate) mod sampling;
mod spaced;
#[cfg(test)]
mod tests;
mod whole;
