//! Filters that the inputs can apply for the join, so that scans skip what no result can hold.
//!
//! A filter from above also stays above. The counts by status cover only the rows that reach the join.

mod infallible;
mod inputs;
mod time_bounds;

pub(super) use inputs::{filters_for_inputs, with_filters};
