//! Ballista's scheduler and executor, with time joins in place.
//!
//! Each is Ballista's own server, started with our codecs and our session. The command's `scheduler` and `executor`
//! call these. A program with servers of its own uses the public parts of `session` instead.

use std::sync::Arc;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;
use datafusion::common::{Result, exec_datafusion_err};

use super::logical_codec::LogicalCodec;
use super::physical_codec::PhysicalCodec;
use super::redone_work::exactly_once;
use super::scheduler::Scheduler;
use super::session::{runtime, session_config, session_state};

/// Ballista would wait three minutes before it gives a dead executor's tasks to another.
const EXECUTOR_TIMEOUT_SECONDS: u64 = 15;
/// A client releases its result once it has read it. This is for one that was killed.
const RESULT_LIFETIME_SECONDS: u64 = 7 * 24 * 3600;

pub(crate) struct Listen {
    pub host: String,
    pub port: u16,
    /// The name under which the others reach it, if not `host`.
    pub external_host: Option<String>,
}

pub(crate) async fn scheduler(
    Listen {
        host,
        port,
        external_host,
    }: Listen,
) -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| {
        exec_datafusion_err!("the scheduler on {host}:{port} has failed: {error}")
    };
    let socket = tokio::net::lookup_host((host.as_str(), port))
        .await
        .map_err(|error| failed(&error))?
        .next();
    let config = SchedulerConfig {
        external_host: external_host.unwrap_or_else(|| host.clone()),
        bind_host: host.clone(),
        bind_port: port,
        // Executors ask for work, and so need only one port each.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        executor_timeout_seconds: EXECUTOR_TIMEOUT_SECONDS,
        expire_dead_executor_interval_seconds: 2,
        no_executors_grace_period_seconds: EXECUTOR_TIMEOUT_SECONDS,
        finished_job_data_clean_up_interval_seconds: RESULT_LIFETIME_SECONDS,
        override_logical_codec: Some(Arc::new(LogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PhysicalCodec::default())),
        override_config_producer: Some(Arc::new(session_config)),
        override_session_builder: Some(Arc::new(session_state)),
        ..Default::default()
    };
    let cluster = BallistaCluster::new_from_config(&config)
        .await
        .map_err(|error| failed(&error))?;
    let socket = socket.ok_or_else(|| failed(&"the host has no address"))?;
    start_server(exactly_once(cluster), socket, Arc::new(config))
        .await
        .map_err(|error| failed(&error))
}

pub(crate) async fn executor(
    listen: Listen,
    scheduler: &str,
    threads: usize,
    memory: Option<usize>,
    work_dir: Option<String>,
) -> Result<()> {
    let (
        Listen {
            host,
            port,
            external_host,
        },
        scheduler,
    ) = (listen, Scheduler::at(scheduler)?);
    // Ballista's own wait for the scheduler never ends.
    scheduler.reach().await?;

    let (work_dir, _deleted_at_the_end) = match work_dir {
        Some(given) => (given, None),
        None => {
            let folder = tempfile::TempDir::with_prefix("timejoin-")?;
            (folder.path().display().to_string(), Some(folder))
        }
    };
    std::fs::create_dir_all(&work_dir).map_err(|error| {
        exec_datafusion_err!("cannot work in {work_dir}: {error}; choose another `work_dir`")
    })?;
    let spill_folder = work_dir.clone();
    let config = ExecutorProcessConfig {
        external_host: external_host
            .or_else(|| Some(host.clone()).filter(|host| host != "0.0.0.0")),
        bind_host: host.clone(),
        port,
        scheduler_host: scheduler.host.clone(),
        scheduler_port: scheduler.port,
        task_scheduling_policy: TaskSchedulingPolicy::PullStaged,
        executor_heartbeat_interval_seconds: EXECUTOR_TIMEOUT_SECONDS / 5,
        vcores: threads,
        memory_pool_size: memory.map(|bytes| bytes as u64),
        work_dir: Some(work_dir),
        override_logical_codec: Some(Arc::new(LogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PhysicalCodec::default())),
        override_config_producer: Some(Arc::new(session_config)),
        // Ballista's own registry lacks the functions of lists and maps.
        override_function_registry: Some(Arc::new((&session_state(session_config())?).into())),
        override_runtime_producer: Some(Arc::new(move |_| {
            runtime().with_temp_file_path(&spill_folder).build_arc()
        })),
        ..Default::default()
    };
    let ended = start_executor_process(Arc::new(config)).await;
    ended.map_err(|error| {
        exec_datafusion_err!(
            "the executor on {host}:{port}, for the scheduler at {scheduler}, has failed: {error}"
        )
    })
}
