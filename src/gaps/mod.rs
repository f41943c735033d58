//! Answers the question that comes before any join: which bounds?
//!
//! ```text
//! batches ─ rows ─▶ keys and ticks ─ search ─▶ bounds ─┬─ policies ─┬─▶ report ─▶ text, svg
//!                                                      ╰─ histogram ╯
//! ```
//!
//! It is synchronous, and reads nothing itself. The same rows always give the same report, in whatever order they come.

mod histogram;
mod policies;
mod report;
mod round;
mod rows;
mod search;
mod svg;
mod text;

pub(crate) use report::GapReport;
pub(crate) use rows::Rows;
