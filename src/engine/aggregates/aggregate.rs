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
use crate::joiner::{KeyId, Left, Outcome, Reads, Serial, Stretch, WindowRows, Windows};

#[derive(Clone, Copy)]
pub(super) enum Entering<'a> {
    Rows(&'a RecordBatch),
    /// Stand-ins from a checkpoint. Each brings the summary of its key, and its own values do not count again.
    Summaries(&'a [ArrayRef]),
}

/// Some consecutive windows of one frame.
pub(super) struct Wanted<'a> {
    pub frame: usize,
    pub windows: Range<usize>,
    /// Where each starts and ends, if some call weighs its rows by time.
    pub spans: &'a [Stretch],
}

impl Wanted<'_> {
    pub fn sizes(&self, all: &impl WindowRows) -> impl Iterator<Item = usize> + Clone {
        (self.windows.clone()).map(move |window| all.size_of(self.frame, window))
    }

    /// The rows of one window after another.
    pub fn pairs(&self, all: &impl WindowRows) -> impl Iterator<Item = Outcome> {
        (self.windows.clone()).flat_map(move |window| all.rows_in(self.frame, window))
    }
}

/// In each round it gets `enter` for each batch of new rows, `catch_up`, `values` for each frame's windows in their
/// order, and then `end_round` and `forget`. It takes from the allowance whatever its `heap_bytes` grow by.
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
    fn catch_up(&mut self, _windows: &W, _allowance: &Allowance) -> Result<()> {
        Ok(())
    }

    /// One for each of these windows.
    fn values(&mut self, wanted: &Wanted, windows: &W, rows: RowsOfB) -> Result<ArrayRef>;

    fn end_round(&mut self, _windows: &W) {}

    /// Takes the rows that have left in this round, if it reads those.
    fn forget(&mut self, _left: &[Left]) {}

    /// Most need `enter`, and nothing else.
    fn reads(&self) -> Reads {
        Reads {
            entering: true,
            ..Reads::default()
        }
    }

    /// How many of a window's rows it holds at once for the window's value, at most.
    fn most_rows_held(&self) -> usize {
        if self.reads().rows { usize::MAX } else { 0 }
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
