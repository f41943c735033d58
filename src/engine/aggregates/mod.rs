//! Computes the aggregate functions over the windows that the rule decides.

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
