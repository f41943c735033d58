//! `TimeJoinExec` as DataFusion sees it.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err, plan_err};
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_expr::expressions::{Column, cast};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{Distribution, EquivalenceProperties, OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, InputDistributionRequirements,
    Partitioning, PlanProperties,
};
use serde::{Deserialize, Serialize};

use super::input::mode::{InputMode, declares_order};
use super::input::stream::InputStream;
use super::input::watermark_merge::WatermarkMerge;
use super::metrics::{JoinCounts, JoinMetrics};
use super::row_order::pin::{Files, is_sorted_on_request, pin};
use super::stream::{Run, join};
use super::watch::Watch;
use crate::definition::Origin;
use crate::definition::{Condition, InputNames, JoinDefinition, TypedJoin};
use crate::engine::late_rows::LateEventHandler;
use crate::engine::layout::Layout;
use crate::engine::thresholds::Thresholds;
use crate::spec::{Direction, JoinKind, JoinOptions, Side};
use crate::spec::{PerSide, RuleSpec};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum PartitionMode {
    /// One partition reads every partition of both inputs.
    Single,
    /// The same on a cluster, where a task gets all of an input only by asking for one partition.
    SingleTask,
    /// Both inputs are hashed by key, and each partition is joined on its own.
    Partitioned,
}

/// Everything about the operator but its inputs.
#[derive(Debug, Clone)]
pub(crate) struct OperatorConfig {
    pub definition: JoinDefinition,
    pub condition: Option<Condition>,
    pub mode: PartitionMode,
    pub late_handler: Option<Arc<dyn LateEventHandler>>,
    /// Both inputs are filters and projections of the same table.
    pub one_source: bool,
}

