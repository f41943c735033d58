//! The aggregate functions whose value follows from summaries of a window's parts.
//!
//! `fold` has their trait. `totals` has `count`, `sum` and `avg`, `picks` those that pick one of the values, and
//! `spread` the variance and the standard deviation.

mod fold;
mod picks;
mod spread;
mod totals;

pub(super) use fold::Fold;
pub(super) use picks::{Pick, Picks};
pub(super) use spread::Spread;
pub(super) use totals::{Adding, Counting, Totals};
