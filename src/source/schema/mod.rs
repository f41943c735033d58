//! The only place that decides a type.
//!
//! ```text
//!                  ╭─ infer ──▶ ReadSchema ─╮
//! Rows of cells ───┤                        ▼
//!                  ╰──────────────────▶ convert ──▶ batches
//!
//! schemas of typed files ─── widen ──▶ one schema
//! ```
//!
//! Text files, live text, workbooks and Kafka messages all come here as [`Rows`](record::Rows), so they are read by
//! the same rules. They differ only in how many rows inference sees. Whatever it decides without being told is a
//! [`Guess`](guess::Guess), which goes to the input's [`Report`](report::Report).

pub(super) mod bad_rows;
pub(super) mod convert;
mod declared;
mod derived;
pub(super) mod guess;
pub(super) mod infer;
pub(super) mod kind;
pub(super) mod parse;
pub(super) mod problem;
pub(super) mod read_schema;
pub(super) mod record;
pub(super) mod report;
pub(super) mod saved_types;
pub(super) mod set_aside;
#[cfg(test)]
mod tests;
pub(super) mod type_options;
pub(super) mod widen;