/// The operator behind all four joins. It takes two streams of batches, ordered or not.
///
/// SQL and [`TimeJoinExt`](crate::TimeJoinExt) build it for you. To join on computed keys or times by
/// hand, put a projection under it. It keeps its inputs in row order by itself, as long as a memory
/// table under it has not been through the physical optimizer before.
///
/// ```
/// use datafusion_timejoin::datafusion::{physical_plan::collect, prelude::*};
/// use datafusion_timejoin::{JoinKind, JoinOptions, TimeJoinExec};
/// use std::sync::Arc;
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// let ctx = SessionContext::new();
/// let a = ctx.sql("SELECT unnest([10, 20]) AS t").await?.create_physical_plan().await?;
/// let b = ctx.sql("SELECT 21 AS t").await?.create_physical_plan().await?;
/// let options = JoinOptions::new().time("t").within(5);
/// let join = Arc::new(TimeJoinExec::try_new(a, b, JoinKind::Window, options)?);
/// collect(join.clone(), ctx.task_ctx()).await?;
/// assert_eq!((join.counts().pairs, join.counts().a.unmatched), (1, 1));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TimeJoinExec {
    pub(crate) config: OperatorConfig,
    pub(crate) typed: Arc<TypedJoin>,
    pub(crate) watch: Watch,
    inputs: [Plan; 2],
    readings: [InputMode; 2],
    /// Each input's keys in their common types.
    keys: [Vec<Arc<dyn PhysicalExpr>>; 2],
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl TimeJoinExec {
    /// Joins `a` and `b`. It fails if the options do not fit the join or the inputs' columns.
    pub fn try_new(a: Plan, b: Plan, kind: JoinKind, options: JoinOptions) -> Result<Self> {
        let definition = JoinDefinition::new(
            kind,
            options,
            &PerSide::new(&*a.schema(), &*b.schema()).map(InputNames::of),
        )?;
        Self::from_config(
            PerSide::new(a, b),
            OperatorConfig {
                definition,
                condition: None,
                mode: PartitionMode::Single,
                late_handler: None,
                one_source: false,
            },
        )
    }

    /// Sends late and overflowed rows to `handler`.
    #[must_use]
    pub fn with_late_handler(mut self, handler: impl LateEventHandler) -> Self {
        self.config.late_handler = Some(Arc::new(handler));
        self
    }

    /// Returns only the output columns at these positions, and never copies the others.
    pub fn with_projection(mut self, columns: &[usize]) -> Result<Self> {
        let all = &self.config.definition.columns;
        let Some(kept) = columns.iter().map(|index| all.get(*index).cloned()).collect() else {
            return plan_err!("the projection {columns:?} reaches past the join's {} columns", all.len());
        };
        self.config.definition.columns = kept;
        Self::from_config(self.inputs.into(), self.config)
    }

    /// The pairs, and each side's rows by status, so far.
    pub fn counts(&self) -> JoinCounts {
        JoinCounts::from_metrics(&self.metrics.clone_inner())
    }

    /// The time join nearest to the top of `plan`, from which to read [`counts`](Self::counts).
    pub fn find(plan: &Plan) -> Option<&Self> {
        plan.downcast_ref().or_else(|| plan.children().into_iter().find_map(Self::find))
    }

    /// Every time join in `plan`, each after those that feed it.
    #[cfg(feature = "cli")]
    pub(crate) fn all(plan: &Plan) -> Vec<&Self> {
        plan.children().into_iter().flat_map(Self::all).chain(plan.downcast_ref()).collect()
    }

    pub(crate) fn from_config(inputs: PerSide<Plan>, config: OperatorConfig) -> Result<Self> {
        let mut inputs: [Plan; 2] = inputs.into();
        let definition = &config.definition;
        let typed =
            Arc::new(TypedJoin::new(definition, PerSide::new(&inputs[0].schema(), &inputs[1].schema()))?);
        let mut readings = [InputMode::SHUFFLED; 2];
        let mut keys = [Vec::new(), Vec::new()];
        for side in Side::BOTH {
            let (plan, input) = (&mut inputs[side as usize], &definition.inputs[side]);
            if config.mode != PartitionMode::Partitioned {
                let merges = config.mode == PartitionMode::Single && declares_order(plan, input.time.column)?;
                *plan = pin(Arc::clone(plan), if merges { Files::AsGrouped } else { Files::OnePartition })?;
                readings[side as usize] = InputMode::of(plan, side, input, &typed)?;
            }
            let schema = plan.schema();
            for (key, part) in
                input.keys.iter().zip(&typed.key_parts).filter(|(_, part)| part.can_partition())
            {
                let column = Column::new(schema.field(key.column).name(), key.column);
                keys[side as usize].push(cast(Arc::new(column), &schema, part.data_type.clone())?);
            }
        }
        let live = readings.iter().any(|reading| reading.live);
        if let RuleSpec::Temporal {
            direction: direction @ (Direction::Forward | Direction::Nearest),
            tolerance: None,
            ..
        } = typed.rule
            && live
        {
            return plan_err!(
                "on unbounded input, `direction` {direction} needs a `tolerance`, or a row could wait for ever"
            );
        }
        let partitioning = match config.mode {
            PartitionMode::Partitioned => {
                partitioning_by_key(definition, inputs[0].output_partitioning().partition_count())
            }
            _ => Partitioning::UnknownPartitioning(1),
        };
        let boundedness = if live {
            Boundedness::Unbounded { requires_infinite_memory: false }
        } else {
            Boundedness::Bounded
        };
        let columns = EquivalenceProperties::new(Arc::clone(&typed.schema));
        let properties = PlanProperties::new(columns, partitioning, EmissionType::Incremental, boundedness);
        let properties = Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative));
        Ok(Self {
            config,
            typed,
            watch: Watch::default(),
            inputs,
            readings,
            keys,
            properties,
            metrics: Default::default(),
        })
    }

    #[cfg(feature = "cli")]
    pub(crate) fn has_run(&self) -> bool {
        self.metrics.clone_inner().iter().next().is_some()
    }

    pub(crate) fn is_live(&self) -> bool {
        self.properties.boundedness.is_unbounded()
    }

    /// Whether both inputs must be read whole and sorted, so that a shuffle costs no streaming.
    pub(crate) fn sorts_both(&self) -> bool {
        self.readings == [InputMode::SHUFFLED; 2]
    }

    fn new_run(&self, partition: usize, context: Arc<TaskContext>) -> Run {
        let schemas = self.inputs.each_ref().map(|input| input.schema());
        let counts_gaps = self.watch.lock().gaps.is_some();
        let tested = self.config.condition.as_ref().map_or(&[][..], |condition| &condition.columns);
        let thresholds =
            context.session_config().get_extension::<Thresholds>().as_deref().copied().unwrap_or_default();
        let limit = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(bytes) => bytes.min(thresholds.pool_bytes),
            _ => thresholds.pool_bytes,
        };
        Run {
            layouts: Side::BOTH.map(|side| {
                Layout::new(side, &self.config, &self.typed, &schemas[side as usize], counts_gaps)
            }),
            condition_schema: Condition::schema(tested, PerSide::new(&schemas[0], &schemas[1])),
            config: self.config.clone(),
            typed: self.typed.clone(),
            metrics: JoinMetrics::new(&self.metrics, partition),
            watch: self.watch.clone(),
            counts_gaps,
            thresholds,
            batch_size: context.session_config().batch_size(),
            pool_share: limit / self.properties.output_partitioning().partition_count(),
            live: self.is_live(),
            context,
        }
    }

    /// The partitions that each lane reads, in the order in which lanes win ties.
    fn lanes(&self, partition: usize) -> Vec<(Side, Vec<usize>)> {
        let first = self.typed.rule.first();
        let of_side = |side: Side| {
            let all = 0..self.inputs[side as usize].output_partitioning().partition_count();
            match self.config.mode {
                PartitionMode::Partitioned => vec![(side, vec![partition])],
                _ if self.readings[side as usize].merged => all.map(|one| (side, vec![one])).collect(),
                _ => vec![(side, all.collect())],
            }
        };
        [of_side(first), of_side(first.other())].concat()
    }
}

