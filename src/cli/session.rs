//! The session that the flags ask for.

use std::sync::Arc;

use clap::ArgMatches;
use datafusion::common::{Result, plan_err};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};

use super::flags::{text, texts, value};
use super::late::LateFile;
use super::summary::JoinSummary;
use crate::engine::affordable_partitions;
use crate::plan::TimeJoinConfig;
use crate::session::Setup;
use crate::source::StoresOnDemand;

const THREADS_UNDER_ANY_LIMIT: usize = 4;

/// Those that were asked for, as far as the memory limit has room for them. Each thread has buffers that no pool
/// counts: in the allocator, and in DataFusion's own scans and shuffles.
pub(super) fn threads(matches: &ArgMatches) -> usize {
    let wanted = value::<u16>(matches, "threads").map_or_else(
        || std::thread::available_parallelism().map_or(1, usize::from),
        usize::from,
    );
    // For a cluster they are its partitions.
    let limit = value(matches, "memory-limit").filter(|_| text(matches, "cluster").is_none());
    wanted.min(affordable_partitions(limit).max(THREADS_UNDER_ANY_LIMIT))
}

pub(super) async fn new(matches: &ArgMatches, late: Option<LateFile>) -> Result<SessionContext> {
    let joins = TimeJoinConfig {
        rewrite_joins: true,
        exact_values: true,
        // With the name of a table before it, a zone is only that table's.
        timezone: texts(matches, "timezone")
            .into_iter()
            .rfind(|zone| !zone.contains('='))
            .map(str::to_owned),
        ..Default::default()
    };
    let mut config = SessionConfig::new()
        .with_option_extension(joins)
        .with_information_schema(true);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.collect_spans = true;
    // A join and its two inputs already keep two threads busy, so dealing its rows out would only copy them.
    // DataFusion would also hold a batch for each thread, which no memory limit counts.
    let memory_limit = value(matches, "memory-limit");
    options.optimizer.enable_round_robin_repartition =
        threads(matches) > 2 && memory_limit.is_none();
    config = config
        .with_batch_size(value::<u32>(matches, "batch-size").map_or(8192, |rows| rows as usize));

    let mut runtime =
        RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(StoresOnDemand::default()));
    if let Some(bytes) = memory_limit {
        runtime = runtime.with_memory_limit(bytes, 1.0);
    }
    // The disk is the only limit on spilling.
    let runtime = runtime.with_max_temp_directory_size(u64::MAX).build_arc()?;

    let ctx = SessionContext::new_with_config_rt(
        config.with_target_partitions(threads(matches)),
        runtime,
    );
    match (text(matches, "cluster"), late) {
        (Some(_), Some(_)) => {
            return plan_err!(
                "--late clashes with --cluster: use --status with an outer join instead"
            );
        }
        (Some(scheduler), None) => connect(&ctx, scheduler).await?,
        (None, Some(late)) => Setup::new().late_handler(late).install(&ctx)?,
        (None, None) => Setup::new().install(&ctx)?,
    }
    Ok(ctx)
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
pub(super) fn remote_joins(ctx: &SessionContext) -> Vec<JoinSummary> {
    let counts = ctx
        .copied_config()
        .get_extension::<crate::cluster::ClusterCounts>();
    let joins = counts.into_iter().flat_map(|counts| counts.take());
    joins
        .map(|(kind, counts)| JoinSummary::of_counts(kind, counts))
        .collect()
}

#[cfg(not(feature = "cluster"))]
pub(super) fn no_cluster() -> Result<()> {
    plan_err!("this build cannot use a cluster: build it with --features cluster")
}

#[cfg(not(feature = "cluster"))]
async fn connect(_: &SessionContext, _: &str) -> Result<()> {
    no_cluster()
}

#[cfg(not(feature = "cluster"))]
pub(super) fn remote_joins(_: &SessionContext) -> Vec<JoinSummary> {
    Vec::new()
}
