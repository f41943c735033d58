//! The aggregate functions whose value follows from summaries of a window's parts.
//!
//! `fold` has their trait. `totals` has `count`, `sum` and `avg`, `picks` those that pick one of the values, and
//! `picks_by` those that pick it by another. `spread` has the variance and the standard deviation, `covariance` their
//! forms for two arguments, and `time_weighted` the mean over time.

mod covariance;
mod fold;
mod picks;
mod picks_by;
mod spread;
mod time_weighted;
mod totals;

pub(super) use covariance::Covariance;
pub(super) use fold::Fold;
pub(super) use picks::{Pick, Picks};
pub(super) use picks_by::PicksBy;
pub(super) use spread::Spread;
pub(super) use time_weighted::TimeWeighted;
pub(super) use totals::{Adding, Counting, Totals};
