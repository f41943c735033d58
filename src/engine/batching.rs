//! Cuts outcomes into batches that keep to a size, in rows and in bytes.

use std::sync::Arc;

use super::gather::Selection;
use super::layout::Layout;
use crate::columnar::{RowStore, count_fitting};
use crate::joiner::Outcome;
use crate::spec::{PerSide, Side};

/// Outcomes that are still to be gathered.
#[derive(Default)]
pub(super) struct Ungathered {
    outcomes: Arc<Vec<Outcome>>,
    taken: usize,
    only_pairs: bool,
}

impl Ungathered {
    pub fn new(outcomes: Vec<Outcome>) -> Self {
        Self {
            outcomes: Arc::new(outcomes),
            taken: 0,
            only_pairs: false,
        }
    }

    pub fn pairs(pairs: Vec<Outcome>) -> Self {
        Self {
            only_pairs: true,
            ..Self::new(pairs)
        }
    }

    pub fn as_slice(&self) -> &[Outcome] {
        &self.outcomes[self.taken..]
    }
}

pub(super) struct Batching {
    pub layouts: PerSide<Arc<Layout>>,
    pub most_rows: usize,
    /// Unless one row is larger.
    pub most_bytes: usize,
}

impl Batching {
    pub fn next(&self, rest: &mut Ungathered, stores: &PerSide<RowStore>) -> Option<Selection> {
        let mut count =
            Some(rest.as_slice().len().min(self.most_rows)).filter(|count| *count > 0)?;
        let widest: usize = stores.iter().map(RowStore::widest_row).sum();
        if count.saturating_mul(widest) > self.most_bytes {
            let bytes = |outcome: &Outcome| -> usize {
                Side::BOTH
                    .into_iter()
                    .filter_map(|side| Some(stores[side].row_bytes(outcome.row(side)?)))
                    .sum()
            };
            count = count_fitting(rest.as_slice()[..count].iter().map(bytes), self.most_bytes);
        }

        let range = rest.taken..rest.taken + count;
        rest.taken = range.end;
        let rows = |side| {
            rest.outcomes[range.clone()]
                .iter()
                .map(move |outcome| outcome.row(side))
        };
        Some(Selection {
            stored: PerSide::from_fn(|side| stores[side].snapshot(rows(side))),
            outcomes: Arc::clone(&rest.outcomes),
            range,
            only_pairs: rest.only_pairs,
            bytes: (count * (widest + size_of::<Outcome>())).min(self.most_bytes),
            layouts: self.layouts.clone(),
        })
    }
}
