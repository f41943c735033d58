//! The deletes of a change log, for a temporal join that has the log as B.
//!
//! A delete is a row of the log, which only `cdc_deleted` tells from a version. A subquery or a view may well leave that
//! column out, so the join brings it up from the log as a hidden one. The answer is then the same as if it had been
//! selected. Where rows were merged on the way, there is nothing to bring up, and the join is refused.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{
    Expr, JoinType, LogicalPlan, Projection, TableScan, TableScanBuilder, Union, cast, lit,
};

use super::node::TimeJoin;
use super::readings::{column_at, columns_of};
use crate::columnar::{CDC_DELETED, OF_A_CHANGE};
use crate::definition::HIDDEN;
use crate::spec::{JoinKind, JoinOptions, Side};

/// Makes the deletes in `b` the join's `deleted`, if it takes that option and was not given it. A column that `b` gains
/// is hidden, and is its last.
///
/// # Errors
///
/// If `b` is made from a change log in a way that loses its deletes.
pub(super) fn with_deletes_of(
    b: &mut LogicalPlan,
    kind: JoinKind,
    options: JoinOptions,
) -> Result<JoinOptions> {
    let direction = options.text_for(Side::B, "direction");
    let is_default = kind == JoinKind::Temporal
        && direction.is_none_or(|direction| direction.eq_ignore_ascii_case("backward"))
        && !options.has("deleted")
        && !options.has("condition");
    if !is_default || !reads_changes(b) {
        return Ok(options);
    }
    if options.has("interpolate") {
        return plan_err!(
            "`interpolate` would draw its lines through the deletes of a change log: write the versions that you \
             want to a file, and join that"
        );
    }
    if only_column(b, CDC_DELETED).is_some() {
        return Ok(options.deleted(CDC_DELETED));
    }
    *b = with_hidden_deletes(b)?;
    Ok(options.deleted(hidden_name()))
}

fn hidden_name() -> String {
    format!("{HIDDEN}deleted:{CDC_DELETED}")
}

fn only_column(plan: &LogicalPlan, name: &str) -> Option<Expr> {
    let fields = plan.schema().fields();
    let mut places = (0..fields.len()).filter(|place| fields[*place].name() == name);
    let first = places.next().filter(|_| places.next().is_none())?;
    Some(column_at(plan, first))
}

/// Whether its rows are made from those of a change log, and not merely picked or enriched by them.
fn reads_changes(plan: &LogicalPlan) -> bool {
    use JoinType::{LeftAnti, LeftSemi, RightAnti, RightSemi};
    match plan {
        LogicalPlan::TableScan(scan) => {
            let schema = scan.source.schema();
            let mut fields = schema.fields().iter();
            fields.any(|field| field.metadata().contains_key(OF_A_CHANGE))
        }
        LogicalPlan::Join(join) if matches!(join.join_type, LeftSemi | LeftAnti) => {
            reads_changes(&join.left)
        }
        LogicalPlan::Join(join) if matches!(join.join_type, RightSemi | RightAnti) => {
            reads_changes(&join.right)
        }
        _ if let Some(join) = TimeJoin::of(plan) => {
            only_column(plan, CDC_DELETED).is_some() && reads_changes(&join.inputs.b)
                || reads_changes(&join.inputs.a)
        }
        _ => plan.inputs().into_iter().any(reads_changes),
    }
}

/// The plan's own columns, and then the hidden one. A row that is from no change log is no delete.
fn with_hidden_deletes(plan: &LogicalPlan) -> Result<LogicalPlan> {
    if only_column(plan, &hidden_name()).is_some() {
        return Ok(plan.clone());
    }
    let (below, deleted) = match only_column(plan, CDC_DELETED) {
        _ if !reads_changes(plan) => (plan.clone(), Some(lit(false))),
        Some(shown) => (plan.clone(), Some(cast(shown, DataType::Boolean))),
        None => {
            let below = passing_deletes_on(plan)?;
            let deleted = only_column(&below, &hidden_name());
            (below, deleted)
        }
    };
    let Some(deleted) = deleted else {
        return deletes_are_lost();
    };
    let mut columns = columns_of(plan);
    columns.push(deleted.alias(hidden_name()));
    Projection::try_new(columns, Arc::new(below)).map(LogicalPlan::Projection)
}

/// The same node, with the hidden column from its input among its own.
fn passing_deletes_on(plan: &LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::TableScan(scan) => with_hidden_deletes(&whole(scan)?),
        LogicalPlan::Projection(Projection { expr, input, .. }) => {
            let (input, mut columns) = (with_hidden_deletes(input)?, expr.clone());
            columns.extend(only_column(&input, &hidden_name()));
            Projection::try_new(columns, Arc::new(input)).map(LogicalPlan::Projection)
        }
        LogicalPlan::Union(Union { inputs, .. }) => {
            let inputs = inputs
                .iter()
                .map(|input| with_hidden_deletes(input).map(Arc::new));
            Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?).map(LogicalPlan::Union)
        }
        LogicalPlan::Filter(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Repartition(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::Unnest(_)
        | LogicalPlan::Join(_)
            if plan
                .inputs()
                .into_iter()
                .filter(|own| reads_changes(own))
                .count()
                == 1 =>
        {
            let widened = plan
                .clone()
                .map_children(|input| match reads_changes(&input) {
                    true => with_hidden_deletes(&input).map(Transformed::yes),
                    false => Ok(Transformed::no(input)),
                });
            widened?.data.recompute_schema()
        }
        _ => deletes_are_lost(),
    }
}

/// The scan of all columns, if they include the deletes. A table that was copied from a log may lack them.
fn whole(scan: &TableScan) -> Result<LogicalPlan> {
    if scan.source.schema().index_of(CDC_DELETED).is_err() {
        return deletes_are_lost();
    }
    TableScanBuilder::new(scan.table_name.clone(), Arc::clone(&scan.source))
        .with_filters(scan.filters.clone())
        .with_fetch(scan.fetch)
        .build()
        .map(LogicalPlan::TableScan)
}

fn deletes_are_lost<T>() -> Result<T> {
    plan_err!(
        "B is made from a change log, but no longer tells its deletes from its versions: select one column \
         {CDC_DELETED} in it. With GROUP BY, that may be bool_or({CDC_DELETED}) AS {CDC_DELETED}; if no row of B is a \
         delete, it is false AS {CDC_DELETED}"
    )
}
