//! A function that folds, over the pairs of each window.
//!
//! The pairs are gathered a batch at a time, and each is combined with the summary of its window so far.

use arrow::array::ArrayRef;
use datafusion::common::{Result, internal_err};

use super::pairs::Pairs;
use crate::definition::Call;
use crate::engine::aggregates::aggregate::{Aggregate, Entering, Wanted};
use crate::engine::aggregates::arguments::{Arguments, RowsOfB};
use crate::engine::aggregates::folds::Fold;
use crate::engine::budget::allowance::Allowance;
use crate::joiner::Serial;

pub(in crate::engine::aggregates) struct PairByPair<F: Fold> {
    call: Call,
    fold: F,
    /// Of the windows whose first pair has entered, and of the empty ones before those.
    summaries: Vec<F::Summary>,
}

impl<F: Fold> PairByPair<F> {
    pub fn new(call: &Call, fold: F) -> Self {
        Self {
            call: call.clone(),
            fold,
            summaries: Vec::new(),
        }
    }
}

impl<F: Fold> Aggregate<Pairs> for PairByPair<F> {
    fn enter(&mut self, rows: Entering, start: Serial, pairs: &Pairs, _: &Allowance) -> Result<()> {
        let Entering::Rows(rows) = rows else {
            return internal_err!("pairs have no saved summaries");
        };
        let mut entering = self.fold.summaries(&Arguments::of(&self.call, rows)?)?;
        let (mut rest, mut place) = (&mut entering[..], start as usize);
        while !rest.is_empty() {
            while pairs.starts[self.summaries.len()] <= place {
                self.summaries.push(F::Summary::default());
            }
            let window = self.summaries.len() - 1;
            let count = rest.len().min(pairs.starts[window + 1] - place);
            let (own, later) = rest.split_at_mut(count);
            if let Some(span) = pairs.spans.get(window) {
                own.iter_mut().for_each(|row| self.fold.clip(row, *span));
            }
            let so_far = std::mem::take(&mut self.summaries[window]);
            self.summaries[window] =
                (own.iter()).fold(so_far, |all, row| self.fold.combine(&all, row));
            (rest, place) = (later, place + count);
        }
        Ok(())
    }

    fn values(&mut self, wanted: &Wanted, _: &Pairs, _: RowsOfB) -> Result<ArrayRef> {
        let mut summaries = std::mem::take(&mut self.summaries);
        summaries.resize(wanted.windows.len(), F::Summary::default());
        self.fold.values(summaries, wanted.spans)
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}
