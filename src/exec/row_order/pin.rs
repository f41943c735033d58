//! Takes back what the optimizer has done to the order of rows, and keeps it from doing more.
//!
//! DataFusion splits files, lets partitions steal work, and deals batches out in turn. All three would change which of
//! two equal rows pairs. The operator pins each child it is given, so its partitions, read in turn, give row order.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::datasource::physical_plan::{FileGroup, FileGroupPartitioner, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};

use super::pinned_scan::PinnedScanExec;
use super::trace::passes_rows_through;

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
    let children = plan
        .children()
        .into_iter()
        .map(|child| pin(Arc::clone(child), files));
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
        let mut all: Vec<_> = config
            .file_groups
            .drain(..)
            .flat_map(FileGroup::into_inner)
            .collect();
        all.sort_by_key(|file| {
            (
                file.object_meta.location.clone(),
                file.range.as_ref().map(|range| range.start),
            )
        });
        if all.len() > 1 {
            config.output_ordering.clear();
        }
        config.file_groups = vec![FileGroup::new(all)];
    }
    if let Files::Stretches {
        partitions,
        min_bytes,
    } = files
        && config.file_source.supports_repartitioning()
        && !config.file_compression_type.is_compressed()
        && config.limit.is_none()
    {
        let splitter = FileGroupPartitioner::new().with_target_partitions(partitions);
        let stretches = splitter
            .with_repartition_file_min_size(min_bytes)
            .repartition_file_groups(&config.file_groups);
        config.file_groups = stretches.unwrap_or(config.file_groups);
    }
    // A scan that declares its partitioning is neither split again nor shared out while it runs.
    config.output_partitioning = Some(Partitioning::UnknownPartitioning(config.file_groups.len()));
    config.preserve_order = true;
    config
}
