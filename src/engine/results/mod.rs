//! From the decisions of a rule to output rows and counts.
//!
//! A rule gives outcomes, which are only handles. `statuses` counts them and picks those that the join returns,
//! `batching` cuts those into batches, `gather` copies their values, and `output` makes the output's columns.

pub(super) mod batching;
pub(super) mod candidates;
pub(super) mod gather;
mod interpolation;
pub(super) mod late_rows;
pub(super) mod lengths;
pub(super) mod lookups;
pub(super) mod output;
pub(super) mod statuses;
pub(super) mod tally;
