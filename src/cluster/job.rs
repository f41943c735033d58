//! One query on the cluster: submitted again if an executor is lost, and released once it is read.
//!
//! To the client's session it is a table with one partition. Executing that submits the logical plan and streams the
//! result back. Releasing it deletes the result's files from the executors.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use ballista_core::config::BALLISTA_CLIENT_PULL;
use ballista_core::execution_plans::DistributedQueryExec;
use ballista_core::extension::SessionConfigExt;
use datafusion::common::{DataFusionError, Result, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion_proto::protobuf::LogicalPlanNode;
use futures::TryStreamExt;

use super::counts::ClusterCounts;
use super::logical_codec::LogicalCodec;
use super::redone_work::EXECUTOR_LOST;
use super::scheduler::Scheduler;

const MOST_ATTEMPTS: usize = 3;

pub(super) type Query = DistributedQueryExec<LogicalPlanNode>;

#[derive(Debug, Clone)]
pub(super) struct Job {
    plan: LogicalPlan,
    scheduler: Scheduler,
}

impl Job {
    pub fn exec(plan: LogicalPlan, scheduler: Scheduler) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = Arc::clone(plan.schema().inner());
        let job = Arc::new(Self { plan, scheduler });
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![job],
            None,
            [],
            false,
            None,
        )?))
    }

    fn submit(&self, context: &TaskContext) -> Result<(Attempt, SendableRecordBatchStream)> {
        // A client that polls could see a job as done just before the scheduler fails it for redone work.
        let mut config = context.session_config().clone();
        config.options_mut().set(BALLISTA_CLIENT_PULL, "false")?;

        let query = Query::with_extension(
            self.scheduler.http_url(),
            config.ballista_config(),
            self.plan.clone(),
            Arc::new(LogicalCodec::default()),
            context.session_id(),
        );
        let batches = query.execute(
            0,
            Arc::new(TaskContext::default().with_session_config(config)),
        )?;
        Ok((
            Attempt {
                unreleased: Some(query),
                scheduler: self.scheduler.clone(),
            },
            batches,
        ))
    }
}

impl PartitionStream for Job {
    fn schema(&self) -> &SchemaRef {
        self.plan.schema().inner()
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let job = self.clone();
        let batches = async_try_stream(move |mut emitter| async move {
            let mut attempts = 0;
            loop {
                attempts += 1;
                let ((attempt, mut batches), mut has_rows) = (job.submit(&context)?, false);
                let ended = loop {
                    match batches.try_next().await {
                        Ok(Some(batch)) => emitter.emit(batch).await,
                        ended => break ended.map(drop),
                    }
                    has_rows = true;
                };
                if let (Ok(()), Some(counts)) = (
                    &ended,
                    context.session_config().get_extension::<ClusterCounts>(),
                ) {
                    attempt.count(&counts).await;
                }
                attempt.release().await;

                match ended {
                    Err(error)
                        if lost_an_executor(&error) && (has_rows || attempts == MOST_ATTEMPTS) =>
                    {
                        return exec_err!(
                            "an executor was lost before the whole result was read: run the query again ({})",
                            error.find_root().message()
                        );
                    }
                    Err(error) if lost_an_executor(&error) => {}
                    ended => return ended,
                }
            }
        });
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(self.schema()),
            batches,
        ))
    }
}

/// Ballista passes on only the text of these errors: redone work, a refused connection and a broken one.
fn lost_an_executor(error: &DataFusionError) -> bool {
    let text = error.to_string();
    [
        EXECUTOR_LOST,
        "GrpcConnectionError",
        "Grpc connection error",
        "h2 protocol error",
    ]
    .iter()
    .any(|sign| text.contains(sign))
}

struct Attempt {
    unreleased: Option<Query>,
    scheduler: Scheduler,
}

impl Attempt {
    /// The result stands even if its counts cannot be had.
    async fn count(&self, counts: &ClusterCounts) {
        if let Some(job) = self.unreleased.as_ref().and_then(Query::job_id) {
            _ = self
                .scheduler
                .metrics_of(job)
                .await
                .and_then(|stages| counts.add(stages));
        }
    }

    /// If this is cancelled, or fails as its runtime shuts down, the drop tries again.
    async fn release(mut self) {
        if let Some(job) = self.unreleased.as_ref().and_then(Query::job_id)
            && self.scheduler.release(job).await
        {
            self.unreleased = None;
        }
    }
}

impl Drop for Attempt {
    /// The reader has stopped early. The process may be about to end, so this waits for the scheduler.
    fn drop(&mut self) {
        let Some(job) = self.unreleased.take().and_then(|query| query.job_id()) else {
            return;
        };
        let scheduler = self.scheduler.clone();
        let release = move || {
            let own = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            own.map(|runtime| runtime.block_on(scheduler.release(job)))
        };
        _ = std::thread::spawn(release).join();
    }
}
