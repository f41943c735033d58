//! An input with an `ORDER BY` has that as its row order.
//!
//! Row order breaks ties between equal times, so such a sort can decide a pair. This keeps it in the logical plan, and
//! `exec::row_order` keeps it in the physical one.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, Limit, LogicalPlan, SortExpr, lit};

/// The input of a node that passes on its rows in their order, and no limit cuts them.
pub(super) fn input_in_order(plan: &LogicalPlan) -> Option<&LogicalPlan> {
    match plan {
        LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_) => {
            Some(plan.inputs()[0])
        }
        LogicalPlan::Limit(Limit {
            skip,
            fetch: None,
            input,
        }) if skip.as_deref().is_none_or(|skip| *skip == lit(0_i64)) => Some(input),
        _ => None,
    }
}

/// The place in a projection's input of the column that `expr` shows.
pub(super) fn shown_by(expr: &Expr, input: &LogicalPlan) -> Option<usize> {
    let plain = expr.clone().unalias_nested().data;
    plain
        .try_as_col()
        .and_then(|column: &Column| input.schema().maybe_index_of_column(column))
}

/// The plan without its sort, if that is by the column `time` alone. The join's own sort does the
/// same, and unlike DataFusion's it leaves equal times in their row order.
pub(super) fn without_time_sort(plan: &LogicalPlan, time: usize) -> Option<LogicalPlan> {
    if let LogicalPlan::Sort(sort) = plan {
        let [
            SortExpr {
                expr, asc: true, ..
            },
        ] = &sort.expr[..]
        else {
            return None;
        };
        let is_plain = sort.fetch.is_none() && shown_by(expr, &sort.input) == Some(time);
        return is_plain.then(|| sort.input.as_ref().clone());
    }
    let input = input_in_order(plan)?;
    let time = match plan {
        LogicalPlan::Projection(projection) => shown_by(&projection.expr[time], input)?,
        _ => time,
    };
    plan.with_new_exprs(plan.expressions(), vec![without_time_sort(input, time)?])
        .ok()
}

/// DataFusion's SQL planner drops the sorts in a relation, unless a limit is above them. This one
/// limits nothing, and the optimizer removes it.
pub(super) fn with_sorts_kept(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !plan.exists(|node| Ok(matches!(node, LogicalPlan::Sort(_))))? {
        return Ok(plan);
    }
    Ok(LogicalPlan::Limit(Limit {
        skip: None,
        fetch: None,
        input: Arc::new(plan),
    }))
}
