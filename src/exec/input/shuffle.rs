//! Deals the rows of an input out to the partitions of a join, in bounded memory.
//!
//! ```text
//! input partition ─ reader ─╮   ╭─ queue ─ collect ─▶ sorter of partition 0
//! input partition ─ reader ─┼───┤
//! input partition ─ reader ─╯   ╰─ queue ─ collect ─▶ sorter of partition 1
//! ```
//!
//! It does the work of the `RepartitionExec` that the optimizer puts under a partitioned join. That one collects
//! a batch of rows for each partition, however wide they are, and counts none of them. Its queues grow until they
//! fill the pool, and once they spill, a partition can wait for one file while its batch lies in another.
//!
//! Here a full queue makes the readers wait. So every output must be read from the start, which holds because
//! each goes to a sorter, and a join starts the sorters of all its partitions together.

use std::future::poll_fn;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion::common::hash_utils::create_hashes;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{TaskContext, async_try_stream};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::repartition::{REPARTITION_RANDOM_STATE, RepartitionExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};

use crate::columnar::{Waste, compacted_batch, concat, footprint, slices};
use crate::engine::{Resources, limit_of};
use crate::exec::byte_channel::{Receiver, Sender, byte_channel};
use crate::exec::off_runtime::result_of;
use crate::exec::row_order::{Files, bytes_to_scan, pin};

type Plan = Arc<dyn ExecutionPlan>;
pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Pieces are collected until they have so many rows, or half the bytes of a batch.
const COLLECTED_ROWS: usize = 8192;

/// The partitioning by which DataFusion would deal the rows out.
struct Hashing {
    keys: Vec<Arc<dyn PhysicalExpr>>,
    partitions: u64,
}

struct Shuffle {
    source: Plan,
    /// Without it, the source is partitioned already.
    hashing: Option<Hashing>,
    queues: Vec<Sender<RecordBatch>>,
    context: Arc<TaskContext>,
    resources: Resources,
}

/// The rows of `input` as one stream for each of the join's partitions, in no order. If those are fewer than the
/// input's, each gets every so many. Nothing starts until a stream is polled.
pub(crate) fn shuffled(
    input: &Plan,
    context: &Arc<TaskContext>,
    resources: &Resources,
) -> Result<Vec<Batches>> {
    let (mut source, mut hashing) = (Arc::clone(input), None);
    if let Some(repartition) = input.downcast_ref::<RepartitionExec>()
        && let Partitioning::Hash(keys, partitions) = repartition.partitioning()
    {
        source = pin(Arc::clone(repartition.input()), Files::AsGrouped)?;
        hashing = Some(Hashing {
            keys: keys.clone(),
            partitions: *partitions as u64,
        });
    }
    let batch_bytes = resources.thresholds.batch_bytes;
    let (queues, receivers): (Vec<_>, Vec<_>) = (0..resources.partitions)
        .map(|_| byte_channel(2 * batch_bytes))
        .unzip();
    let shuffle = Arc::new(Shuffle {
        source,
        hashing,
        queues,
        context: Arc::clone(context),
        resources: resources.clone(),
    });

    let reading = async { result_of(SpawnedTask::spawn(shuffle.read_all()).await) };
    let reading = reading.map_err(Arc::new).boxed().shared();
    let output = |queue| {
        // A queue also closes when a reader fails, which must not pass for the end of the rows.
        let failure = stream::once(reading.clone()).filter_map(async |ended| ended.err());
        let failure = failure.map(|error| Err(DataFusionError::Shared(error)));
        stream::select(failure, collected(queue, batch_bytes)).boxed()
    };
    Ok(receivers.into_iter().map(output).collect())
}

impl Shuffle {
    async fn read_all(self: Arc<Self>) -> Result<()> {
        let partitions = self.source.output_partitioning().partition_count();
        let pool = self.resources.runtime.memory_pool.as_ref();
        let (mut readers, mut _scans) = (partitions, None);
        // Files can be read in turn. The partitions of any other source may wait for each other.
        if let Some(room) = limit_of(pool).map(|limit| limit / 8)
            && let Some(bytes) = bytes_to_scan(&self.source).await
        {
            readers = readers.min(room / bytes);
            _scans = Some(
                self.resources
                    .counted("scans", room.min(partitions * bytes)),
            );
        }
        stream::iter(0..partitions)
            .map(|partition| SpawnedTask::spawn(Arc::clone(&self).read(partition)).map(result_of))
            .buffer_unordered(readers.max(1))
            .try_collect()
            .await
    }

    async fn read(self: Arc<Self>, partition: usize) -> Result<()> {
        let mut batches = self.source.execute(partition, Arc::clone(&self.context))?;
        let slice_bytes = self.resources.thresholds.batch_bytes;
        while let Some(batch) = batches.try_next().await? {
            for rows in slices(batch, u32::MAX as usize, slice_bytes) {
                for (queue, piece) in self.pieces(rows, partition)? {
                    let bytes = footprint(piece.columns());
                    // A partition that has stopped wants no more rows, but the others may.
                    _ = self.queues[queue].send(piece, bytes).await;
                }
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    /// The rows for each queue that gets any.
    fn pieces(&self, rows: RecordBatch, partition: usize) -> Result<Vec<(usize, RecordBatch)>> {
        let queues = self.queues.len();
        let Some(Hashing { keys, partitions }) = &self.hashing else {
            return Ok(vec![(partition % queues, rows)]);
        };
        let keys = keys
            .iter()
            .map(|key| key.evaluate(&rows)?.into_array(rows.num_rows()));
        let mut hashes = vec![0; rows.num_rows()];
        create_hashes(
            &keys.collect::<Result<Vec<_>>>()?,
            REPARTITION_RANDOM_STATE.random_state(),
            &mut hashes,
        )?;
        let mut chosen = vec![Vec::new(); queues];
        for (row, hash) in (0..).zip(hashes) {
            chosen[(hash % partitions) as usize % queues].push(row);
        }

        // A piece is a copy, since the few rows of a quiet partition would keep many whole batches alive.
        let piece = |(queue, chosen): (usize, Vec<u32>)| {
            let piece = take_record_batch(&rows, &UInt32Array::from(chosen))?;
            Ok((queue, compacted_batch(&piece, Waste::Little)?))
        };
        let chosen = chosen.into_iter().enumerate();
        chosen
            .filter(|(_, rows)| !rows.is_empty())
            .map(piece)
            .collect()
    }
}

/// The pieces of a queue, put together to batches.
fn collected(mut queue: Receiver<RecordBatch>, batch_bytes: usize) -> Batches {
    async_try_stream(move |mut emitter| async move {
        let (mut pieces, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while let Some(piece) = poll_fn(|cx| queue.poll_next(cx)).await {
            (rows, bytes) = (rows + piece.num_rows(), bytes + footprint(piece.columns()));
            pieces.push(piece);
            if rows >= COLLECTED_ROWS || bytes >= batch_bytes / 2 {
                let batch = concat(&std::mem::take(&mut pieces))?;
                (rows, bytes) = (0, 0);
                emitter.emit(batch).await;
            }
        }
        if !pieces.is_empty() {
            emitter.emit(concat(&pieces)?).await;
        }
        Ok(())
    })
    .boxed()
}
