//! Executes a plan until it ends, fails or is interrupted.
//!
//! An interrupt drops a query over files at once. A live join is first given time to pass on the rows that it has
//! already counted, and a join with a checkpoint takes a snapshot and ends by itself.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::StreamExt;

use super::observer::{Level, Observer};
use super::stall::warn_of_stalls;
use super::strays::{keep_warning_of_strays, warn_of_strays};
use crate::columnar::naming_spill_folder;
use crate::exec::{Checkpointing, Interrupt, TimeJoinExec, result_of};

/// How long a stopped live join may take to pass on the rows that it has counted.
const DRAINING: Duration = Duration::from_secs(5);

pub(crate) struct Execution<'a> {
    pub plan: &'a Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
    pub threads: usize,
}

impl Execution<'_> {
    /// `take` gets each batch of the result.
    pub async fn run(
        &self,
        interrupt: &Interrupt,
        observer: &dyn Observer,
        take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let pauses = self
            .context
            .session_config()
            .get_extension::<Checkpointing>()
            .is_some_and(|own| own.every.is_some());
        let joins = TimeJoinExec::all(self.plan);
        let live = Vec::from_iter(joins.iter().copied().filter(|join| join.is_live()));
        let stopped = async {
            let error = interrupt.raised().await;
            let stopping = if pauses { &joins } else { &live };
            stopping.iter().for_each(|join| join.watch.stop.raise());
            if pauses {
                std::future::pending::<()>().await;
            } else if !live.is_empty() {
                tokio::time::sleep(DRAINING).await;
            }
            error
        };
        let warn = |text: &str| observer.tell(Level::Warning, text);
        let ended = tokio::select! {
            biased;
            error = stopped => Err(error),
            never = warn_of_stalls(&live, warn) => match never {},
            never = keep_warning_of_strays(&joins, warn) => match never {},
            ended = self.pass_on(take) => ended,
        };
        warn_of_strays(&joins, warn);
        ended
    }

    /// The query runs apart from `take`, so that the two overlap. It gets a thread, and not a task:
    /// a worker keeps a task that it wakes to itself, so an input would wait until the join paused.
    async fn pass_on(&self, mut take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let mut batches = execute_stream(Arc::clone(self.plan), Arc::clone(&self.context))?;
        let (sender, mut received) = tokio::sync::mpsc::channel(4);
        let query = async move {
            loop {
                tokio::select! {
                    biased;
                    () = sender.closed() => return Ok(()),
                    batch = batches.next() => match batch {
                        Some(batch) => _ = sender.send(batch).await,
                        None => return Ok(()),
                    },
                }
            }
        };
        let query = match self.threads {
            1 => SpawnedTask::spawn(query),
            _ => SpawnedTask::spawn_blocking(|| tokio::runtime::Handle::current().block_on(query)),
        };
        while let Some(batch) = received.recv().await {
            take(batch.map_err(|error| self.explained(error))?)?;
        }
        result_of(query.await)
    }

    /// DataFusion's own sorts and aggregates do not say that it was their spill that found no room.
    fn explained(&self, error: DataFusionError) -> DataFusionError {
        let root = error.find_root();
        let is_unnamed = matches!(
            root,
            DataFusionError::IoError(_) | DataFusionError::ArrowError(..)
        );
        if is_unnamed && !Interrupt::caused(root) {
            return naming_spill_folder(&self.context.runtime_env().disk_manager, error);
        }
        error
    }
}
