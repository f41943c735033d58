//! From the decisions of a rule to output rows and counts.

pub(super) mod batching;
pub(super) mod gather;
pub(super) mod late_rows;
pub(super) mod output;
pub(super) mod statuses;
pub(super) mod tally;
