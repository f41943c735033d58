//! Decodes the row groups of a Parquet scan side by side, and passes their batches on in order.
//!
//! DataFusion gets its speed from reading a file in several partitions, whose batches arrive in any order. A join needs
//! row order, so here the later row groups are decoded ahead and wait, within a limit of bytes.

use std::collections::VecDeque;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::parquet::file::metadata::RowGroupMetaData;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, replace_children_if_necessary,
};
use futures::{StreamExt, TryStreamExt, stream};

use super::footers::ParquetScan;
use super::trace::passes_rows_through;
use crate::columnar::footprint;
use crate::exec::read_ahead::ReadAhead;
use crate::exec::resources::resources_in;

type Plan = Arc<dyn ExecutionPlan>;

const MOST_DECODERS: usize = 4;
/// What a decoder may have ready before its turn: a usual row group of narrow rows.
const DECODED_BYTES: usize = 32 << 20;
/// The decoders that work ahead hold at most this much, and an eighth of the memory limit.
const MOST_BYTES_AHEAD: usize = 256 << 20;

/// For an input of a join, which may use so many threads.
pub(crate) fn with_parallel_scans(plan: Plan, threads: usize) -> Result<Plan> {
    if passes_rows_through(&plan) {
        let children = plan
            .children()
            .into_iter()
            .map(|child| with_parallel_scans(Arc::clone(child), threads));
        let children = children.collect::<Result<_>>()?;
        return replace_children_if_necessary(plan, children);
    }

    let decoders =
        (threads / plan.output_partitioning().partition_count().max(1)).min(MOST_DECODERS);
    let is_whole = decoders > 1 && plan.fetch().is_none() && plan.downcast_delegate().is_none();
    Ok(
        match is_whole.then(|| ParquetScan::of(plan.as_ref())).flatten() {
            Some(scan) => Arc::new(ParallelScanExec {
                plan,
                scan: Arc::new(scan),
                decoders,
            }),
            None => plan,
        },
    )
}

/// To all else it is the scan that it wraps.
#[derive(Debug)]
struct ParallelScanExec {
    plan: Plan,
    scan: Arc<ParquetScan>,
    decoders: usize,
}

/// Consecutive row groups of a file.
struct Stretch {
    file: PartitionedFile,
    /// What decoding it ahead of its turn may hold.
    bytes: usize,
}

impl Stretch {
    fn of(file: PartitionedFile, stored_bytes: u64) -> Self {
        Self {
            file,
            bytes: DECODED_BYTES.saturating_add(stored_bytes as usize),
        }
    }

    /// Small row groups stay together until they have `least_bytes`.
    async fn all_in(scan: &ParquetScan, file: PartitionedFile, least_bytes: usize) -> Vec<Self> {
        let size = file.effective_size();
        let footer = if size > least_bytes as u64 {
            scan.footer(&file).await
        } else {
            None
        };
        let starts = footer.and_then(|footer| {
            footer
                .row_groups()
                .iter()
                .map(start_of)
                .collect::<Option<Vec<_>>>()
        });
        let Some(starts) = starts.filter(|starts| starts.is_sorted()) else {
            return vec![Self::of(file, size)];
        };

        let (first, end) = file.range();
        let mut cuts = vec![first];
        for start in starts.into_iter().filter(|start| *start < end) {
            if start >= cuts[cuts.len() - 1] + least_bytes as u64 {
                cuts.push(start);
            }
        }
        cuts.push(end);
        cuts.windows(2)
            .map(|cut| {
                Self::of(
                    file.clone().with_range(cut[0] as i64, cut[1] as i64),
                    cut[1] - cut[0],
                )
            })
            .collect()
    }

    fn decode(self, scan: &FileScanConfig, context: Arc<TaskContext>) -> ReadAhead<RecordBatch> {
        let mut config = scan.clone();
        config.file_groups = vec![FileGroup::new(vec![self.file])];
        let plan = DataSourceExec::from_data_source(config);
        ReadAhead::spawn(DECODED_BYTES, |sender| async move {
            let mut batches = plan.execute(0, context)?;
            while let Some(batch) = batches.try_next().await? {
                let bytes = footprint(batch.columns());
                sender.send(batch, bytes).await?;
            }
            Ok(())
        })
    }
}

/// The byte by which DataFusion gives a row group to a range of its file.
fn start_of(group: &RowGroupMetaData) -> Option<u64> {
    let column = group.columns().first()?;
    column
        .dictionary_page_offset()
        .unwrap_or(column.data_page_offset())
        .try_into()
        .ok()
}

impl DisplayAs for ParallelScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.plan.fmt_as(format, f)?;
        let separator = if format == DisplayFormatType::TreeRender {
            ""
        } else {
            ", "
        };
        write!(f, "{separator}decoders={}", self.decoders)
    }
}

impl ExecutionPlan for ParallelScanExec {
    fn name(&self) -> &str {
        self.plan.name()
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(self.plan.as_ref())
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.plan.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.plan.apply_expressions(f)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.plan.statistics_from_inputs(inputs, args)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let partitions = self.plan.output_partitioning().partition_count();
        let resources = resources_in(&context, partitions);
        let (scan, decoders) = (Arc::clone(&self.scan), self.decoders);
        let most_ahead = (resources.pool_share / 8).min(MOST_BYTES_AHEAD / partitions);
        if most_ahead <= DECODED_BYTES {
            return self.plan.execute(partition, context);
        }

        let batches = async_try_stream(move |mut emitter| async move {
            let mut template = scan.config.clone();
            let files = std::mem::take(&mut template.file_groups)
                .swap_remove(partition)
                .into_inner();
            template.output_partitioning = Some(Partitioning::UnknownPartitioning(1));
            let stretches = stream::iter(files)
                .then(|file| Stretch::all_in(&scan, file, resources.thresholds.batch_bytes));
            let mut stretches = pin!(stretches.flat_map(stream::iter).boxed().peekable());

            let mut running: VecDeque<(ReadAhead<RecordBatch>, usize)> = VecDeque::new();
            loop {
                let count = running.len();
                let ahead = running
                    .iter()
                    .skip(1)
                    .map(|(_, bytes)| bytes)
                    .sum::<usize>();
                let has_room = |next: &Stretch| {
                    count == 0 || (count < decoders && ahead + next.bytes <= most_ahead)
                };
                if let Some(stretch) = stretches.as_mut().next_if(has_room).await {
                    let bytes = stretch.bytes;
                    running.push_back((stretch.decode(&template, Arc::clone(&context)), bytes));
                    continue;
                }

                let Some((mut oldest, _)) = running.pop_front() else {
                    return Ok(());
                };
                while let Some(batch) = oldest.next().await? {
                    emitter.emit(batch).await;
                }
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }

    /// The scans of the stretches count into those of the whole.
    fn metrics(&self) -> Option<MetricsSet> {
        self.plan.metrics()
    }
}
