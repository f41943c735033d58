//! The memory that a join may use.

pub(super) mod allowance;
pub(super) mod memory;
pub(super) mod resources;
pub(super) mod thresholds;
