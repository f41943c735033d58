//! The operator's part in checkpoints.
//!
//! The operator knows nothing of folders or outputs. `schedule` says when a snapshot is due, `snapshot` is what the
//! operator hands to the job's coordinator, and `replay` feeds the saved rows to a new engine. By `replan` an input
//! that needs wider types has the join take a snapshot and end.

pub(super) mod replan;
pub(super) mod replay;
pub(super) mod schedule;
pub(super) mod snapshot;
