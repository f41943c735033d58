//! Makes a session send its queries to a scheduler.
//!
//! It replaces the session's query planner. A plan is checked on the client first, so that a table which no executor
//! could open is refused with advice, and does not fail on another machine.

use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::extension::SessionConfigExt;
use ballista_core::planner::BallistaQueryPlanner;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, TableReference, plan_err};
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::LogicalPlanNode;

use super::job::{Job, Query};
use super::logical_codec::LogicalCodec;
use super::scheduler::Scheduler;
use super::session::for_cluster;
use crate::error::typed;
use crate::plan::without_declarations;
use crate::session::Setup;
use crate::source::Sequence;
use crate::source::{ParquetTable, SourceTable};

/// Sets `ctx` up as [`install`](crate::install) does, and makes it run its queries on the cluster
/// whose scheduler is at `df://HOST:PORT`. Open tables afterwards.
///
/// # Errors
///
/// If the address is not of that form, or no scheduler answers there within a few seconds.
///
/// # Example
///
/// ```no_run
/// use datafusion_timejoin::datafusion::prelude::*;
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// let ctx = SessionContext::new();
/// datafusion_timejoin::cluster::connect(&ctx, "df://127.0.0.1:50050").await?;
/// # Ok(()) }
/// ```
pub async fn connect(ctx: &SessionContext, scheduler: &str) -> Result<()> {
    let scheduler = Scheduler::at(scheduler)?;
    scheduler.reach().await?;
    Setup::new().keep_query_planner().install(ctx)?;
    let shared = ctx.state_ref();
    let mut state = shared.write();
    let config = for_cluster(state.config().clone());
    let planner = BallistaQueryPlanner::with_extension(
        scheduler.http_url(),
        config.ballista_config(),
        Arc::new(LogicalCodec::default()),
    );
    let rules = ballista_core::optimizer::with_ballista_optimizer_rules(state.optimizers());
    let builder = SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().to_owned());
    *state = builder
        .with_optimizer_rules(rules)
        .with_query_planner(Arc::new(Remote { planner, scheduler }))
        .build();
    *state.config_mut() = config;
    Ok(())
}

#[derive(Debug)]
struct Remote {
    planner: BallistaQueryPlanner<LogicalPlanNode>,
    scheduler: Scheduler,
}

#[async_trait]
impl QueryPlanner for Remote {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = without_declarations(plan.clone())?;
        plan.apply_with_subqueries(|node| {
            check_can_be_sent(node).map(|()| TreeNodeRecursion::Continue)
        })?;
        let planned = self.planner.create_physical_plan(&plan, session).await?;
        if planned.is::<Query>() {
            Job::exec(plan, self.scheduler.clone())
        } else {
            Ok(planned)
        }
    }
}

/// An executor opens its inputs by itself, and can do so only with Parquet files.
#[derive(Debug, thiserror::Error)]
#[error(
    "on a cluster the inputs are Parquet files, and {0} is not: convert it first, as with COPY (SELECT * FROM t) TO 't.parquet'"
)]
pub(crate) struct NotParquet(String);

fn check_can_be_sent(node: &LogicalPlan) -> Result<()> {
    match node {
        LogicalPlan::SubqueryAlias(alias) => check_name(&alias.alias),
        LogicalPlan::TableScan(scan) => {
            let table = source_as_provider(&scan.source)?;
            let listed = table
                .downcast_ref::<ListingTable>()
                .is_some_and(|table| table.options().format.is::<ParquetFormat>());
            if SourceTable::behind::<Sequence>(&*table).is_some_and(|files| files.is_parquet()) {
                return plan_err!(
                    "a cluster reads the files of {} by their paths, which is not the order of their first times: \
                     leave out `cluster`, or `sorted` and `lateness`",
                    scan.table_name
                );
            }
            if !listed
                && SourceTable::behind::<ParquetTable>(&*table)
                    .is_none_or(ParquetTable::is_temporary)
            {
                return Err(typed(
                    NotParquet(scan.table_name.table().to_owned()),
                    DataFusionError::Plan,
                ));
            }
            check_name(&scan.table_name)
        }
        _ => Ok(()),
    }
}

/// A column's table travels as unquoted text, and is parsed again.
fn check_name(table: &TableReference) -> Result<()> {
    if TableReference::parse_str_normalized(&table.to_string(), true) == *table {
        return Ok(());
    }
    plan_err!(
        "the name '{table}' cannot be sent to a cluster: give that table a name without dots or quotes, or start a file's with ./"
    )
}
