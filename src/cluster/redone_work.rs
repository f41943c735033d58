//! Fails a job in which Ballista has redone the work of a lost executor.
//!
//! Ballista runs such a stage again, but keeps what its first attempt had delivered, so the next
//! stage, or the client, would read those rows twice. The client submits the job afresh instead.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::failed_task::FailedReason;
use ballista_core::serde::protobuf::{FailedTask, JobStatus, task_status};
use ballista_core::{JobId, JobStatusSubscriber};
use ballista_scheduler::cluster::{BallistaCluster, JobState, JobStateEventStream};
use ballista_scheduler::state::execution_graph::ExecutionGraphBox;
use ballista_scheduler::state::execution_stage::{ExecutionStage, TaskInfo};
use datafusion::prelude::{SessionConfig, SessionContext};

/// How the client knows this failure from others.
pub(super) const EXECUTOR_LOST: &str = "an executor was lost while the job ran";

/// A scheduler's state under which a lost executor cannot make rows appear twice.
pub fn exactly_once(cluster: BallistaCluster) -> BallistaCluster {
    BallistaCluster::new(
        cluster.cluster_state(),
        Arc::new(FirstAttemptsOnly(cluster.job_state())),
    )
}

fn was_redone(stage: &ExecutionStage) -> bool {
    let was_lost = |task: &TaskInfo| {
        matches!(
            task.task_status,
            task_status::Status::Failed(FailedTask {
                failed_reason: Some(FailedReason::ResultLost(_)),
                ..
            })
        )
    };
    match stage {
        ExecutionStage::Successful(stage) => {
            stage.stage_attempt_num > 0 || stage.task_infos.iter().any(was_lost)
        }
        _ => false,
    }
}

struct FirstAttemptsOnly(Arc<dyn JobState>);

#[async_trait]
impl JobState for FirstAttemptsOnly {
    /// A client that subscribes to its job hears of the end from here.
    async fn save_job(&self, job: &JobId, graph: &ExecutionGraphBox) -> Result<()> {
        if !(graph.is_successful() && graph.stages().values().any(was_redone)) {
            return self.0.save_job(job, graph).await;
        }
        let mut failed = graph.cloned();
        failed.fail_job(EXECUTOR_LOST.to_owned());
        self.0.save_job(job, &failed).await
    }

    fn accept_job(&self, job: &JobId, name: &str, queued_at: u64) -> Result<()> {
        self.0.accept_job(job, name, queued_at)
    }

    fn pending_job_number(&self) -> usize {
        self.0.pending_job_number()
    }

    async fn submit_job(
        &self,
        job: JobId,
        graph: &ExecutionGraphBox,
        subscriber: Option<JobStatusSubscriber>,
    ) -> Result<()> {
        self.0.submit_job(job, graph, subscriber).await
    }

    async fn get_jobs(&self) -> Result<HashSet<JobId>> {
        self.0.get_jobs().await
    }

    async fn get_all_jobs(&self) -> Result<HashSet<JobId>> {
        self.0.get_all_jobs().await
    }

    async fn get_job_status(&self, job: &JobId) -> Result<Option<JobStatus>> {
        self.0.get_job_status(job).await
    }

    async fn get_execution_graph(&self, job: &JobId) -> Result<Option<ExecutionGraphBox>> {
        self.0.get_execution_graph(job).await
    }

    async fn fail_unscheduled_job(&self, job: &JobId, reason: String) -> Result<()> {
        self.0.fail_unscheduled_job(job, reason).await
    }

    async fn remove_job(&self, job: &JobId) -> Result<()> {
        self.0.remove_job(job).await
    }

    async fn try_acquire_job(&self, job: &JobId) -> Result<Option<ExecutionGraphBox>> {
        self.0.try_acquire_job(job).await
    }

    async fn job_state_events(&self) -> Result<JobStateEventStream> {
        self.0.job_state_events().await
    }

    async fn create_or_update_session(
        &self,
        session: &str,
        config: &SessionConfig,
    ) -> Result<Arc<SessionContext>> {
        self.0.create_or_update_session(session, config).await
    }

    async fn remove_session(&self, session: &str) -> Result<()> {
        self.0.remove_session(session).await
    }

    fn produce_config(&self) -> SessionConfig {
        self.0.produce_config()
    }
}
