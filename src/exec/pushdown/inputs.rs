//! Decides which filters each input gets.
//!
//! Removing a row can give its partner to another, so most filters must stay above a time join. One that reads only
//! keys is safe, since it removes a key's rows on both sides. So are some bounds on time, in an interval join.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt, split_conjunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::filter_pushdown::{PushedDown, PushedDownPredicate};

use super::infallible::is_infallible;
use super::time_bounds::Comparison;
use crate::exec::config::OperatorConfig;
use crate::exec::input::FilteredSource;
use crate::exec::properties::Shown;
use crate::spec::{Bounds, How, PerSide, RuleSpec, Side};

type Expr = Arc<dyn PhysicalExpr>;
type Plan = Arc<dyn ExecutionPlan>;

/// `above` are the filters on the join's output.
pub(crate) fn filters_for_inputs(
    shown: Shown,
    config: &OperatorConfig,
    above: &[Expr],
) -> Result<PerSide<Vec<Expr>>> {
    let (spec, mut filters) = (&shown.join.spec, PerSide::<Vec<Expr>>::default());
    // Out of time order, and on a live input, every row moves the clock for all keys.
    let keys_are_independent = spec.is_in_time_order()
        && spec.sides.iter().all(|side| side.lateness.is_none())
        && shown.inputs.iter().all(|input| !input.mode.live);
    let hands_over_overflow = config.late_handler.is_some() && spec.max_buffer_per_side.is_some();
    if !config.pushes_filters || !keys_are_independent || hands_over_overflow {
        return Ok(filters);
    }

    let above: Vec<&Expr> = above.iter().flat_map(split_conjunction).collect();
    for filter in above
        .iter()
        .filter(|filter| is_infallible(filter, &shown.join.schema))
    {
        for side in Side::BOTH {
            filters[side].extend(on_keys(filter, shown, side)?);
        }
    }
    if let (RuleSpec::Interval { bounds }, How::Inner, None) =
        (shown.join.rule, spec.how, spec.max_buffer_per_side)
    {
        for side in Side::BOTH {
            add_time_bounds(side, shown, bounds, &above, &mut filters)?;
        }
    }
    Ok(filters)
}

/// The input, with the filters that it has not taken in.
pub(crate) fn with_filters(input: Plan, offered: &[PushedDownPredicate]) -> Result<Plan> {
    let left_over = offered
        .iter()
        .filter(|filter| matches!(filter.discriminant, PushedDown::No));
    match conjunction_opt(left_over.map(|filter| Arc::clone(&filter.predicate))) {
        Some(predicate) => Ok(Arc::new(FilterExec::try_new(predicate, input)?)),
        None => Ok(input),
    }
}

/// The filter in terms of one input, if it reads keys and nothing else.
fn on_keys(filter: &Expr, shown: Shown, side: Side) -> Result<Option<Expr>> {
    let keys = &shown.inputs[side].keys;
    let key_in = |column: &Column| {
        let key = (0..keys.len()).find(|key| shown.key(*key).contains(&column.index()))?;
        keys[key].clone()
    };
    let read = collect_columns(filter);
    if read.is_empty() || !read.iter().all(|column| key_in(column).is_some()) {
        return Ok(None);
    }

    let below = |expr: Expr| {
        Ok(expr
            .downcast_ref()
            .and_then(key_in)
            .map_or(Transformed::no(expr), Transformed::yes))
    };
    Ok(Some(Arc::clone(filter).transform_up(below)?.data))
}

/// From the bounds on the time of `side`: those above the join, and those in its own input.
fn add_time_bounds(
    side: Side,
    shown: Shown,
    bounds: Bounds,
    above: &[&Expr],
    filters: &mut PerSide<Vec<Expr>>,
) -> Result<()> {
    let (own, other) = (&shown.inputs[side], &shown.inputs[side.other()]);
    let times = shown.time(side);
    let is_of_time = |bound: &Comparison| {
        bound
            .expr
            .downcast_ref()
            .is_some_and(|column: &Column| times.contains(&column.index()))
    };
    let mut known: Vec<_> = above
        .iter()
        .copied()
        .filter_map(Comparison::of)
        .filter(is_of_time)
        .collect();
    filters[side].extend(known.iter().map(|bound| bound.applied_to(&own.time)));

    for (predicate, time) in
        FilteredSource::of(&own.plan, shown.join.inputs[side].time.column)?.predicates()
    {
        known.extend(
            split_conjunction(predicate)
                .into_iter()
                .filter_map(Comparison::of)
                .filter(|bound| bound.expr.eq(time)),
        );
    }
    filters[side.other()].extend(
        known
            .iter()
            .flat_map(|bound| bound.for_partners(side, other, bounds, &shown.join.scale)),
    );
    Ok(())
}
