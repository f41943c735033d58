//! The operator's part in checkpoints.

pub(super) mod replay;
pub(super) mod schedule;
pub(super) mod snapshot;
