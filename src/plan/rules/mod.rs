//! The optimizer rules.

pub(super) mod endless;
pub(super) mod float_statistics;
pub(super) mod last_rule;
pub(super) mod rewrite;
pub(super) mod time_bounds;
