//! Converts rows of cells into batches, by a [`ReadSchema`](super::read_schema::ReadSchema).
//!
//! `converter` is the loop over the rows. `value` reads one cell as its column's kind, and `builder` collects the
//! values. A cell that does not fit is never guessed at: it makes its row a bad row.

mod builder;
pub(crate) mod converter;
pub(super) mod fit;
mod slot;
mod spellings;
pub(crate) mod time_columns;
pub(super) mod value;
