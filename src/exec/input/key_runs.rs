//! Notices when the inputs are sorted by key and then by time, as tick stores and exports with `ORDER BY key, t` are.
//!
//! In time order, keys are independent. So where nothing reads the order of the output, such inputs need no sort: the
//! engine joins one key after another, and starts afresh for each.
//!
//! Nobody promises such a layout, so it is known only once both inputs have been read. Each side's sorter keeps its
//! batches as they came while a [`KeyRuns`] finds few and long runs in them, and sorts them after all if either gives up.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use datafusion::common::Result;
use tokio::sync::oneshot::{Receiver, Sender, channel};

use crate::columnar::{KeyIds, SortColumns};
use crate::engine::{HashedKeys, Thresholds};
use crate::error::lock;
use crate::joiner::KeyId;
use crate::spec::{PerSide, Side};

/// Starting afresh costs about as much as sorting a thousand rows, which is this share of a sorted run.
const RUN_SHARE: usize = 128;
/// The first keys may be rare ones, so an input gets so many runs before their length counts.
const SPARE_RUNS: usize = 4096;

/// What one side tells the other at its end.
#[derive(Clone, Default)]
struct Runs {
    /// One for each run.
    keys: Vec<KeyId>,
    rows: usize,
}

/// Rows of one key in one batch, which are in order.
struct Piece {
    key: KeyId,
    batch: usize,
    rows: Range<usize>,
}

/// Dropping it tells the other side that this one has given up.
pub(crate) struct KeyRuns {
    side: Side,
    sort: SortColumns,
    keys: Arc<HashedKeys>,
    /// Both sides share them.
    ids: Arc<Mutex<KeyIds>>,
    /// The average length from which runs are worth it.
    least_rows: usize,
    runs: Runs,
    pieces: Vec<Piece>,
    to_other: Sender<Runs>,
    from_other: Receiver<Runs>,
}

impl KeyRuns {
    pub fn of_both(
        sides: PerSide<(SortColumns, Arc<HashedKeys>)>,
        thresholds: Thresholds,
    ) -> PerSide<Self> {
        let (ids, (to_a, at_a), (to_b, at_b)) = (Arc::default(), channel(), channel());
        let new = |side, (sort, keys), to_other, from_other| Self {
            side,
            sort,
            keys,
            ids: Arc::clone(&ids),
            least_rows: thresholds.run_rows / RUN_SHARE,
            runs: Runs::default(),
            pieces: Vec::new(),
            to_other,
            from_other,
        };
        PerSide::new(
            new(Side::A, sides.a, to_b, at_a),
            new(Side::B, sides.b, to_a, at_b),
        )
    }

    /// Takes the side's next batch, which is not empty, and says whether it is worth going on.
    pub fn see(&mut self, rows: &RecordBatch) -> Result<bool> {
        let (column, mut ids) = (self.keys.compared(rows)?, Vec::new());
        lock(&self.ids).assign(&column, &mut ids)?;
        self.runs.rows += rows.num_rows();
        let (batch, mut start) = (self.pieces.last().map_or(0, |last| last.batch + 1), 0);
        for run in ids.chunk_by(KeyId::eq) {
            let (key, piece) = (run[0], rows.slice(start, run.len()));
            if self.runs.keys.last() != Some(&key) {
                self.runs.keys.push(key);
            }
            let counted = self.runs.keys.len().saturating_sub(SPARE_RUNS);
            if counted * self.least_rows > 4 * self.runs.rows || !self.sort.in_order(&[piece]) {
                return Ok(false);
            }
            self.pieces.push(Piece {
                key,
                batch,
                rows: start..start + run.len(),
            });
            start += run.len();
        }
        Ok(!self.to_other.is_closed())
    }

    /// Waits for the other side. If both have long runs, cuts the batches that it has seen into the pieces of each key.
    /// Both sides then get a list for every key of either, in the same order.
    pub async fn finish(self, batches: &[RecordBatch]) -> Option<Vec<Vec<RecordBatch>>> {
        self.to_other.send(self.runs.clone()).ok()?;
        let mut both = PerSide::both(self.from_other.await.ok()?);
        both[self.side] = self.runs;
        let PerSide { a, b } = both;
        if (a.keys.len() + b.keys.len()) * self.least_rows > a.rows + b.rows {
            return None;
        }

        // The ids depend on which side was quicker, and the order of the keys must not.
        let (mut places, mut groups) = (vec![None; lock(&self.ids).limit()], Vec::new());
        for key in a.keys.into_iter().chain(b.keys) {
            places[key as usize].get_or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
        }
        for Piece { key, batch, rows } in self.pieces {
            groups[places[key as usize]?].push(batches[batch].slice(rows.start, rows.len()));
        }
        Some(groups)
    }
}
