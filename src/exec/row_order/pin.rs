//! Keeps an input's rows in their own order, which is no plan property in DataFusion.
//!
//! The optimizer splits files, lets scans steal each other's work, deals batches out under filters
//! and re-sorts memory tables. The operators here call [`pin`] on every child they are given, so
//! they need no optimizer rule and are just as safe when built by hand. After it, reading the
//! partitions one after another gives row order.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::physical_plan::{FileGroup, FileGroupPartitioner, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, PhysicalExpr};
use datafusion::physical_optimizer::output_requirements::OutputRequirementExec;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
    replace_children_if_necessary,
};

use crate::exec::operator::{PartitionMode, TimeJoinExec};

type Plan = Arc<dyn ExecutionPlan>;

/// What becomes of the partitions of a file scan.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Files {
    AsGrouped,
    OnePartition,
    /// Up to this many consecutive stretches, where the files are at least this large.
    Stretches {
        partitions: usize,
        min_bytes: usize,
    },
}

/// Whether each of the node's partitions holds an input's rows in the order it got them.
fn passes_rows_through(plan: &Plan) -> bool {
    let keeps_order = plan.maintains_input_order() == [true]
        && plan.required_input_ordering().iter().all(Option::is_none)
        && !(plan.is::<AggregateExec>() || plan.is::<RepartitionExec>() || plan.is::<SortExec>());
    keeps_order || plan.is::<UnionExec>() || plan.is::<UnnestExec>() || plan.is::<CoalescePartitionsExec>()
}

pub(crate) fn has_row_order(plan: &Plan) -> bool {
    let children = plan.children();
    if let Some(join) = plan.downcast_ref::<TimeJoinExec>() {
        return join.config.mode != PartitionMode::Partitioned;
    }
    if plan.is::<SortExec>() || plan.is::<SortPreservingMergeExec>() || plan.is::<OutputRequirementExec>() {
        return plan.output_partitioning().partition_count() == 1;
    }
    if plan.is::<CoalescePartitionsExec>() && children[0].output_partitioning().partition_count() > 1 {
        return false;
    }
    children.is_empty() || (passes_rows_through(plan) && children.into_iter().all(has_row_order))
}

/// Whether the rows come from a sort that the user asked for. The optimizer drops one that nothing requires.
pub(crate) fn is_sorted_on_request(plan: &Plan) -> bool {
    match plan.children()[..] {
        _ if plan.is::<SortExec>() || plan.is::<SortPreservingMergeExec>() => plan.fetch().is_none(),
        [child] => passes_rows_through(plan) && is_sorted_on_request(child),
        _ => false,
    }
}

/// Makes the optimizer keep the plan's sorts, even by columns that are then dropped. It removes the
/// requirements again once it has placed its own sorts.
pub(crate) fn with_sorts_required(plan: &Plan) -> Result<Plan> {
    if let Some(sort) = plan.downcast_ref::<SortExec>().filter(|sort| sort.fetch().is_none()) {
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
    let children = plan.children().into_iter().map(with_sorts_required).collect::<Result<_>>()?;
    replace_children_if_necessary(Arc::clone(plan), children)
}

/// The scan that all of the plan's rows come from, partition for partition.
pub(crate) fn only_file_scan(plan: &Plan) -> Option<&FileScanConfig> {
    match plan.children()[..] {
        [] => plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref(),
        [child] if passes_rows_through(plan) => only_file_scan(child),
        _ => None,
    }
}

/// The plan, so that its partitions read one after another give row order.
#[cfg(feature = "io")]
pub(crate) fn in_row_order(plan: Plan) -> Result<Plan> {
    pin(plan, Files::OnePartition)
}

pub(crate) fn pin(plan: Plan, files: Files) -> Result<Plan> {
    if let Some(repartition) = plan.downcast_ref::<RepartitionExec>()
        && matches!(repartition.partitioning(), Partitioning::RoundRobinBatch(_))
    {
        return pin(Arc::clone(repartition.input()), files);
    }
    if let Some(scan) = plan.downcast_ref::<DataSourceExec>() {
        return Ok(match scan.data_source().downcast_ref::<FileScanConfig>() {
            Some(config) if config.output_partitioning.is_some() => plan,
            Some(config) => DataSourceExec::from_data_source(pinned(config.clone(), files)),
            None => Arc::new(PinnedScanExec(plan)),
        });
    }
    if !passes_rows_through(&plan) {
        return Ok(plan);
    }
    let children = plan.children().into_iter().map(|child| pin(Arc::clone(child), files));
    let mut children = children.collect::<Result<Vec<_>>>()?;
    let merges_nothing = plan.is::<CoalescePartitionsExec>()
        && plan.fetch().is_none()
        && children[0].output_partitioning().partition_count() == 1;
    if merges_nothing {
        return Ok(children.remove(0));
    }
    without_holding_back(replace_children_if_necessary(plan, children)?)
}

/// A filter holds rows until it has a full batch. On a live input that may be never, and a full batch
/// of large rows may not fit in memory.
pub(crate) fn without_holding_back(plan: Plan) -> Result<Plan> {
    match plan.downcast_ref::<FilterExec>() {
        Some(filter) if filter.batch_size() > 1 => Ok(Arc::new(filter.with_batch_size(1)?)),
        _ => Ok(plan),
    }
}

fn pinned(mut config: FileScanConfig, files: Files) -> FileScanConfig {
    if !matches!(files, Files::AsGrouped) {
        let mut all: Vec<_> = config.file_groups.drain(..).flat_map(FileGroup::into_inner).collect();
        all.sort_by_key(|file| {
            (file.object_meta.location.clone(), file.range.as_ref().map(|range| range.start))
        });
        if all.len() > 1 {
            config.output_ordering.clear();
        }
        config.file_groups = vec![FileGroup::new(all)];
    }
    if let Files::Stretches { partitions, min_bytes } = files
        && config.file_source.supports_repartitioning()
        && !config.file_compression_type.is_compressed()
        && config.limit.is_none()
    {
        let splitter = FileGroupPartitioner::new().with_target_partitions(partitions);
        let stretches =
            splitter.with_repartition_file_min_size(min_bytes).repartition_file_groups(&config.file_groups);
        config.file_groups = stretches.unwrap_or(config.file_groups);
    }
    // A scan that declares its partitioning is neither split again nor shared out while it runs.
    config.output_partitioning = Some(Partitioning::UnknownPartitioning(config.file_groups.len()));
    config.preserve_order = true;
    config
}

/// Hides a scan of something other than files from the optimizer, which would deal its batches out anew.
#[derive(Debug)]
struct PinnedScanExec(Plan);

impl DisplayAs for PinnedScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt_as(format, f)
    }
}

impl ExecutionPlan for PinnedScanExec {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.0.apply_expressions(f)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.0.execute(partition, context)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.0.metrics()
    }
}
