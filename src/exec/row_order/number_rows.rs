//! Turns row order into a column, so that rows can be shuffled and still break ties the same way.
//!
//! A row's number is the rank of its partition, and then its place within that. After the shuffle, the join sorts by
//! time and then by this number, which gives the order that a single task would have seen.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::datasource::physical_plan::FileGroup;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::filter_pushdown::{FilterDescription, FilterPushdownPhase};
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::StreamExt;

use super::pin::{Files, pin};
use super::trace::only_file_scan;
use crate::definition::ROW_NUMBER;

/// A partition's rank stands above this many bits of counter.
const COUNTER_BITS: u32 = 44;

/// The file and byte at which a partition starts.
pub(crate) type Start = Option<(String, i64)>;

fn start_of(group: &FileGroup) -> Start {
    let file = group.iter().next()?;
    Some((
        file.object_meta.location.to_string(),
        file.range.as_ref().map_or(0, |range| range.start),
    ))
}

#[derive(Debug)]
pub(crate) struct NumberRowsExec {
    input: Arc<dyn ExecutionPlan>,
    /// The starts of a file scan's partitions, in order. A cluster's task sees only its own
    /// partitions, and numbers them from zero, so the partition index says nothing there.
    pub starts: Vec<Start>,
    properties: Arc<PlanProperties>,
}

impl NumberRowsExec {
    pub fn try_new(
        input: Arc<dyn ExecutionPlan>,
        partitions: usize,
        min_bytes: usize,
    ) -> Result<Self> {
        let input = pin(
            input,
            Files::Stretches {
                partitions,
                min_bytes,
            },
        )?;
        let starts =
            only_file_scan(&input).map(|scan| scan.file_groups.iter().map(start_of).collect());
        Self::with_starts(input, starts.unwrap_or_default())
    }

    pub fn with_starts(input: Arc<dyn ExecutionPlan>, starts: Vec<Start>) -> Result<Self> {
        let input = pin(input, Files::AsGrouped)?;
        let mut fields = input.schema().fields().to_vec();
        fields.push(Arc::new(Field::new(ROW_NUMBER, DataType::Int64, false)));
        let partitioning = match input.output_partitioning() {
            by_key @ Partitioning::Hash(..) => by_key.clone(),
            other => Partitioning::UnknownPartitioning(other.partition_count()),
        };
        let columns = EquivalenceProperties::new(Arc::new(Schema::new(fields)));
        let columns = columns.extend(input.equivalence_properties().clone())?;
        let properties = PlanProperties::new(
            columns,
            partitioning,
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Ok(Self {
            input,
            starts,
            properties: Arc::new(properties),
        })
    }

    fn rank(&self, partition: usize) -> Option<usize> {
        if self.starts.is_empty() {
            return Some(partition);
        }
        let start = start_of(only_file_scan(&self.input)?.file_groups.get(partition)?);
        self.starts.iter().position(|other| *other == start)
    }
}

impl DisplayAs for NumberRowsExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for NumberRowsExec {
    fn name(&self) -> &str {
        "NumberRowsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Arc::new(
            Statistics::new_unknown(&self.schema()).with_num_rows(inputs[0].num_rows),
        ))
    }

    /// The numbers only break ties, so gaps in them do no harm.
    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        above: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        FilterDescription::from_children(above, &self.children())
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::with_starts(
            children.remove(0),
            self.starts.clone(),
        )?))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rank = self.rank(partition);
        let rank = rank.ok_or_else(|| {
            internal_datafusion_err!("the files under a time join were regrouped")
        })?;
        let (schema, mut next) = (self.schema(), (rank as i64) << COUNTER_BITS);
        let numbered = self.input.execute(partition, context)?.map(move |batch| {
            let batch = batch?;
            let first = next;
            next += batch.num_rows() as i64;
            let mut columns = batch.columns().to_vec();
            columns.push(Arc::new(Int64Array::from_iter_values(first..next)));
            Ok(RecordBatch::try_new(Arc::clone(&schema), columns)?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            numbered,
        )))
    }
}
