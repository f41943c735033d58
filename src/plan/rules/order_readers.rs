//! Whether anything in a plan can tell in which order a node gives its rows.
//!
//! A join whose order nobody reads is free to take one key after another. Whoever runs a query sees the order of its
//! result, so only a sort or an aggregate makes an order free, and only through steps that go row by row.

use std::sync::Arc;

use datafusion::logical_expr::AggregateUDF;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

/// DataFusion's functions that take their rows in any order, and do not say so.
const IN_ANY_ORDER: [&str; 9] = [
    "count",
    "avg",
    "median",
    "stddev",
    "stddev_pop",
    "var",
    "var_pop",
    "corr",
    "approx_distinct",
];

/// Whether the order of the node's inputs is read, given whether its own is.
pub(super) fn reads_order(node: &Arc<dyn ExecutionPlan>, is_own_order_read: bool) -> bool {
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        return *aggregate.input_order_mode() != InputOrderMode::Linear
            || aggregate.limit_options().is_some()
            || !aggregate
                .aggr_expr()
                .iter()
                .all(|call| ignores_order(call.fun()));
    }
    if node.is::<SortExec>() {
        return false;
    }
    let deals_out = node
        .downcast_ref::<RepartitionExec>()
        .is_some_and(|own| !own.preserve_order());
    let goes_row_by_row = deals_out
        || node.is::<ProjectionExec>()
        || node.is::<FilterExec>()
        || node.is::<CoalescePartitionsExec>();
    is_own_order_read || !goes_row_by_row || node.fetch().is_some()
}

fn ignores_order(function: &AggregateUDF) -> bool {
    function.order_sensitivity().is_insensitive() || IN_ANY_ORDER.contains(&function.name())
}
