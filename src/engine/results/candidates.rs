//! Gives their statuses to the rows of an aggregating join with a condition.
//!
//! The rule goes by keys and times alone. Which rows are candidates comes out only as each batch of windows is computed,
//! so the rows of A get their statuses then. A row of B is marked when it is a candidate, and is unmatched if it leaves
//! without a mark.

use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::compute::filter;
use datafusion::common::Result;

use super::gather::Selection;
use super::statuses::Statuses;
use super::tally::Tally;
use crate::columnar::RowStore;
use crate::joiner::{Left, Outcome};
use crate::spec::{Side, Status};

/// Those of a batch of rows of A.
#[derive(Default)]
pub(in crate::engine) struct Candidates {
    /// For each of the rows, how many its widest window has.
    counts: Vec<usize>,
    /// All of them. Some may stand twice.
    pairs: Vec<Outcome>,
}

impl Candidates {
    /// Takes those of one frame, and where each window's start among them. Of two windows of a row, the one with more
    /// candidates has all of the other's.
    pub fn add(&mut self, pairs: &[Outcome], starts: &[usize]) {
        self.counts.resize(starts.len() - 1, 0);
        for (count, places) in self.counts.iter_mut().zip(starts.windows(2)) {
            if places[1] - places[0] > *count {
                *count = places[1] - places[0];
                self.pairs.extend_from_slice(&pairs[places[0]..places[1]]);
            }
        }
    }
}

impl Statuses {
    /// Returns those of the rows that the join returns, with their statuses.
    pub(in crate::engine) fn assign_by_candidates(
        &mut self,
        mut selection: Selection,
        Candidates { counts, pairs }: Candidates,
        rows_of_b: &mut RowStore,
        tally: &mut Tally,
    ) -> Result<Selection> {
        self.count(
            Side::B,
            Status::Matched,
            rows_of_b.mark_all(&pairs, Side::B),
            tally,
        );
        tally.pairs += counts.iter().sum::<usize>();

        let mut outcomes = selection.outcomes[selection.range].to_vec();
        for (outcome, count) in outcomes.iter_mut().zip(&counts) {
            if let Some(single) = outcome.single().filter(|own| own.status == Status::Matched) {
                let status = if *count > 0 {
                    Status::Matched
                } else {
                    Status::Unmatched
                };
                self.count(Side::A, status, 1, tally);
                *outcome = Outcome::alone(Side::A, single.row, status);
            }
        }
        if !self.how.keeps_single(Side::A) {
            let mut counted = counts.iter();
            outcomes.retain(|_| counted.next() != Some(&0));
            let kept = BooleanArray::from(Vec::from_iter(counts.iter().map(|count| *count > 0)));
            for values in selection.calls.iter_mut().flatten() {
                *values = filter(values, &kept)?;
            }
        }
        (selection.range, selection.outcomes) = (0..outcomes.len(), Arc::new(outcomes));
        Ok(selection)
    }

    /// For the rows of B that the bounds have left behind.
    pub(in crate::engine) fn count_left(
        &mut self,
        left: &[Left],
        rows_of_b: &RowStore,
        tally: &mut Tally,
    ) {
        if self.tests_windows {
            let rows = left.iter().filter_map(|own| own.row);
            let unmarked = rows.filter(|row| !rows_of_b.is_marked(*row)).count();
            self.count(Side::B, Status::Unmatched, unmarked, tally);
        }
    }
}
