//! An event time that is declared once on a table, and found again under a join.
//!
//! The declaration is a thin `TableProvider` around the user's table. A join follows its input down to that, through
//! filters and projections, to learn its default time column and lateness.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, Statistics, TableReference, plan_err};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableScan, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;

use super::requested_order::{input_in_order, shown_by};
use super::reserve::WithReserve;
use crate::columnar::{CDC_TIME, column_of_a_change, names_of};
use crate::definition::find_column;
use crate::spec::{Amount, Span};

/// A table's event-time column and its lateness: the defaults of every time join over the table,
/// and its version time in `FOR SYSTEM_TIME AS OF`.
///
/// ```
/// use datafusion_timejoin::EventTime;
/// use datafusion_timejoin::datafusion::prelude::*;
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// let ctx = SessionContext::new();
/// datafusion_timejoin::install(&ctx)?;
/// ctx.sql("CREATE TABLE rates (since TIMESTAMP, rate DOUBLE)").await?;
/// EventTime::new("since").lateness("5s").declare(&ctx, "rates").await?;
/// ctx.sql("SELECT * FROM temporal_join(rates, rates)").await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct EventTime {
    pub(crate) column: String,
    pub(crate) lateness: Option<Span>,
}

impl EventTime {
    /// The event time is in this column.
    pub fn new(column: impl Into<String>) -> Self {
        Self {
            column: column.into(),
            lateness: None,
        }
    }

    /// The table is nearly in time order: a row further than this behind is late.
    pub fn lateness(mut self, lateness: impl Into<Span>) -> Self {
        self.lateness = Some(lateness.into());
        self
    }

    /// Declares it on a table or view that `ctx` has. Views created afterwards inherit it.
    ///
    /// # Errors
    ///
    /// If there is no such table or column, or the lateness is no length of time.
    pub async fn declare(
        mut self,
        ctx: &SessionContext,
        table: impl Into<TableReference>,
    ) -> Result<()> {
        let table = table.into();
        let inner = undeclared(ctx.table_provider(table.clone()).await?);
        let schema = inner.schema();
        let names = names_of(schema.fields());
        self.column = names[find_column(
            &names,
            &self.column,
            "event time",
            &format!("table {table}"),
        )?]
        .to_owned();
        if let Some(Span(text)) = &self.lateness
            && let Err(why) = Amount::parse(text)
        {
            return plan_err!("the lateness of table {table}: '{text}' {why}");
        }
        ctx.deregister_table(table.clone())?;
        ctx.register_table(
            table,
            Arc::new(Declared {
                inner,
                event_time: self,
            }),
        )?;
        Ok(())
    }
}

#[derive(Debug)]
struct Declared {
    inner: Arc<dyn TableProvider>,
    event_time: EventTime,
}

/// `table` with the declaration that `model` has, if any.
pub(super) fn declared_like(
    model: &Arc<dyn TableProvider>,
    table: Arc<dyn TableProvider>,
) -> Arc<dyn TableProvider> {
    match model.downcast_ref::<Declared>() {
        Some(Declared { event_time, .. }) => Arc::new(Declared {
            inner: table,
            event_time: event_time.clone(),
        }),
        None => table,
    }
}

pub(super) fn undeclared(table: Arc<dyn TableProvider>) -> Arc<dyn TableProvider> {
    table
        .downcast_ref::<Declared>()
        .map(|declared| Arc::clone(&declared.inner))
        .unwrap_or(table)
}

#[async_trait]
impl TableProvider for Declared {
    fn schema(&self) -> SchemaRef {
        self.inner.schema()
    }

    fn table_type(&self) -> TableType {
        self.inner.table_type()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.inner.scan(state, projection, filters, limit).await
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        self.inner.supports_filters_pushdown(filters)
    }

    fn statistics(&self) -> Option<Statistics> {
        self.inner.statistics()
    }

    async fn insert_into(
        &self,
        state: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        op: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.inner.insert_into(state, input, op).await
    }
}

/// The plan's event-time column, followed through filters, projections, sorts and aliases, and its lateness.
/// A change log has one without a declaration.
pub(crate) fn declared_event_time(plan: &LogicalPlan) -> Option<(usize, Option<Span>)> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            let table = source_as_provider(&scan.source).ok()?;
            let Some(Declared { event_time, .. }) = table.downcast_ref() else {
                return Some((
                    column_of_a_change(scan.projected_schema.fields(), CDC_TIME)?,
                    None,
                ));
            };
            let EventTime { column, lateness } = event_time;
            Some((
                scan.projected_schema
                    .index_of_column_by_name(None, column)?,
                lateness.clone(),
            ))
        }
        LogicalPlan::Sort(sort) => declared_event_time(&sort.input),
        LogicalPlan::Projection(projection) => {
            let (below, lateness) = declared_event_time(&projection.input)?;
            let shows_it = |expr: &Expr| shown_by(expr, &projection.input) == Some(below);
            Some((projection.expr.iter().position(shows_it)?, lateness))
        }
        _ => declared_event_time(input_in_order(plan)?),
    }
}

/// The lateness that is declared for `time`, if that is the plan's event time.
pub(crate) fn declared_lateness(plan: &LogicalPlan, time: &Expr) -> Option<String> {
    let (declared, lateness) = declared_event_time(plan)?;
    let column = match time {
        Expr::Cast(cast) => cast.expr.try_as_col()?,
        other => other.try_as_col()?,
    };
    Some(
        lateness
            .filter(|_| plan.schema().maybe_index_of_column(column) == Some(declared))?
            .0,
    )
}

/// For a join's input, once its declaration has been read. Behind a declaration, a view would be
/// planned and optimized on its own, and lose its row order.
pub(crate) fn with_views_inlined(plan: LogicalPlan) -> Result<LogicalPlan> {
    let inline = |plan: LogicalPlan| {
        let LogicalPlan::TableScan(scan) = &plan else {
            return Ok(Transformed::no(plan));
        };
        let view = source_as_provider(&scan.source)
            .ok()
            .map(undeclared)
            .filter(|table| table.get_logical_plan().is_some());
        let Some(view) = view.filter(|_| scan.filters.is_empty() && scan.fetch.is_none()) else {
            return Ok(Transformed::no(plan));
        };
        let inlined = LogicalPlanBuilder::scan(
            scan.table_name.clone(),
            provider_as_source(view),
            scan.projection.clone(),
        )?;
        inlined.build().map(Transformed::yes)
    };
    Ok(plan.transform_down(inline)?.data)
}

/// The table under the plan's filters, projections and aliases, without its declaration, and whole.
pub(super) fn only_table(plan: &LogicalPlan) -> Option<Arc<dyn TableProvider>> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            let table = undeclared(source_as_provider(&scan.source).ok()?);
            Some(
                table
                    .downcast_ref::<WithReserve>()
                    .map(|own| Arc::clone(&own.whole))
                    .unwrap_or(table),
            )
        }
        _ => only_table(input_in_order(plan)?),
    }
}

/// The plan over the tables themselves, which unlike the declarations can be sent to a cluster.
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(crate) fn without_declarations(plan: LogicalPlan) -> Result<LogicalPlan> {
    let unwrap = |plan| match plan {
        LogicalPlan::TableScan(scan) => {
            let source = provider_as_source(undeclared(source_as_provider(&scan.source)?));
            Ok(Transformed::yes(LogicalPlan::TableScan(TableScan {
                source,
                ..scan
            })))
        }
        other => Ok(Transformed::no(other)),
    };
    Ok(plan.transform_up_with_subqueries(unwrap)?.data)
}
