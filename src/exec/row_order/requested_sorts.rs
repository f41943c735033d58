//! An input's `ORDER BY` is its row order, so the optimizer must not drop it.
//!
//! DataFusion drops a sort that no operator above requires. The join sorts by time for itself, but rows with equal
//! times keep the order that they came in, so that sort can decide a pair.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::Distribution;
use datafusion::physical_optimizer::output_requirements::OutputRequirementExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};

use super::trace::passes_rows_through;

type Plan = Arc<dyn ExecutionPlan>;

/// Whether the rows come from a sort that the user asked for. The optimizer drops one that nothing requires.
pub(crate) fn is_sorted_on_request(plan: &Plan) -> bool {
    match plan.children()[..] {
        _ if plan.is::<SortExec>() || plan.is::<SortPreservingMergeExec>() => {
            plan.fetch().is_none()
        }
        [child] => passes_rows_through(plan) && is_sorted_on_request(child),
        _ => false,
    }
}

/// Makes the optimizer keep the plan's sorts, even by columns that are then dropped. It removes the
/// requirements again once it has placed its own sorts.
pub(crate) fn with_sorts_required(plan: &Plan) -> Result<Plan> {
    if let Some(sort) = plan
        .downcast_ref::<SortExec>()
        .filter(|sort| sort.fetch().is_none())
    {
        let order = Some(sort.expr().clone().into());
        return Ok(Arc::new(OutputRequirementExec::new(
            Arc::clone(plan),
            order,
            Distribution::SinglePartition,
            None,
        )));
    }
    if !passes_rows_through(plan) {
        return Ok(Arc::clone(plan));
    }
    let children = plan
        .children()
        .into_iter()
        .map(with_sorts_required)
        .collect::<Result<_>>()?;
    replace_children_if_necessary(Arc::clone(plan), children)
}
