//! Computes the aggregate functions over the windows that the rule decides.
//!
//! The rule in `joiner` says which rows of B are in each window, and knows no values. This folder reads the values.
//! `aggregator` drives the calls, `choice` picks a method for each, and `folds` has the functions that need not
//! go through a window's rows.

mod afresh;
mod aggregate;
mod aggregator;
mod arguments;
mod choice;
mod folds;
mod keeping;
mod numbered_texts;
mod of_ranges;
mod running;
mod sliding;
mod summaries;

pub(super) use aggregator::AnyAggregator;
pub(crate) use aggregator::summaries_for;
pub(super) use arguments::RowsOfB;
pub(crate) use summaries::Summaries;
