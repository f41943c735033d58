//! The optimizer rules.
//!
//! `rewrite` is a logical rule that turns ordinary SQL joins into time joins, with the help of `time_bounds`. The
//! others work on physical plans: `float_statistics` corrects a scan, `endless` refuses a live query that could never
//! answer, and `last_rule` finishes each join.

pub(super) mod endless;
pub(super) mod float_statistics;
pub(super) mod last_rule;
pub(super) mod rewrite;
pub(super) mod time_bounds;
