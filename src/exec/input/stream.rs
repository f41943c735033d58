//! One ordered source of rows, read and prepared in a task of its own, a little ahead of the join.

use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::Count;
use futures::{FutureExt, StreamExt, ready};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::dropped_rows::{Filtered, FilteredSource};
use super::mode::InputMode;
use super::sort::Sorter;
use crate::columnar::{SortColumns, footprint, int_values, naming_spill_folder, slices};
use crate::engine::{HashedKeys, OrderMethod, Preparer};
use crate::exec::off_runtime::result_of;

/// How far an input reads ahead. Files decode in bursts, a page at a time, and this evens them out.
const READ_AHEAD_BYTES: usize = 4 << 20;
/// A larger batch is taken in parts, so that the state is tidied often enough.
const MOST_ROWS: usize = 1 << 16;

pub(super) struct PreparedBatch {
    /// In order. Without rows, the batch only moves the watermark.
    pub rows: RecordBatch,
    /// No later batch has a row with an order below this.
    pub watermark: i64,
    /// The greatest order so far.
    pub newest: i64,
    _room: Option<OwnedSemaphorePermit>,
}

pub(crate) struct InputStream {
    batches: mpsc::UnboundedReceiver<PreparedBatch>,
    task: SpawnedTask<Result<()>>,
}

impl InputStream {
    pub fn spawn(task: InputTask) -> Self {
        let (batches, receiver) = mpsc::unbounded_channel();
        let sender = Sender {
            batches,
            room: Arc::new(Semaphore::new(READ_AHEAD_BYTES)),
            least_room: READ_AHEAD_BYTES / if task.mode.live { 4 } else { 32 },
        };
        Self { batches: receiver, task: SpawnedTask::spawn(task.run(sender)) }
    }

    /// Not to be called again once it has given `None` or an error.
    pub(super) fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<Option<PreparedBatch>>> {
        if let Some(batch) = ready!(self.batches.poll_recv(cx)) {
            return Poll::Ready(Ok(Some(batch)));
        }
        // The channel also closes when the task fails, which must not pass for the end of the input.
        Poll::Ready(result_of(ready!(self.task.poll_unpin(cx))).map(|()| None))
    }
}

pub(crate) struct InputTask {
    pub plan: Arc<dyn ExecutionPlan>,
    /// They are read one after another.
    pub partitions: Vec<usize>,
    pub context: Arc<TaskContext>,
    pub mode: InputMode,
    /// The filters above `plan`, where the rows that they drop move the watermark.
    pub filters: Option<FilteredSource>,
    pub preparer: Preparer,
    /// For an input that is not in order.
    pub sorter: Option<Sorter>,
    pub hashed_keys: Arc<HashedKeys>,
    pub sort: SortColumns,
    pub batch_bytes: usize,
    pub rows: Count,
}

impl InputTask {
    async fn run(mut self, sender: Sender) -> Result<()> {
        for partition in std::mem::take(&mut self.partitions) {
            let mut batches = self.plan.execute(partition, Arc::clone(&self.context))?;
            while let Some(batch) = batches.next().await {
                let batch = batch?;
                for start in (0..batch.num_rows()).step_by(MOST_ROWS) {
                    let rows = self.prepare(&batch.slice(start, MOST_ROWS.min(batch.num_rows() - start)))?;
                    self.take(rows, &sender).await?;
                }
                tokio::task::coop::consume_budget().await;
            }
        }

        let Some(mut sorter) = self.sorter.take() else { return Ok(()) };
        let disk = &self.context.runtime_env().disk_manager;
        let mut merge = sorter.finish().await.map_err(|error| naming_spill_folder(disk, error))?;
        while let Some(slice) = merge.next().await? {
            for rows in slice {
                let last = int_values(&rows, self.sort.order)[rows.num_rows() - 1];
                self.send(rows, last, last, &sender).await?;
            }
        }
        Ok(())
    }

    fn prepare(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = match &self.filters {
            None => self.preparer.prepare(batch)?,
            Some(filters) => {
                let Filtered { kept, earlier } =
                    filters.apply(batch, &|times| self.preparer.order_ticks(times))?;
                self.preparer.prepare_filtered(&kept, &earlier)?
            }
        };
        self.rows.add(rows.num_rows());
        Ok(rows)
    }

    async fn take(&mut self, mut rows: RecordBatch, sender: &Sender) -> Result<()> {
        if let Some(sorter) = &mut self.sorter {
            let disk = &self.context.runtime_env().disk_manager;
            for rows in slices(rows, MOST_ROWS, self.batch_bytes) {
                sorter.push(rows).await.map_err(|error| naming_spill_folder(disk, error))?;
            }
            return Ok(());
        }

        if matches!(self.mode.method, OrderMethod::Reorder(_)) && rows.num_rows() > 0 {
            rows = self.sort.sort(vec![rows])?.remove(0);
        }
        self.send(rows, self.preparer.watermark(), self.preparer.newest(), sender).await
    }

    /// Sends sorted rows in slices of a batch's bytes.
    async fn send(&mut self, rows: RecordBatch, watermark: i64, newest: i64, sender: &Sender) -> Result<()> {
        let mut rest = slices(rows.clone(), usize::MAX, self.batch_bytes);
        let mut slice = Some(rest.next().unwrap_or(rows));
        while let Some(rows) = slice {
            slice = rest.next();
            let next_order = slice.as_ref().map_or(i64::MAX, |next| int_values(next, self.sort.order)[0]);
            sender.send(self.hashed_keys.add_to(rows)?, watermark.min(next_order), newest).await?;
        }
        Ok(())
    }
}

struct Sender {
    batches: mpsc::UnboundedSender<PreparedBatch>,
    room: Arc<Semaphore>,
    /// What the smallest batch counts for.
    least_room: usize,
}

impl Sender {
    /// Waits while the join has not taken the earlier batches. That is all the backpressure there is.
    async fn send(&self, rows: RecordBatch, watermark: i64, newest: i64) -> Result<()> {
        let bytes = footprint(rows.columns()).clamp(self.least_room, READ_AHEAD_BYTES / 2);
        let room = Arc::clone(&self.room).acquire_many_owned(bytes as u32).await.ok();
        let sent = self.batches.send(PreparedBatch { rows, watermark, newest, _room: room });
        sent.map_err(|_| exec_datafusion_err!("the join has stopped"))
    }
}
