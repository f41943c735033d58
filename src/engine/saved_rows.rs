//! Rows on their way out of the engine into a checkpoint, and back. Outside they are rows of the input.
//!
//! A checkpoint stores no table of a rule, no key id and no tick: only the rows as the input had them, with a few
//! marks. A new engine rebuilds the rest, so the engine can change without changing the checkpoint's format.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;

use super::aggregates::Summaries;
use super::inputs::exclusion::IS_LATE;
use super::inputs::layout::{ColumnRole, Layout};
use super::results::gather::{Gather, Selection};
use crate::columnar::{StoredRows, Waste, compacted_batch};
use crate::joiner::{HeldRow, Marks, Outcome};
use crate::spec::{PerSide, Side, Status};

/// Rows that wait in the rule, in time order.
pub(crate) struct WaitingRows {
    pub rows: RecordBatch,
    pub marks: Vec<Marks>,
}

/// Rows that have been read, and have not had their turn.
pub(crate) struct PendingRows {
    pub rows: RecordBatch,
    pub are_late: Vec<bool>,
}

/// All that the engine held at one moment. It shares the payloads, so the join can go on meanwhile.
pub(crate) struct HeldRows {
    pub(super) rows: PerSide<Vec<HeldRow>>,
    pub(super) stored: PerSide<StoredRows>,
    pub(super) layouts: PerSide<Arc<Layout>>,
    /// So many of a side's rows make a batch.
    pub(super) batch_rows: PerSide<usize>,
    /// For an aggregating join without a lower bound.
    pub summaries: Option<Summaries>,
}

impl HeldRows {
    pub fn len(&self, side: Side) -> usize {
        self.rows[side].len()
    }

    /// Those that have no status yet.
    pub fn undecided(&self, side: Side) -> usize {
        let summarized = self.summaries.as_ref().filter(|_| side == Side::B);
        self.rows[side]
            .iter()
            .filter(|held| !held.marks.is_matched)
            .count()
            + summarized.map_or(0, Summaries::undecided)
    }

    /// Copies one batch at a time, from memory or from disk.
    pub fn for_each_batch(
        &mut self,
        side: Side,
        mut take: impl FnMut(WaitingRows) -> Result<()>,
    ) -> Result<()> {
        self.rows[side].sort_by_key(|held| held.tick);
        let input = &self.layouts[side].input;
        let whole = |rows: &Gather| {
            rows.batch(
                input,
                (0..input.fields().len()).map(|index| rows.input_column(side, index)),
            )
        };

        for held in self.rows[side].chunks(self.batch_rows[side]) {
            let outcomes = held
                .iter()
                .map(|held| Outcome::alone(side, held.row, Status::Unmatched));
            let selection = Selection {
                outcomes: Arc::new(outcomes.collect()),
                details: Arc::default(),
                calls: Vec::new(),
                range: 0..held.len(),
                bytes: 0,
                only_pairs: false,
                stored: self.stored.clone(),
                layouts: self.layouts.clone(),
            };
            let mut marks = held.iter().map(|held| held.marks);
            for rows in selection.gather(whole)? {
                take(WaitingRows {
                    marks: marks.by_ref().take(rows.num_rows()).collect(),
                    rows: compacted_batch(&rows, Waste::Little)?,
                })?;
            }
        }
        Ok(())
    }
}

impl Layout {
    /// From prepared rows, if the layout has all columns of the input.
    pub fn pending_rows(&self, prepared: &RecordBatch) -> Result<PendingRows> {
        let column = |index| {
            let role = ColumnRole::Input(index);
            self.packed(role, Arc::clone(prepared.column(self.place(role))))
        };
        let columns = (0..self.input.fields().len())
            .map(column)
            .collect::<Result<_>>()?;
        let rows = RecordBatch::try_new(Arc::clone(&self.input), columns)?;
        Ok(PendingRows {
            rows: compacted_batch(&rows, Waste::Little)?,
            are_late: self
                .exclusions(prepared)
                .iter()
                .map(|exclusion| *exclusion == IS_LATE)
                .collect(),
        })
    }
}
