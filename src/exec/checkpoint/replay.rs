//! Puts the saved rows of both sides in time order, for a new engine.
//!
//! The rows go through the same preparation as new ones, and so get their ticks and key ids anew. They are read a batch
//! at a time, so restoring takes no more memory than running.

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::plan_err;

use super::snapshot::WaitingBatches;
use crate::columnar::SortColumns;
use crate::engine::{Engine, Preparer};
use crate::joiner::Marks;
use crate::spec::{PerSide, Side};

pub(crate) struct SavedSide {
    pub batches: WaitingBatches,
    pub preparer: Preparer,
    pub sort: SortColumns,
}

pub(crate) struct Replay {
    sides: PerSide<SavedSide>,
    /// The side that goes first at equal times.
    first: Side,
    /// What is left of each side's batch.
    rest: PerSide<Option<(RecordBatch, Vec<Marks>)>>,
}

impl Replay {
    pub fn new(sides: PerSide<SavedSide>, first: Side) -> Self {
        Self {
            sides,
            first,
            rest: PerSide::default(),
        }
    }

    /// Gives the engine the next rows, and says whether there were any. It reads the disk.
    pub fn push_next(&mut self, engine: &mut Engine) -> Result<bool> {
        for side in Side::BOTH {
            let SavedSide {
                batches, preparer, ..
            } = &mut self.sides[side];
            if self.rest[side].is_none()
                && let Some(saved) = batches.next().transpose()?
            {
                let rows = preparer.prepare_waiting(&saved.rows)?;
                if !engine.layouts()[side].all_can_match(&rows) {
                    let input = preparer.label();
                    return plan_err!(
                        "`null` now lists the key of a row of {input} that is waiting: leave that mark out"
                    );
                }
                let rows = engine.hashed_keys(side).add_to(rows)?;
                self.rest[side] = Some((rows, saved.marks));
            }
        }

        let turn = |side: Side| usize::from(side != self.first);
        let last = |side: Side| {
            let (rows, _) = self.rest[side].as_ref()?;
            Some(
                self.sides[side]
                    .sort
                    .position(rows, rows.num_rows() - 1, turn(side)),
            )
        };
        let Some(limit) = Side::BOTH.into_iter().filter_map(last).min() else {
            return Ok(false);
        };
        for side in Side::BOTH {
            let Some((rows, mut marks)) = self.rest[side].take() else {
                continue;
            };
            let count = self.sides[side].sort.count_until(&rows, turn(side), limit);
            if count < rows.num_rows() {
                self.rest[side] = Some((
                    rows.slice(count, rows.num_rows() - count),
                    marks.split_off(count),
                ));
            }
            if count > 0 {
                engine.restore(side, rows.slice(0, count), marks)?;
            }
        }
        Ok(true)
    }
}
