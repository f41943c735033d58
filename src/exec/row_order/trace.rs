//! Follows rows down a plan, through the operators that keep their order.
//!
//! The join asks these questions of each child: whether its rows have a fixed order at all, and whether its partitions
//! follow each other or run side by side. Operators are recognised by their types.

use std::sync::Arc;

use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_optimizer::output_requirements::OutputRequirementExec;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::kafka_scan::KafkaExec;

type Plan = Arc<dyn ExecutionPlan>;

/// Whether each of the node's partitions holds an input's rows in the order it got them.
pub(super) fn passes_rows_through(plan: &Plan) -> bool {
    let keeps_order = plan.maintains_input_order() == [true]
        && plan.required_input_ordering().iter().all(Option::is_none)
        && !(plan.is::<AggregateExec>() || plan.is::<RepartitionExec>() || plan.is::<SortExec>());
    keeps_order
        || plan.is::<UnionExec>()
        || plan.is::<UnnestExec>()
        || plan.is::<CoalescePartitionsExec>()
}

/// The operators that give the plan's rows whatever order they have.
pub(crate) fn sources_of_order(plan: &Plan) -> Vec<&Plan> {
    let children = plan.children();
    let interleaves = plan.is::<CoalescePartitionsExec>()
        && children[0].output_partitioning().partition_count() > 1;
    match passes_rows_through(plan) && !interleaves && !is_sort(plan) {
        true => children.into_iter().flat_map(sources_of_order).collect(),
        false => vec![plan],
    }
}

/// Whether the partitions each run through all times, and so are no stretches of one row order.
/// That is so for a live input, and for a topic even if it is read only to its end.
pub(crate) fn runs_side_by_side(plan: &Plan) -> bool {
    plan.boundedness().is_unbounded()
        || sources_of_order(plan)
            .iter()
            .any(|source| source.is::<KafkaExec>())
}

/// Whether one of DataFusion's operators gives its rows a fixed order.
pub(crate) fn gives_row_order(source: &Plan) -> bool {
    source.children().is_empty()
        || (is_sort(source) && source.output_partitioning().partition_count() == 1)
}

fn is_sort(plan: &Plan) -> bool {
    plan.is::<SortExec>()
        || plan.is::<SortPreservingMergeExec>()
        || plan.is::<OutputRequirementExec>()
}

/// The scan that all of the plan's rows come from, partition for partition.
pub(crate) fn only_file_scan(plan: &Plan) -> Option<&FileScanConfig> {
    match plan.children()[..] {
        [] => plan
            .downcast_ref::<DataSourceExec>()?
            .data_source()
            .downcast_ref(),
        [child] if passes_rows_through(plan) => only_file_scan(child),
        _ => None,
    }
}
