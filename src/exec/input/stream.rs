//! One ordered source of rows, read and prepared in a task of its own, a little ahead of the join.
//!
//! The task decodes, prepares, sorts if it must, and hashes the keys. It sends each batch on with a watermark, which
//! promises that no later batch has an earlier row.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::plan_err;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::Count;
use futures::StreamExt;

use super::dropped_rows::{Filtered, FilteredSource};
use super::mode::InputMode;
use super::shuffle::Batches;
use super::sort::{Merge, Sorter};
use crate::columnar::{SortColumns, footprint, int_values, naming_spill_folder, slices};
use crate::engine::Newest;
use crate::engine::{Backwards, HashedKeys, Layout, OrderMethod, Preparer};
use crate::exec::byte_channel::Sender;
use crate::exec::checkpoint::snapshot::StreamProgress;
use crate::exec::read_ahead::ReadAhead;
use crate::exec::watch::Strays;

/// An input reads ahead by the bytes of so many batches. Files decode in bursts, a page at a time, and this evens them out.
const READ_AHEAD_BATCHES: usize = 2;
/// A larger batch is taken in parts, so that the state is tidied often enough.
const MOST_ROWS: usize = 1 << 16;

pub(crate) struct PreparedBatch {
    /// In order. Without rows, the batch only moves the watermark.
    pub rows: RecordBatch,
    /// No later batch has a row with an order below this.
    pub watermark: i64,
    /// The greatest order so far.
    pub newest: Newest,
    /// For a resumable join: how many of the source's rows this batch stands for.
    pub source_rows: usize,
    /// Where one key is joined after another: the next batch is of the next key, and may have any order.
    pub ends_key: bool,
}

pub(crate) type InputStream = ReadAhead<PreparedBatch>;

pub(crate) struct InputTask {
    pub batches: Batches,
    pub context: Arc<TaskContext>,
    pub mode: InputMode,
    /// The filters that `batches` have still to pass, where it matters which rows they drop.
    pub filters: Option<FilteredSource>,
    pub dropped_rows_move_watermark: bool,
    /// A checkpoint can stand only between two of the source's batches, so none is cut.
    pub keeps_batches_whole: bool,
    /// What the join has had of an input that is read anew. The rows of one that is sorted count in that order.
    pub taken: StreamProgress,
    pub preparer: Preparer,
    /// For an input that is not in order.
    pub sorter: Option<Sorter>,
    pub hashed_keys: Arc<HashedKeys>,
    pub sort: SortColumns,
    pub batch_bytes: usize,
    pub rows: Count,
    pub strays: Strays,
    /// For B of a temporal join that is sorted here: counts once if it has its newest row first, and ties.
    pub backwards: Option<(Arc<Layout>, Count)>,
}

impl InputTask {
    pub fn spawn(self) -> InputStream {
        ReadAhead::spawn(self.bytes_ahead(), |sender| self.run(sender))
    }

    fn bytes_ahead(&self) -> usize {
        READ_AHEAD_BATCHES * self.batch_bytes
    }

    async fn run(mut self, sender: Sender<PreparedBatch>) -> Result<()> {
        let mut backwards = Backwards::default();
        while let Some(batch) = self.batches.next().await {
            let mut batch = batch?;
            if self.sorter.is_none() {
                batch = self.untaken(batch);
            }
            // A source may have got further without a row, which is worth a save.
            if batch.num_rows() == 0 && self.keeps_batches_whole && self.sorter.is_none() {
                let rows = self.prepare(&batch)?;
                self.take(rows, 0, &sender).await?;
            }
            let most_rows = if self.keeps_batches_whole {
                usize::MAX
            } else {
                MOST_ROWS
            };
            for start in (0..batch.num_rows()).step_by(most_rows) {
                let part = batch.slice(start, most_rows.min(batch.num_rows() - start));
                let rows = self.prepare(&part)?;
                if let Some((layout, _)) = &self.backwards {
                    backwards.see(&rows, layout)?;
                }
                self.take(rows, part.num_rows(), &sender).await?;
            }
            tokio::task::coop::consume_budget().await;
        }

        if let Some((_, count)) = self
            .backwards
            .as_ref()
            .filter(|_| backwards.has_doubtful_ties())
        {
            count.add(1);
        }
        let Some(mut sorter) = self.sorter.take() else {
            return Ok(());
        };
        if let Some(keys) = sorter.finish_by_key().await? {
            for pieces in keys {
                self.send_sorted(sorter.merge_of(pieces), &sender).await?;
                self.end_key(&sender).await?;
            }
            return Ok(());
        }
        let disk = &self.context.runtime_env().disk_manager;
        let merge = sorter
            .finish()
            .await
            .map_err(|error| naming_spill_folder(disk, error))?;
        self.send_sorted(merge, &sender).await
    }

