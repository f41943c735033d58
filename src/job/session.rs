//! The DataFusion session that a job runs in.
//!
//! Unlike a user's own session, it has the rules for values and the rewriting of ordinary joins turned on.

use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};

use super::definition::{Job, Query};
use super::late::LateOutput;
use super::summary::JoinSummary;
use crate::exec::CountGaps;
use crate::exec::{NoHints, Replan};
use crate::plan::FilesMayGrow;
use crate::plan::TimeJoinConfig;
use crate::session::Setup;
use crate::sink::register_formats;
use crate::source::StoresOnDemand;

const DEFAULT_BATCH_SIZE: usize = 8192;

pub(crate) async fn new_session(job: &Job, late: Option<LateOutput>) -> Result<SessionContext> {
    let limits = &job.resources;
    let mut joins = TimeJoinConfig {
        rewrite_joins: true,
        exact_values: true,
        timezone: job.timezone.clone(),
        ..Default::default()
    };
    if matches!(job.query, Query::Join(_)) || job.resuming.files_grow() {
        // The summary accounts for every row of both files.
        joins.push_filters = false;
        if limits.cluster.is_none() {
            // Partitions would write their rows in an order that depends on timing.
            joins.partitioning = "single".to_owned();
        }
    }
    let mut config = SessionConfig::new()
        .with_option_extension(joins)
        .with_information_schema(true)
        .with_batch_size(limits.batch_size.unwrap_or(DEFAULT_BATCH_SIZE))
        .with_target_partitions(limits.usable_threads());
    config.set_extension(Arc::<Replan>::default());
    if job.saves() {
        config.set_extension(Arc::new(FilesMayGrow));
    }
    if job.counts_gaps {
        config.set_extension(Arc::new(CountGaps));
    }
    // A later run of a job that saves may show the summary of them all.
    if job.is_quiet && !job.saves() {
        config.set_extension(Arc::new(NoHints));
    }
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.collect_spans = true;
    // A join and its two inputs already keep two threads busy, so dealing its rows out would only copy them.
    // DataFusion would also hold a batch for each thread, which no memory limit counts.
    options.optimizer.enable_round_robin_repartition =
        limits.usable_threads() > 2 && limits.memory_limit.is_none();

    let ctx = SessionContext::new_with_config_rt(config, runtime_within(limits.memory_limit)?);
    register_formats(&mut ctx.state_ref().write())?;
    match (&limits.cluster, late) {
        (Some(_), Some(_)) => {
            return plan_err!(
                "`late` clashes with `cluster`: use `status` with an outer join instead"
            );
        }
        (Some(scheduler), None) => connect(&ctx, scheduler).await?,
        (None, Some(late)) => Setup::new().late_handler(late).install(&ctx)?,
        (None, None) => Setup::new().install(&ctx)?,
    }
    Ok(ctx)
}

/// The disk is the only limit on spilling.
pub(crate) fn runtime_within(memory_limit: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    let mut runtime = RuntimeEnvBuilder::new()
        .with_object_store_registry(Arc::new(StoresOnDemand::default()))
        .with_max_temp_directory_size(u64::MAX);
    if let Some(bytes) = memory_limit {
        runtime = runtime.with_memory_limit(bytes, 1.0);
    }
    runtime.build_arc()
}

#[cfg(feature = "cluster")]
async fn connect(ctx: &SessionContext, scheduler: &str) -> Result<()> {
    ctx.state_ref()
        .write()
        .config_mut()
        .set_extension(Arc::<crate::cluster::ClusterCounts>::default());
    crate::cluster::connect(ctx, scheduler).await
}

/// The joins that have run on the cluster since the last call.
#[cfg(feature = "cluster")]
pub(crate) fn remote_joins(ctx: &SessionContext) -> Vec<JoinSummary> {
    let counts = ctx
        .copied_config()
        .get_extension::<crate::cluster::ClusterCounts>();
    let joins = counts.into_iter().flat_map(|counts| counts.take());
    joins
        .map(|(kind, counts)| JoinSummary::of_counts(kind, counts))
        .collect()
}

#[cfg(not(feature = "cluster"))]
async fn connect(_: &SessionContext, _: &str) -> Result<()> {
    plan_err!("this build cannot use a cluster: build it with the feature cluster")
}

#[cfg(not(feature = "cluster"))]
pub(crate) fn remote_joins(_: &SessionContext) -> Vec<JoinSummary> {
    Vec::new()
}
