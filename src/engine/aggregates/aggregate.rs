//! What every way of computing a call offers.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result;

use super::arguments::RowsOfB;
use crate::joiner::Windows;

/// In each round it gets `enter`, then `values` for all windows in their order, and then `end_round`.
pub(super) trait Aggregate: Send {
    /// Takes the rows that have entered in this round.
    fn enter(&mut self, _rows: &[RecordBatch], _windows: &Windows) -> Result<()> {
        Ok(())
    }

    /// One for each of these decided windows.
    fn values(
        &mut self,
        decided: Range<usize>,
        windows: &Windows,
        rows: RowsOfB,
    ) -> Result<ArrayRef>;

    fn end_round(&mut self, _windows: &Windows) {}

    /// Whether it goes through the rows of each window, and so has no use for `enter`.
    fn reads_windows(&self) -> bool {
        false
    }

    fn heap_bytes(&self) -> usize;
}
