//! Runs a plan until it ends, fails or is stopped.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::StreamExt;

use super::interrupt::Interrupt;
use super::stall;
use crate::columnar::naming_spill_folder;
use crate::exec::{TimeJoinExec, result_of};

/// How long a stopped live join may take to pass on the rows that it has counted.
const DRAINING: Duration = Duration::from_secs(5);

pub(super) struct Execution<'a> {
    pub plan: &'a Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
    pub threads: usize,
}

impl Execution<'_> {
    pub async fn run(
        &self,
        interrupt: &Interrupt,
        warn: impl Fn(&str),
        take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let live_joins: Vec<_> = TimeJoinExec::all(self.plan)
            .into_iter()
            .filter(|join| join.is_live())
            .collect();
        let resumable =
            TimeJoinExec::find(self.plan).filter(|join| join.watch.lock().resumption.is_some());
        let stopped = async {
            let error = interrupt.signalled().await;
            if let Some(join) = resumable {
                // It saves, and then ends as if its inputs had paused.
                join.watch.stop();
                std::future::pending::<()>().await;
            }
            if !live_joins.is_empty() {
                live_joins.iter().for_each(|join| join.watch.stop());
                tokio::time::sleep(DRAINING).await;
            }
            error
        };
        tokio::select! {
            biased;
            error = stopped => Err(error),
            never = stall::watch(&live_joins, warn) => match never {},
            ended = self.pass_on(take) => ended,
        }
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
