//! What the parts of a change event mean, whichever format it came in.
//!
//! The time of a change is that of the database, in `source`. The event's own `ts_ms` only says when the connector got
//! to it, which would put a version later than the orders that saw it.

use crate::source::schema::problem::{ChangeProblem, excerpt};

/// The members of `source` that can give the time, the finest first, each with the microseconds that it counts.
pub(super) const SOURCE_TIMES: [(&str, i64); 2] = [("ts_us", 1), ("ts_ms", 1000)];

/// Whether the change deletes its row, which is then `before`, and not `after`.
pub(super) fn deletes(op: Option<&str>) -> Result<bool, ChangeProblem> {
    match op {
        // Created, read in a snapshot, and updated.
        Some("c" | "r" | "u") => Ok(false),
        Some("d") => Ok(true),
        Some("t") => Err(ChangeProblem::Truncation),
        Some(other) => Err(ChangeProblem::OtherOperation(excerpt(other.as_bytes()))),
        None => Err(ChangeProblem::Lacks("op")),
    }
}

pub(super) fn name_of_row(deletes: bool) -> &'static str {
    if deletes { "before" } else { "after" }
}
