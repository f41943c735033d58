//! A function that folds, over the rule's tries: one summary for each node, and nothing is ever subtracted.
//!
//! The rule says which summaries to combine, so this only follows its steps. A trie has its rows in the order of their
//! ends, but `first_value` and `last_value` go by their starts. So each summary carries a serial, by which any two are
//! put in order before they are combined.

use std::hint::select_unpredictable;

use arrow::array::ArrayRef;
use datafusion::common::{Result, internal_err};

use super::aggregate::{Aggregate, Entering, Wanted};
use super::arguments::{Arguments, RowsOfB};
use super::folds::Fold;
use crate::definition::Call;
use crate::engine::budget::allowance::Allowance;
use crate::joiner::{RangeWindows, Serial, Step};

#[derive(Clone, Default)]
struct Numbered<Summary> {
    summary: Summary,
    /// That of the row whose value was picked, or else of the first row.
    serial: Serial,
}

pub(super) struct ByEnd<F: Fold> {
    call: Call,
    fold: F,
    nodes: Vec<Numbered<F::Summary>>,
    /// Those of this round, for each row of A one for each frame. An empty window has no summary.
    windows: Vec<Option<Numbered<F::Summary>>>,
}

impl<F: Fold> ByEnd<F> {
    pub fn new(call: &Call, fold: F) -> Self {
        Self {
            call: call.clone(),
            fold,
            nodes: Vec::new(),
            windows: Vec::new(),
        }
    }

    fn cover(&mut self, windows: &RangeWindows) {
        self.nodes.resize(windows.node_limit(), Numbered::default());
    }
}

#[inline]
fn combined<F: Fold>(
    fold: &F,
    one: &Numbered<F::Summary>,
    other: &Numbered<F::Summary>,
) -> Numbered<F::Summary> {
    let (earlier, later) =
        select_unpredictable(one.serial < other.serial, (one, other), (other, one));
    let takes_later = fold.takes_later(&earlier.summary, &later.summary);
    Numbered {
        summary: fold.combine(&earlier.summary, &later.summary),
        serial: select_unpredictable(takes_later, later.serial, earlier.serial),
    }
}

impl<F: Fold> Aggregate<RangeWindows> for ByEnd<F> {
    fn enter(
        &mut self,
        rows: Entering,
        start: Serial,
        windows: &RangeWindows,
        allowance: &Allowance,
    ) -> Result<()> {
        let Entering::Rows(rows) = rows else {
            return internal_err!("a checkpoint holds the rows of these windows, and no summaries");
        };
        let bytes_before = self.heap_bytes();
        self.cover(windows);
        let summaries = self.fold.summaries(&Arguments::of(&self.call, rows)?)?;
        for (summary, (leaf, serial)) in summaries.into_iter().zip(windows.leaves_from(start)) {
            self.nodes[leaf as usize] = Numbered { summary, serial };
        }
        allowance.take(self.heap_bytes().saturating_sub(bytes_before))
    }

    fn catch_up(&mut self, range_windows: &RangeWindows, _: &Allowance) -> Result<()> {
        self.cover(range_windows);
        let Self {
            fold,
            nodes,
            windows,
            ..
        } = self;
        for step in range_windows.steps() {
            match *step {
                Step::Merge { fork, children } => {
                    let [early, late] = children.map(|child| &nodes[child as usize]);
                    nodes[fork as usize] = combined(fold, early, late);
                }
                Step::Begin => windows.push(None),
                Step::Add(node) => {
                    let (more, last) = (&nodes[node as usize], windows.len() - 1);
                    windows[last] = Some(match &windows[last] {
                        Some(so_far) => combined(fold, so_far, more),
                        None => more.clone(),
                    });
                }
            }
        }
        Ok(())
    }

    fn values(&mut self, wanted: &Wanted, _: &RangeWindows, rows: RowsOfB) -> Result<ArrayRef> {
        let frames = rows.join.frames.len();
        let windows =
            (wanted.windows.clone()).map(|own| self.windows[own * frames + wanted.frame].take());
        let summaries = windows.map(|window| window.unwrap_or_default().summary);
        self.fold.values(summaries.collect(), wanted.spans)
    }

    fn end_round(&mut self, windows: &RangeWindows) {
        self.windows.clear();
        if std::mem::needs_drop::<F::Summary>() {
            for node in windows.released() {
                self.nodes[*node as usize] = Numbered::default();
            }
        }
    }

    fn heap_bytes(&self) -> usize {
        (self.nodes.capacity() + self.windows.capacity()) * size_of::<Numbered<F::Summary>>()
            + self.fold.heap_bytes()
    }
}
