//! Sessions under which Ballista keeps a time join exact.
//!
//! The client, the scheduler and the executors must agree on the codecs and on how a plan is cut into tasks. So all
//! three take their configuration from here.

use std::sync::Arc;

use ballista_core::extension::SessionConfigExt;
use datafusion::common::Result;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;

use crate::plan::TimeJoinConfig;
use crate::session::Setup;
use crate::source::StoresOnDemand;

/// The configuration for a cluster's client, scheduler and executors.
pub fn session_config() -> SessionConfig {
    for_cluster(SessionConfig::new())
}

pub(super) fn for_cluster(config: SessionConfig) -> SessionConfig {
    let joins = TimeJoinConfig {
        cluster: true,
        ..TimeJoinConfig::of(config.options())
    };
    config
        .upgrade_for_ballista()
        .with_option_extension(joins)
        // The adaptive planner regroups partitions, and scans that steal work lose row order.
        .set_bool("ballista.planner.adaptive.enabled", false)
        .set_bool(
            "datafusion.execution.enable_file_stream_work_stealing",
            false,
        )
}

pub(super) fn runtime() -> RuntimeEnvBuilder {
    // The disk is the only limit on spilling.
    RuntimeEnvBuilder::new()
        .with_object_store_registry(Arc::new(StoresOnDemand::default()))
        .with_max_temp_directory_size(u64::MAX)
}

/// A scheduler's session, which plans time joins and reads `s3://`.
///
/// # Errors
///
/// If DataFusion or Ballista cannot build a session from this configuration.
pub fn session_state(config: SessionConfig) -> Result<SessionState> {
    let runtime: Arc<RuntimeEnv> = runtime().build_arc()?;
    let state = ballista_core::utils::default_session_builder(for_cluster(config))?;
    let state = SessionStateBuilder::new_from_existing(state)
        .with_runtime_env(runtime)
        .build();
    Setup::new().applied(state)
}