fn partitioning_by_key(definition: &JoinDefinition, partitions: usize) -> Partitioning {
    let shown = |key: usize| {
        let is_key = |origin| matches!(origin, Origin::Key { index, .. } if index == key);
        let place = definition.columns.iter().position(|column| is_key(column.origin))?;
        Some(Arc::new(Column::new(&definition.columns[place].name, place)) as Arc<dyn PhysicalExpr>)
    };
    match (0..definition.inputs.a.keys.len()).map(shown).collect() {
        Some(keys) => Partitioning::Hash(keys, partitions),
        None => Partitioning::UnknownPartitioning(partitions),
    }
}

impl DisplayAs for TimeJoinExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let OperatorConfig { definition, condition, mode, .. } = &self.config;
        let mode = if *mode == PartitionMode::Partitioned { "partitioned" } else { "single" };
        let mut details = vec![format!("join={}", definition.kind), definition.options.to_string()];
        details.extend(condition.iter().map(|condition| format!("condition={}", condition.expr)));
        details.extend([
            format!("mode={mode}"),
            format!("A=[{}]", self.readings[0]),
            format!("B=[{}]", self.readings[1]),
        ]);
        match format {
            DisplayFormatType::TreeRender => f.write_str(&details.join("\n")),
            _ => write!(f, "TimeJoinExec: {}", details.join(", ")),
        }
    }
}

impl ExecutionPlan for TimeJoinExec {
    fn name(&self) -> &str {
        "TimeJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        match self.config.mode {
            PartitionMode::Single => {
                let whole = |order: Option<_>| {
                    order.map_or(Distribution::UnspecifiedDistribution, |_| Distribution::SinglePartition)
                };
                InputDistributionRequirements::new(
                    self.required_input_ordering().into_iter().map(whole).collect(),
                )
            }
            PartitionMode::SingleTask => {
                InputDistributionRequirements::new(vec![Distribution::SinglePartition; 2])
            }
            PartitionMode::Partitioned => InputDistributionRequirements::co_partitioned(
                self.keys.clone().map(Distribution::KeyPartitioned).to_vec(),
            ),
        }
    }

    /// The operator sorts for itself, but keeps an order that the user gave an input.
    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let given = |input: &Plan| {
            input.output_ordering().filter(|_| is_sorted_on_request(input)).cloned().map(Into::into)
        };
        self.inputs.iter().map(given).collect()
    }

    /// Otherwise DataFusion leaves two inputs of one partition each as they are.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![self.config.mode == PartitionMode::Partitioned; 2]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.config.condition.as_ref().map_or(Ok(TreeNodeRecursion::Continue), |condition| f(&condition.expr))
    }

    /// The logical plan can prune only the columns that come from an input, and not `gap` and the like.
    fn try_swapping_with_projection(&self, projection: &ProjectionExec) -> Result<Option<Plan>> {
        let mut read: Vec<usize> = projection
            .expr()
            .iter()
            .flat_map(|output| collect_columns(&output.expr))
            .map(|column| column.index())
            .collect();
        read.sort_unstable();
        read.dedup();
        if read.len() == self.config.definition.columns.len() {
            return Ok(None);
        }
        let join =
            Self::from_config(self.inputs.clone().into(), self.config.clone())?.with_projection(&read)?;
        let moved = |expr: Arc<dyn PhysicalExpr>| match expr.downcast_ref::<Column>() {
            Some(column) => Ok(Transformed::yes(Arc::new(Column::new(
                column.name(),
                read.partition_point(|index| *index < column.index()),
            )) as _)),
            None => Ok(Transformed::no(expr)),
        };
        let outputs = projection
            .expr()
            .iter()
            .map(|output| Ok((Arc::clone(&output.expr).transform_up(moved)?.data, output.alias.clone())));
        Ok(Some(Arc::new(ProjectionExec::try_new(outputs.collect::<Result<Vec<_>>>()?, Arc::new(join))?)))
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let Ok(inputs) = <[_; 2]>::try_from(children) else {
            return internal_err!("a time join has two inputs");
        };
        Ok(Arc::new(Self::from_config(inputs.into(), self.config.clone())?))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let counts = self.inputs.each_ref().map(|input| input.output_partitioning().partition_count());
        if partition >= self.properties.output_partitioning().partition_count()
            || (self.config.mode == PartitionMode::Partitioned && counts[0] != counts[1])
        {
            return internal_err!("a time join over {counts:?} partitions has no partition {partition}");
        }
        let run = Arc::new(self.new_run(partition, context));
        let (lanes, readings, inputs) = (self.lanes(partition), self.readings, self.inputs.clone());
        // Nothing starts until the stream is first polled.
        let batches = async_try_stream(move |emitter| async move {
            let start = |(side, partitions): (Side, Vec<usize>)| {
                let (reading, input) = (readings[side as usize], Arc::clone(&inputs[side as usize]));
                (side, reading, InputStream::spawn(Arc::clone(&run), side, reading, input, partitions))
            };
            let sequencer = WatermarkMerge::new(Arc::clone(&run), lanes.into_iter().map(start).collect());
            join(run, sequencer, emitter).await
        });
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
