//! Computes the aggregate functions over the windows that the rule decides.
//!
//! The rule in `joiner` says which rows of B are in each window, and knows no values. This folder reads the values.
//! `aggregator` drives the calls, and `choice` picks a method for each:
//!
//! | Method | For |
//! |---|---|
//! | `sizes` | `count(*)` |
//! | `sliding`, `by_end` | the functions in `folds`, from summaries of a window's parts |
//! | `tracked` | those that must know each value: `count(DISTINCT)`, `median` and `last_n` |
//! | `by_pairs` | any of these under a condition, or of a column of A |
//! | `accumulators` | any other function, through DataFusion's own |

mod accumulators;
mod aggregate;
mod aggregator;
mod any_aggregator;
mod arguments;
mod by_end;
mod by_pairs;
mod choice;
mod folds;
mod keeping;
mod sizes;
mod sliding;
mod summaries;
mod tracked;

pub(super) use aggregator::Selected;
pub(crate) use aggregator::summaries_for;
pub(super) use any_aggregator::AnyAggregator;
pub(super) use arguments::RowsOfB;
pub(crate) use summaries::Summaries;
