//! The optimizer rules.
//!
//! `rewrite` is a logical rule that turns ordinary SQL joins into time joins, with the help of `time_bounds` and
//! `ranges`. The others work on physical plans: `float_statistics` corrects a scan, `endless` refuses a live query that
//! could never answer, and `last_rule` finishes each join. `stock_join` undoes a rewriting that cannot run.

pub(super) mod endless;
pub(super) mod float_statistics;
pub(super) mod last_rule;
mod order_readers;
mod ranges;
pub(super) mod rewrite;
pub(super) mod stock_join;
pub(super) mod time_bounds;
