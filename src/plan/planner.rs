//! From the logical node to the operator.
//!
//! It compiles the node's expressions, chooses the partitioning, and builds the operator. A session has room for just
//! one `QueryPlanner`, so the public [`TimeJoinPlanner`] also lets a user's own planner do this.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, plan_datafusion_err, plan_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, LogicalPlan, UserDefinedLogicalNode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};

use super::config::FilesMayGrow;
use super::config::{LateHandlerSlot, LateHandling, TimeJoinConfig};
use super::event_time::only_table;
use super::node::TimeJoin;
use super::partitioning::choose;
use super::rules::stock_join::stock_join;
use crate::definition::{PairExpr, Scope, SideColumn};
use crate::error::find;
use crate::exec::{InNoOrder, OperatorConfig, with_proven_orders, with_sorts_required};
use crate::spec::{PerSide, Side};

/// Plans time joins. You need it only for a session with a `QueryPlanner` of your own: give it to
/// that planner's `DefaultPhysicalPlanner`, and see [`Setup::keep_query_planner`](crate::Setup::keep_query_planner).
///
/// ```
/// use datafusion_timejoin::TimeJoinPlanner;
/// use datafusion_timejoin::datafusion::physical_planner::DefaultPhysicalPlanner;
/// use std::sync::Arc;
///
/// let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(TimeJoinPlanner::default())]);
/// ```
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct TimeJoinPlanner {}

#[async_trait]
impl ExtensionPlanner for TimeJoinPlanner {
    async fn plan_extension(
        &self,
        planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _logical_inputs: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        planning: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let (Some(node), [a, b]) = (node.as_any().downcast_ref::<TimeJoin>(), inputs) else {
            return Ok(None);
        };
        let inputs = PerSide::new(
            with_proven_orders(Arc::clone(a)).await?,
            with_proven_orders(Arc::clone(b)).await?,
        );
        let mut definition = node.details.definition.clone();
        for side in Side::BOTH {
            let is_live = inputs[side].boundedness().is_unbounded()
                || session.config().get_extension::<FilesMayGrow>().is_some();
            if let Some(lateness) = node.details.live_lateness[side].clone().filter(|_| is_live) {
                definition.options = definition
                    .options
                    .with(&side.option("lateness"), vec![lateness]);
            }
            if node.details.sorted_by_time[side] && !is_live {
                definition.options = definition
                    .options
                    .without_for(side, "sorted")
                    .without_for(side, "lateness");
            }
        }
        let pair_filter = node
            .pair_filter
            .as_ref()
            .map(|pair_filter| -> Result<PairExpr> {
                let (columns, schema) = columns_read(pair_filter, node)?;
                Ok(PairExpr {
                    expr: planner.create_physical_expr(pair_filter, &schema, session, planning)?,
                    columns,
                })
            });
        let late_handler = LateHandlerSlot::of(session.config())
            .filter(|_| node.details.late == LateHandling::HandedOver);
        let tables = node.inputs.each_ref().map(only_table);
        let one_source = tables
            .a
            .zip(tables.b)
            .is_some_and(|(a, b)| Arc::ptr_eq(&a, &b));
        let schemas = inputs.each_ref().map(|input| input.schema());
        let scope = Scope::new(&definition, schemas.each_ref().map(AsRef::as_ref));
        let config = OperatorConfig {
            pair_filter: pair_filter.transpose()?,
            late_handler,
            one_source,
            pushes_filters: TimeJoinConfig::of(session.config_options()).push_filters,
            ..OperatorConfig::compiled(
                definition.clone(),
                &node.option_exprs,
                &scope,
                session.config_options(),
            )?
        };
        let pair_filter = config.pair_filter.clone();
        let is_rewritten_live = definition.compares_as_sql
            && definition.spec()?.has_ends()
            && inputs
                .iter()
                .any(|input| input.boundedness().is_unbounded());
        let join = match choose(
            inputs.each_ref().try_map(with_sorts_required)?,
            config,
            session,
        ) {
            Err(error) if is_rewritten_live && find::<InNoOrder>(&error).is_some() => {
                stock_join(inputs, &definition, pair_filter.as_ref())?
            }
            chosen => Arc::new(chosen?),
        };
        let Some(filter) = &node.output_filter else {
            return Ok(Some(join));
        };
        let filter = planner.create_physical_expr(filter, &DFSchema::empty(), session, planning)?;
        Ok(Some(Arc::new(FilterExec::try_new(filter, join)?)))
    }
}

/// The input columns that an expression reads, and a schema of just those.
fn columns_read(expr: &Expr, node: &TimeJoin) -> Result<(Vec<SideColumn>, DFSchema)> {
    let schema = |side: Side| node.inputs[side].schema();
    let locate = |column| {
        let found = Side::BOTH.into_iter().find_map(|side| {
            Some(SideColumn {
                side,
                index: schema(side).maybe_index_of_column(column)?,
            })
        });
        found.ok_or_else(|| {
            plan_datafusion_err!("neither input of the time join has the column {column}")
        })
    };
    let mut columns = expr
        .column_refs()
        .into_iter()
        .map(locate)
        .collect::<Result<Vec<_>>>()?;
    columns.sort_unstable();
    let fields = columns
        .iter()
        .map(|column| schema(column.side).qualified_field(column.index));
    let fields = fields
        .map(|(table, field)| (table.cloned(), Arc::clone(field)))
        .collect();
    Ok((
        columns,
        DFSchema::new_with_metadata(fields, Default::default())?,
    ))
}

#[derive(Debug)]
struct TimeJoinQueryPlanner;

#[async_trait]
impl QueryPlanner for TimeJoinQueryPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(
            TimeJoinPlanner::default(),
        )]);
        planner.create_physical_plan(plan, session).await
    }
}

/// Our planner for the session's one slot, unless the user's is in it.
pub(crate) fn claim_query_planner(
    current: &dyn QueryPlanner,
) -> Result<Arc<dyn QueryPlanner + Send + Sync>> {
    // DataFusion's default planner is private, and so known only by its name.
    match format!("{current:?}").as_str() {
        "DefaultQueryPlanner" | "TimeJoinQueryPlanner" => Ok(Arc::new(TimeJoinQueryPlanner)),
        _ => plan_err!(
            "this session has its own QueryPlanner, which timejoin will not replace: give that planner a \
             TimeJoinPlanner, and set up with Setup::new().keep_query_planner()"
        ),
    }
}
