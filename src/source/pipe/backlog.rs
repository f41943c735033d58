//! The batches of a pipe that one of its scans has not taken yet. Past a share of the memory limit
//! they wait on disk.
//!
//! A pipe can be read only once, but a query may scan it twice, as in a self-join. Each scan has a backlog, so that a
//! scan which is behind neither blocks the other nor loses a row.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::spill_file::{SpillFile, SpillWriter};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use crate::columnar::{footprint, naming_spill_folder};
use crate::engine::limit_of;
use crate::exec::off_runtime;

/// A backlog keeps at most one part in this many of the pool.
const POOL_PARTS: usize = 8;

struct Overflow {
    file: Arc<dyn SpillFile>,
    writer: StreamWriter<Box<dyn SpillWriter>>,
}

pub(crate) struct Backlog {
    runtime: Arc<RuntimeEnv>,
    schema: SchemaRef,
    reservation: MemoryReservation,
    in_memory: VecDeque<(RecordBatch, usize)>,
    /// The batches after those in memory.
    overflow: Option<Overflow>,
}

impl Backlog {
    pub fn new(runtime: Arc<RuntimeEnv>, schema: SchemaRef) -> Self {
        let consumer = MemoryConsumer::new("backlog of a pipe").with_can_spill(true);
        let reservation = consumer.register(&runtime.memory_pool);
        Self {
            runtime,
            schema,
            reservation,
            in_memory: VecDeque::new(),
            overflow: None,
        }
    }

    /// Says whether there is room in memory. If not, the batch is to be spilled.
    pub fn keep(&mut self, batch: &RecordBatch) -> bool {
        let bytes = footprint(batch.columns());
        let is_within_share = limit_of(self.runtime.memory_pool.as_ref())
            .is_none_or(|limit| self.reservation.size() + bytes <= limit / POOL_PARTS);
        let fits =
            self.overflow.is_none() && is_within_share && self.reservation.try_grow(bytes).is_ok();
        self.in_memory.extend(fits.then(|| (batch.clone(), bytes)));
        fits
    }

    pub fn spill(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write(batch)
            .map_err(|error| naming_spill_folder(&self.runtime.disk_manager, error))
    }

    /// The oldest batch, or all those on disk.
    pub fn pop(&mut self) -> Option<BoxStream<'static, Result<RecordBatch>>> {
        if let Some((batch, bytes)) = self.in_memory.pop_front() {
            self.reservation.shrink(bytes);
            return Some(stream::iter([Ok(batch)]).boxed());
        }

        let Overflow { file, writer } = self.overflow.take()?;
        let (runtime, schema) = (Arc::clone(&self.runtime), Arc::clone(&self.schema));
        let read_back = off_runtime(move || {
            let finished = writer
                .into_inner()
                .map_err(Into::into)
                .and_then(|mut writer| writer.finish());
            finished.map_err(|error| naming_spill_folder(&runtime.disk_manager, error))?;
            let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
            SpillManager::new(runtime, metrics, schema).read_spill_as_stream_unbuffered(file, None)
        });
        Some(stream::once(read_back).try_flatten().boxed())
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let overflow = match &mut self.overflow {
            Some(overflow) => overflow,
            none => {
                let file = self
                    .runtime
                    .disk_manager
                    .create_tmp_file("keeping the backlog of a pipe")?;
                none.insert(Overflow {
                    writer: StreamWriter::try_new(file.open_writer()?, &self.schema)?,
                    file,
                })
            }
        };
        Ok(overflow.writer.write(batch)?)
    }
}
