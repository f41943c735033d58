//! Ballista's scheduler and executor, with time joins in place.

use std::sync::Arc;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;
use datafusion::common::{Result, exec_datafusion_err};

use super::client::address;
use super::session::runtime;
use super::{LogicalCodec, PhysicalCodec, session_config, session_state};

/// Ballista would wait three minutes before it gives a dead executor's tasks to another.
const EXECUTOR_TIMEOUT_SECONDS: u64 = 15;

pub(crate) struct Listen {
    pub host: String,
    pub port: u16,
    /// The name under which the others reach it, if not `host`.
    pub external_host: Option<String>,
}

pub(crate) async fn scheduler(Listen { host, port, external_host }: Listen) -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| {
        exec_datafusion_err!("the scheduler on {host}:{port} has failed: {error}")
    };
    let socket = tokio::net::lookup_host((host.as_str(), port)).await.map_err(|error| failed(&error))?.next();
    let config = SchedulerConfig {
        external_host: external_host.unwrap_or_else(|| host.clone()),
        bind_host: host.clone(),
        bind_port: port,
        // Executors ask for work, and so need only one port each.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        executor_timeout_seconds: EXECUTOR_TIMEOUT_SECONDS,
        expire_dead_executor_interval_seconds: 2,
        override_logical_codec: Some(Arc::new(LogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PhysicalCodec::default())),
        override_config_producer: Some(Arc::new(session_config)),
        override_session_builder: Some(Arc::new(session_state)),
        ..Default::default()
    };
    let cluster = BallistaCluster::new_from_config(&config).await.map_err(|error| failed(&error))?;
    let socket = socket.ok_or_else(|| failed(&"the host has no address"))?;
    start_server(cluster, socket, Arc::new(config)).await.map_err(|error| failed(&error))
}

pub(crate) async fn executor(
    listen: Listen,
    scheduler: &str,
    threads: usize,
    memory: Option<usize>,
    work_dir: Option<String>,
) -> Result<()> {
    let (Listen { host, port, external_host }, (scheduler_host, scheduler_port)) =
        (listen, address(scheduler)?);
    let config = ExecutorProcessConfig {
        external_host: external_host.or_else(|| Some(host.clone()).filter(|host| host != "0.0.0.0")),
        bind_host: host.clone(),
        port,
        scheduler_host,
        scheduler_port,
        scheduler_connect_timeout_seconds: 5,
        task_scheduling_policy: TaskSchedulingPolicy::PullStaged,
        executor_heartbeat_interval_seconds: EXECUTOR_TIMEOUT_SECONDS / 5,
        vcores: threads,
        memory_pool_size: memory.map(|bytes| bytes as u64),
        work_dir,
        override_logical_codec: Some(Arc::new(LogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PhysicalCodec::default())),
        override_config_producer: Some(Arc::new(session_config)),
        override_runtime_producer: Some(Arc::new(|_| runtime().build_arc())),
        ..Default::default()
    };
    let ended = start_executor_process(Arc::new(config)).await;
    ended.map_err(|error| {
        exec_datafusion_err!(
            "the executor on {host}:{port}, for the scheduler at {scheduler}, has failed: {error}"
        )
    })
}
