//! What became of a query's rows.
//!
//! `counts` has it as data, and `words` as the text that the command prints and Python shows.

mod counts;
mod words;

pub use counts::JobSummary;
pub(crate) use counts::{JoinSummary, Summary};
