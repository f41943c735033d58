//! Makes a session send its queries to a scheduler.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ballista_core::extension::SessionConfigExt;
use ballista_core::planner::BallistaQueryPlanner;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_err, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::LogicalPlanNode;

use super::logical_codec::LogicalCodec;
use super::session::for_cluster;
use crate::io::ParquetTable;
use crate::plan::without_declarations;
use crate::session::Setup;

const PATIENCE: Duration = Duration::from_secs(5);

/// The host and port in `df://HOST:PORT`.
pub(crate) fn address(url: &str) -> Result<(String, u16)> {
    let parsed = url::Url::parse(url).ok().filter(|url| url.scheme() == "df" && url.username().is_empty());
    let address = parsed.and_then(|url| Some((url.host_str()?.to_owned(), url.port()?)));
    address.ok_or_else(|| plan_datafusion_err!("a scheduler's address reads df://HOST:PORT"))
}

/// Sets `ctx` up as [`install`](crate::install) does, and makes it run its queries on the cluster
/// whose scheduler is at `df://HOST:PORT`. Open tables afterwards.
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
    let (host, port) = address(scheduler)?;
    match tokio::time::timeout(PATIENCE, tokio::net::TcpStream::connect(format!("{host}:{port}"))).await {
        Ok(Ok(_)) => {}
        Ok(Err(error)) => {
            return exec_err!(
                "cannot reach the scheduler at {scheduler}: {error}; start one with `timejoin scheduler`"
            );
        }
        Err(_) => return exec_err!("cannot reach the scheduler at {scheduler}: no answer in {PATIENCE:?}"),
    }
    Setup::new().keep_query_planner().install(ctx)?;
    let shared = ctx.state_ref();
    let mut state = shared.write();
    let config = for_cluster(state.config().clone());
    let remote = BallistaQueryPlanner::with_extension(
        format!("http://{host}:{port}"),
        config.ballista_config(),
        Arc::new(LogicalCodec::default()),
    );
    let rules = ballista_core::optimizer::with_ballista_optimizer_rules(state.optimizers());
    let builder =
        SessionStateBuilder::new_from_existing(state.clone()).with_session_id(state.session_id().to_owned());
    *state = builder.with_optimizer_rules(rules).with_query_planner(Arc::new(Remote(remote))).build();
    *state.config_mut() = config;
    Ok(())
}

#[derive(Debug)]
struct Remote(BallistaQueryPlanner<LogicalPlanNode>);

#[async_trait]
impl QueryPlanner for Remote {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = without_declarations(plan.clone())?;
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                let table = source_as_provider(&scan.source)?;
                let listed = table
                    .downcast_ref::<ListingTable>()
                    .is_some_and(|table| table.options().format.is::<ParquetFormat>());
                if !listed && table.downcast_ref::<ParquetTable>().is_none_or(ParquetTable::is_temporary) {
                    return plan_err!(
                        "on a cluster the inputs are Parquet files, and {} is not: convert it with \
                         timejoin sql --table t=FILE -o FILE.parquet 'SELECT * FROM t'",
                        scan.table_name.table()
                    );
                }
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        self.0.create_physical_plan(&plan, session).await
    }
}
