//! What a function must offer so that a window need not be gone through row by row.
//!
//! It says how one row is summarized, and how two summaries combine. Which summaries are kept, and how a window is put
//! together from them, is no concern of the function's.

use arrow::array::ArrayRef;
use datafusion::common::Result;

use crate::engine::aggregates::arguments::Arguments;
use crate::joiner::Stretch;

/// An aggregate whose value for some rows follows from summaries of their parts.
pub(in crate::engine::aggregates) trait Fold: Send + 'static {
    /// The default is that of no rows.
    type Summary: Clone + Default + Send;

    /// One for each row.
    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Self::Summary>>;

    fn combine(&self, earlier: &Self::Summary, later: &Self::Summary) -> Self::Summary;

    /// For a function that takes one row's value: whether `combine` keeps that of `later`.
    fn takes_later(&self, _earlier: &Self::Summary, _later: &Self::Summary) -> bool {
        false
    }

    /// For a function that weighs by time: lets the summary of one row start no earlier than its window. Only ranges
    /// need it, of which any number can start before that.
    fn clip(&self, _row: &mut Self::Summary, _span: Stretch) {}

    /// For such a function, `spans` says where each window starts and ends.
    fn values(&self, summaries: Vec<Self::Summary>, spans: &[Stretch]) -> Result<ArrayRef>;

    /// As plain values, for a checkpoint.
    fn to_parts(&self, summaries: Vec<Self::Summary>) -> Result<Vec<ArrayRef>>;

    /// The parts have the types that `to_parts` gives.
    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<Self::Summary>>;

    /// What the summaries point to.
    fn heap_bytes(&self) -> usize {
        0
    }
}