    async fn end_key(&mut self, sender: &Sender<PreparedBatch>) -> Result<()> {
        let end = PreparedBatch {
            rows: RecordBatch::new_empty(Arc::new(Schema::empty())),
            watermark: i64::MAX,
            newest: Newest::NONE,
            source_rows: 0,
            ends_key: true,
        };
        sender.send(end, self.bytes_ahead() / 256).await
    }

    async fn send_sorted(
        &mut self,
        mut merge: Merge,
        sender: &Sender<PreparedBatch>,
    ) -> Result<()> {
        while let Some(slice) = merge.next().await? {
            for rows in slice {
                let last = int_values(&rows, self.sort.order)[rows.num_rows() - 1];
                self.check_last_taken(&rows)?;
                let rows = self.untaken(rows);
                if rows.num_rows() > 0 {
                    let batch = PreparedBatch {
                        source_rows: rows.num_rows(),
                        rows,
                        watermark: last,
                        newest: Newest::at(last),
                        ends_key: false,
                    };
                    self.send(batch, sender).await?;
                }
            }
        }
        Ok(())
    }

    fn untaken(&mut self, rows: RecordBatch) -> RecordBatch {
        let skipped = rows.num_rows().min(self.taken.rows as usize);
        self.taken.rows -= skipped as u64;
        rows.slice(skipped, rows.num_rows() - skipped)
    }

    /// The options for reading may change between runs, and a count of rows holds only if the rows stay the same.
    fn check_last_taken(&self, sorted: &RecordBatch) -> Result<()> {
        let last = (self.taken.rows as usize).checked_sub(1);
        match last.and_then(|last| int_values(sorted, self.sort.order).get(last)) {
            Some(time) if *time != self.taken.newest => plan_err!(
                "{} is whole, and its options for reading now give other rows than the job has had: leave them as \
                 they were for that input",
                self.preparer.label()
            ),
            _ => Ok(()),
        }
    }

    fn prepare(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = match &self.filters {
            None => self.preparer.prepare(batch)?,
            Some(filters) => {
                let Filtered { kept, unfiltered } =
                    filters.apply(batch, &|times| self.preparer.order_ticks(times))?;
                match self.dropped_rows_move_watermark {
                    true => self.preparer.prepare_filtered(&kept, Some(&unfiltered))?,
                    false => self.preparer.prepare(&kept)?,
                }
            }
        };
        self.rows.add(rows.num_rows());
        self.strays.add(&self.preparer.take_strays());
        Ok(rows)
    }

    async fn take(
        &mut self,
        mut rows: RecordBatch,
        source_rows: usize,
        sender: &Sender<PreparedBatch>,
    ) -> Result<()> {
        if let Some(sorter) = &mut self.sorter {
            let disk = &self.context.runtime_env().disk_manager;
            for rows in slices(rows, MOST_ROWS, self.batch_bytes) {
                sorter
                    .push(rows)
                    .await
                    .map_err(|error| naming_spill_folder(disk, error))?;
            }
            return Ok(());
        }

        if matches!(self.mode.method, OrderMethod::Reorder(_)) && rows.num_rows() > 0 {
            rows = self.sort.sort(vec![rows])?.remove(0);
        }
        let batch = PreparedBatch {
            rows,
            watermark: self.preparer.watermark(),
            newest: self.preparer.newest(),
            ends_key: false,
            source_rows,
        };
        self.send(batch, sender).await
    }

    /// Sends sorted rows in slices of a batch's bytes.
    async fn send(&mut self, batch: PreparedBatch, sender: &Sender<PreparedBatch>) -> Result<()> {
        let PreparedBatch {
            rows,
            watermark,
            newest,
            source_rows,
            ends_key,
        } = batch;
        let most_bytes = if self.keeps_batches_whole {
            usize::MAX
        } else {
            self.batch_bytes
        };
        let least_bytes = self.bytes_ahead() / if self.mode.live { 4 } else { 32 };
        let mut rest = slices(rows.clone(), usize::MAX, most_bytes);
        let mut slice = Some(rest.next().unwrap_or(rows));
        while let Some(rows) = slice {
            slice = rest.next();
            let next_order = slice
                .as_ref()
                .map_or(i64::MAX, |next| int_values(next, self.sort.order)[0]);
            let rows = self.hashed_keys.add_to(rows)?;
            let bytes = footprint(rows.columns()).max(least_bytes);
            sender
                .send(
                    PreparedBatch {
                        rows,
                        watermark: watermark.min(next_order),
                        newest,
                        source_rows,
                        ends_key,
                    },
                    bytes,
                )
                .await?;
        }
        Ok(())
    }
}
