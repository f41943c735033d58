//! A function that folds, of an argument that reads the overlap.
//!
//! A row of B then has another value for each row of A, so no summary can serve two windows. The pairs are gathered a
//! batch at a time and folded in order, and the cost follows their number.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::common::Result;

use crate::definition::{Aggregation, Call};
use crate::engine::aggregates::aggregate::Aggregate;
use crate::engine::aggregates::arguments::{Arguments, RowsOfB};
use crate::engine::aggregates::folds::Fold;
use crate::joiner::{RangeWindows, Rounds};

pub(in crate::engine::aggregates) struct PairByPair<F> {
    pub call: Call,
    pub fold: F,
    pub aggregation: Arc<Aggregation>,
}

impl<F: Fold> Aggregate<RangeWindows> for PairByPair<F> {
    fn values(
        &mut self,
        decided: Range<usize>,
        windows: &RangeWindows,
        rows: RowsOfB,
    ) -> Result<ArrayRef> {
        let mut totals = vec![F::Summary::default(); decided.len()];
        let sizes = decided.clone().map(|window| windows.size_of(window));
        let mut places = (0..)
            .zip(sizes)
            .flat_map(|(place, size)| std::iter::repeat_n(place, size));
        let pairs = decided.flat_map(|window| windows.rows_in(window));
        for batch in rows.gather(&self.aggregation, pairs) {
            let summaries = self.fold.summaries(&Arguments::of(&self.call, &batch?)?)?;
            for (summary, place) in summaries.iter().zip(&mut places) {
                totals[place] = self.fold.combine(&totals[place], summary);
            }
        }
        self.fold.values(totals)
    }

    fn reads_windows(&self) -> bool {
        true
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}
