//! Keeps the key and the time of each row, or of the earliest rows where all would take too much memory.
//!
//! Rows drawn at random would rarely include both rows of a pair, whereas a stretch of time has most.

use arrow::array::RecordBatch;
use datafusion::common::Result;

use super::search::Point;
use crate::definition::TypedJoin;
use crate::engine::Compared;
use crate::spec::{PerSide, Side};

const MOST_ROWS: usize = 4_000_000;
/// What a row of each side takes together, at the peak of the whole analysis.
const BYTES_FOR_TWO: usize = 256;

/// Those of one side.
pub(crate) struct Rows {
    points: Vec<Point>,
    most: usize,
    /// The rows that have a key and a time, kept or not.
    pub(super) usable: usize,
    pub(super) invalid: usize,
}

impl Rows {
    pub fn new(memory_limit: Option<usize>) -> Self {
        let affordable = memory_limit.map_or(MOST_ROWS, |bytes| bytes / BYTES_FOR_TWO);
        Self {
            points: Vec::new(),
            most: affordable.clamp(1, MOST_ROWS),
            usable: 0,
            invalid: 0,
        }
    }

    pub fn add(&mut self, batch: &RecordBatch, side: Side, join: &TypedJoin) -> Result<()> {
        let compared = Compared::of(batch, side, join)?;
        let (hashes, before) = (compared.hashes()?, self.points.len());
        self.points.extend(
            compared
                .usable_rows()
                .map(|row| (hashes[row], compared.ticks.value(row))),
        );
        let usable = self.points.len() - before;
        self.usable += usable;
        self.invalid += batch.num_rows() - usable;
        if self.points.len() > self.most + self.most / 2 {
            self.keep_earliest(self.most);
        }
        Ok(())
    }

    fn keep_earliest(&mut self, count: usize) {
        if count < self.points.len() {
            self.points
                .select_nth_unstable_by_key(count, |(key, tick)| (*tick, *key));
            self.points.truncate(count);
        }
    }

    /// The same share of both sides, each sorted by key and time.
    pub(super) fn into_points(both: PerSide<Self>) -> PerSide<Vec<Point>> {
        let longest = both.a.usable.max(both.b.usable).max(1);
        both.map(|mut rows| {
            rows.keep_earliest(
                (rows.usable as u128 * rows.most as u128).div_ceil(longest as u128) as usize,
            );
            rows.points.shrink_to_fit();
            rows.points.sort_unstable();
            rows.points
        })
    }
}
