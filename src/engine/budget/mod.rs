//! The memory that a join may use.
//!
//! `resources` divides the pool among the partitions, and `memory` keeps one partition's state within its share.
//! `allowance` counts what aggregates take in the middle of a batch. None of them changes which rows pair.

pub(super) mod allowance;
pub(super) mod memory;
pub(super) mod resources;
pub(super) mod thresholds;
