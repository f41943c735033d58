//! The trait that every way of computing an aggregate call implements.
//!
//! The engine works in rounds: the rule takes some rows and decides some windows, and then each call gives a value for
//! each of those windows. `choice` picks the way, among those that fit the rule's kind of windows.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::arguments::RowsOfB;
use crate::engine::budget::allowance::Allowance;
use crate::joiner::KeyId;
use crate::joiner::{Serial, Windows};

#[derive(Clone, Copy)]
pub(super) enum Entering<'a> {
    Rows(&'a RecordBatch),
    /// Stand-ins from a checkpoint. Each brings the summary of its key, and its own values do not count again.
    Summaries(&'a [ArrayRef]),
}

/// In each round it gets `enter` for each batch of new rows, `catch_up`, `values` for all windows in their order,
/// and then `end_round`. It takes from the allowance whatever its `heap_bytes` grow by.
pub(super) trait Aggregate<W = Windows>: Send {
    /// Takes some of the rows that have entered in this round, from the number `start` on.
    fn enter(
        &mut self,
        _rows: Entering,
        _start: Serial,
        _windows: &W,
        _allowance: &Allowance,
    ) -> Result<()> {
        Ok(())
    }

    /// All of this round's rows have entered.
    fn catch_up(&mut self, _windows: &W) -> Result<()> {
        Ok(())
    }

    /// One for each of these decided windows.
    fn values(&mut self, decided: Range<usize>, windows: &W, rows: RowsOfB) -> Result<ArrayRef>;

    fn end_round(&mut self, _windows: &W) {}

    /// Whether it goes through the rows of each window.
    fn reads_windows(&self) -> bool {
        false
    }

    /// Whether it needs `enter`.
    fn keeps_summaries(&self) -> bool {
        !self.reads_windows()
    }

    /// The types of the parts of a key's summary. There are none if it reads the windows.
    fn summary_types(&self) -> Result<Vec<DataType>> {
        Ok(Vec::new())
    }

    /// Without a lower bound, between two rounds: those parts, with a row for each of these keys.
    fn summaries(&mut self, _keys: &[KeyId]) -> Result<Vec<ArrayRef>> {
        Ok(Vec::new())
    }

    fn heap_bytes(&self) -> usize;
}
