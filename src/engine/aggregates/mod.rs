//! Computes the aggregate functions over the windows that the rule decides.
//!
//! The rule in `joiner` says which rows of B are in each window, and knows no values. This folder reads the values.
//! `aggregator` drives the calls, `choice` picks a method for each, and `totals`, `picks` and `spread` are the
//! functions that can slide.

mod afresh;
mod aggregate;
mod aggregator;
mod arguments;
mod choice;
mod picks;
mod running;
mod sliding;
mod spread;
mod totals;

pub(super) use aggregator::Aggregator;
pub(super) use arguments::RowsOfB;
