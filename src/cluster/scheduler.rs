//! A scheduler as its clients and executors see it.
//!
//! It holds the address, and makes the few calls that Ballista's client has no method for: checking that the scheduler
//! answers, reading a job's metrics, and releasing a job.

use std::fmt;
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, GetJobMetricsParams, GetJobStatusParams, JobStageMetrics,
};
use datafusion::common::{Result, exec_err, plan_datafusion_err};
use tokio::time::{Instant, sleep, timeout, timeout_at};

const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub(super) struct Scheduler {
    pub host: String,
    pub port: u16,
}

impl Scheduler {
    /// From `df://HOST:PORT`.
    pub fn at(url: &str) -> Result<Self> {
        let parsed = url::Url::parse(url)
            .ok()
            .filter(|url| url.scheme() == "df" && url.username().is_empty());
        let scheduler = parsed.and_then(|url| {
            Some(Self {
                host: url.host_str()?.to_owned(),
                port: url.port()?,
            })
        });
        scheduler.ok_or_else(|| plan_datafusion_err!("a scheduler's address reads df://HOST:PORT"))
    }

    pub fn http_url(&self) -> String {
        format!("http://{}:{}", self.host, self.port)
    }

    /// Waits a little for a scheduler that is just starting. An open port alone proves nothing.
    pub async fn reach(&self) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Ok(Ok(_)) = timeout_at(deadline, self.status_of("none")).await {
                return Ok(());
            }
            sleep(RETRY_PAUSE).await;
        }
        exec_err!(
            "cannot reach the scheduler at {self}: no answer in {PATIENCE:?}; start one with `timejoin scheduler`"
        )
    }

    /// Stops the job if it still runs, and deletes its files. Says whether the scheduler has heard.
    /// What stays behind expires in the end.
    pub async fn release(&self, job: JobId) -> bool {
        let release = async {
            let job_id = job.into_inner();
            let mut client = SchedulerGrpcClient::connect(self.http_url()).await?;
            if let Some(Status::Queued(_) | Status::Running(_)) = self.status_of(&job_id).await? {
                client.cancel_job(CancelJobParams { job_id }).await?;
            } else {
                client
                    .clean_job_data(CleanJobDataParams {
                        job_id,
                        ..Default::default()
                    })
                    .await?;
            }
            Ok::<_, BallistaError>(())
        };
        matches!(timeout(PATIENCE, release).await, Ok(Ok(())))
    }

    pub async fn metrics_of(&self, job: JobId) -> Result<Vec<JobStageMetrics>, BallistaError> {
        let mut client = SchedulerGrpcClient::connect(self.http_url())
            .await?
            .max_decoding_message_size(usize::MAX);
        let answer = timeout(
            PATIENCE,
            client.get_job_metrics(GetJobMetricsParams {
                job_id: job.into_inner(),
            }),
        )
        .await;
        Ok(answer
            .map_err(|_| BallistaError::General(format!("no answer in {PATIENCE:?}")))??
            .into_inner()
            .stages)
    }

    async fn status_of(&self, job: &str) -> Result<Option<Status>, BallistaError> {
        let mut client = SchedulerGrpcClient::connect(self.http_url()).await?;
        let answer = client
            .get_job_status(GetJobStatusParams {
                job_id: job.to_owned(),
            })
            .await?;
        Ok(answer.into_inner().status.and_then(|job| job.status))
    }
}

impl fmt::Display for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "df://{}:{}", self.host, self.port)
    }
}
