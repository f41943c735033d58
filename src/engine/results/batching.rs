//! Cuts outcomes into batches that keep to a size, in rows and in bytes.
//!
//! Each batch becomes a [`Selection`], with a snapshot of the stored rows that it needs. A batch always takes at least
//! one outcome, so a row that is larger than the limit still gets through.

use std::sync::Arc;

use datafusion::common::Result;

use super::gather::{Details, Gather, Selection};
use crate::columnar::{RowStore, count_fitting};
use crate::engine::inputs::layout::Layout;
use crate::joiner::Outcome;
use crate::spec::{PerSide, Side};

/// Outcomes that are still to be gathered.
#[derive(Default)]
pub(crate) struct Ungathered {
    outcomes: Arc<Vec<Outcome>>,
    details: Arc<Details>,
    taken: usize,
    only_pairs: bool,
}

impl Ungathered {
    pub fn new(outcomes: Vec<Outcome>) -> Self {
        Self {
            outcomes: Arc::new(outcomes),
            ..Self::default()
        }
    }

    pub fn pairs(pairs: Vec<Outcome>) -> Self {
        Self {
            only_pairs: true,
            ..Self::new(pairs)
        }
    }

    pub fn with_details(self, details: Details) -> Self {
        Self {
            details: Arc::new(details),
            ..self
        }
    }

    pub fn as_slice(&self) -> &[Outcome] {
        &self.outcomes[self.taken..]
    }
}

pub(crate) struct Batching {
    pub layouts: PerSide<Arc<Layout>>,
    pub most_rows: usize,
    /// Unless one row is larger.
    pub most_bytes: usize,
}

impl Batching {
    /// What `compute` makes of each batch of the pairs.
    pub fn map_pairs<T>(
        &self,
        mut pairs: Ungathered,
        stores: &PerSide<RowStore>,
        compute: impl Fn(&Gather) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut parts = Vec::new();
        while let Some(selection) = self.next(&mut pairs, stores) {
            parts.extend(selection.gather(&compute)?);
        }
        Ok(parts)
    }

    pub fn next(&self, rest: &mut Ungathered, stores: &PerSide<RowStore>) -> Option<Selection> {
        self.next_of_at_most(self.most_rows, rest, stores)
    }

    pub fn next_of_at_most(
        &self,
        rows: usize,
        rest: &mut Ungathered,
        stores: &PerSide<RowStore>,
    ) -> Option<Selection> {
        let mut count = Some(rest.as_slice().len().min(rows)).filter(|count| *count > 0)?;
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
        let stored = |side: Side| match rest.details.next_versions.get(range.clone()) {
            Some(next) => {
                let both = rows(side).chain(next.iter().map(|outcome| outcome.row(side)));
                stores[side].snapshot(Vec::from_iter(both).into_iter())
            }
            None => stores[side].snapshot(rows(side)),
        };
        Some(Selection {
            stored: PerSide::from_fn(stored),
            outcomes: Arc::clone(&rest.outcomes),
            details: Arc::clone(&rest.details),
            calls: Vec::new(),
            range,
            only_pairs: rest.only_pairs,
            bytes: (count * (widest + size_of::<Outcome>())).min(self.most_bytes),
            layouts: self.layouts.clone(),
        })
    }
}
