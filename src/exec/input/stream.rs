//! One ordered source of rows, read in a task of its own, a little ahead of the join.

use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::physical_plan::{ExecutionPlan, SpillManager};
use futures::{FutureExt, StreamExt, ready};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::mode::{InputMode, OrderMethod};
use super::sort::Sorter;
use crate::columnar::{footprint, int_values, naming_spill_folder, slices};
use crate::engine::prepare::Preparer;
use crate::exec::stream::Run;
use crate::spec::Side;

/// How far a lane reads ahead. Files decode in bursts, a page at a time, and this evens them out.
const READ_AHEAD_BYTES: usize = 4 << 20;
/// A larger batch is taken in parts, so that the state is tidied often enough.
const MOST_ROWS: usize = 1 << 16;

pub(crate) struct PreparedBatch {
    /// In order. Without rows, the piece only moves the watermark.
    pub rows: RecordBatch,
    /// No later piece has a row with an order below this.
    pub floor: i64,
    /// The greatest order so far.
    pub newest: i64,
    _room: Option<OwnedSemaphorePermit>,
}

pub(crate) struct InputStream {
    pieces: mpsc::UnboundedReceiver<PreparedBatch>,
    task: SpawnedTask<Result<()>>,
}

impl InputStream {
    /// Starts reading `partitions` of `plan`, one after another.
    pub fn spawn(
        run: Arc<Run>,
        side: Side,
        reading: InputMode,
        plan: Arc<dyn ExecutionPlan>,
        partitions: Vec<usize>,
    ) -> Self {
        let (sender, pieces) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
        let reader = Reader { run, side, reading, sender, room };
        Self { pieces, task: SpawnedTask::spawn(reader.read(plan, partitions)) }
    }

    /// Not to be called again once it has given `None` or an error.
    pub fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<Option<PreparedBatch>>> {
        if let Some(piece) = ready!(self.pieces.poll_recv(cx)) {
            return Poll::Ready(Ok(Some(piece)));
        }
        // The channel also closes when the task fails, which must not pass for the end of the input.
        let ended =
            ready!(self.task.poll_unpin(cx)).map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)));
        Poll::Ready(ended.flatten().map(|()| None))
    }
}

struct Reader {
    run: Arc<Run>,
    side: Side,
    reading: InputMode,
    sender: mpsc::UnboundedSender<PreparedBatch>,
    room: Arc<Semaphore>,
}

impl Reader {
    async fn read(self, plan: Arc<dyn ExecutionPlan>, partitions: Vec<usize>) -> Result<()> {
        let (run, method) = (&self.run, self.reading.method);
        let sort = run.layouts[self.side as usize].sort;
        let (mut intake, plan) = Preparer::new(Arc::clone(run), self.side, self.reading, plan)?;
        let mut sorter = (method == OrderMethod::Sort).then(|| self.sorter());
        let on_disk = |error| naming_spill_folder(&run.context.runtime_env().disk_manager, error);
        for partition in partitions {
            let mut batches = plan.execute(partition, Arc::clone(&run.context))?;
            while let Some(batch) = batches.next().await {
                let batch = batch?;
                for start in (0..batch.num_rows()).step_by(MOST_ROWS) {
                    let mut rows =
                        intake.take(&batch.slice(start, MOST_ROWS.min(batch.num_rows() - start)))?;
                    if let Some(sorter) = &mut sorter {
                        for rows in slices(rows, MOST_ROWS, run.thresholds.batch_bytes) {
                            sorter.push(rows).await.map_err(on_disk)?;
                        }
                        continue;
                    }
                    if matches!(method, OrderMethod::Reorder(_)) && rows.num_rows() > 0 {
                        rows = sort.sort(vec![rows])?.remove(0);
                    }
                    self.send(rows, intake.floor(), intake.newest()).await?;
                }
                tokio::task::coop::consume_budget().await;
            }
        }
        if let Some(sorter) = &mut sorter {
            let mut merge = sorter.finish().await.map_err(on_disk)?;
            while let Some(slice) = merge.next().await? {
                for rows in slice {
                    let floor = int_values(&rows, sort.order)[rows.num_rows() - 1];
                    self.send(rows, floor, floor).await?;
                }
            }
        }
        Ok(())
    }

    fn sorter(&self) -> Sorter {
        let (run, layout) = (&self.run, &self.run.layouts[self.side as usize]);
        let spills = SpillManager::new(
            run.context.runtime_env(),
            run.metrics.spills.clone(),
            Arc::clone(&layout.schema),
        );
        let spills = spills.with_compression_type(run.context.session_config().spill_compression());
        Sorter::new(
            layout.sort,
            spills,
            run.reservation(&format!("sort of {}", self.side)),
            run.pool_share / 4,
            run.thresholds,
        )
    }

    /// Sends sorted rows in pieces of a batch's bytes.
    async fn send(&self, rows: RecordBatch, floor: i64, newest: i64) -> Result<()> {
        let order = self.run.layouts[self.side as usize].sort.order;
        let mut pieces = slices(rows.clone(), usize::MAX, self.run.thresholds.batch_bytes);
        let mut piece = pieces.next().unwrap_or(rows);
        for next in pieces {
            let floor = floor.min(int_values(&next, order)[0]);
            self.send_piece(std::mem::replace(&mut piece, next), floor, newest).await?;
        }
        self.send_piece(piece, floor, newest).await
    }

    /// Waits while the join has not taken the earlier pieces. That is all the backpressure there is.
    async fn send_piece(&self, rows: RecordBatch, floor: i64, newest: i64) -> Result<()> {
        let least = READ_AHEAD_BYTES / if self.reading.live { 4 } else { 32 };
        let bytes = footprint(rows.columns()).clamp(least, READ_AHEAD_BYTES / 2);
        let room = Arc::clone(&self.room).acquire_many_owned(bytes as u32).await.ok();
        let sent = self.sender.send(PreparedBatch { rows, floor, newest, _room: room });
        sent.map_err(|_| exec_datafusion_err!("the join has stopped"))
    }
}
