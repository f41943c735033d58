//! `TimeJoinExec` as DataFusion sees it.
//!
//! This is the `ExecutionPlan` trait and the text in `EXPLAIN`. The methods are short, and hand over to `properties`,
//! `pushdown` and `running`.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{Result, Statistics, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{Distribution, OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::filter_pushdown::{
    ChildFilterDescription, ChildPushdownResult, FilterDescription, FilterPushdownPhase,
    FilterPushdownPropagation,
};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, EmptyRecordBatchStream, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, PlanProperties,
};

use super::config::{OperatorConfig, PartitionMode};
use super::join_input::JoinInput;
use super::operator::TimeJoinExec;
use super::properties::statistics;
use super::pushdown::{filters_for_inputs, with_filters};
use super::row_order::is_sorted_on_request;
use super::running::assembly::streams;
use crate::spec::PerSide;

type Plan = Arc<dyn ExecutionPlan>;

impl DisplayAs for TimeJoinExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let OperatorConfig {
            definition,
            pair_filter,
            mode,
            ..
        } = &self.config;
        let mode = if *mode == PartitionMode::Partitioned {
            "partitioned"
        } else {
            "single"
        };
        let mut details = vec![
            format!("join={}", definition.kind),
            definition.options.to_string(),
        ];
        details.extend(
            pair_filter
                .iter()
                .map(|pair_filter| format!("pair_filter={}", pair_filter.expr)),
        );
        details.push(format!("mode={mode}"));
        let working = self.working_partitions();
        if working < self.properties.output_partitioning().partition_count() {
            details.push(format!("working_partitions={working}"));
        }
        details.extend([
            format!("A=[{}]", self.inputs.a.mode),
            format!("B=[{}]", self.inputs.b.mode),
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
        self.inputs.iter().map(|input| &input.plan).collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        match self.config.mode {
            PartitionMode::Single => {
                let whole = |order: Option<_>| {
                    order.map_or(Distribution::UnspecifiedDistribution, |_| {
                        Distribution::SinglePartition
                    })
                };
                InputDistributionRequirements::new(
                    self.required_input_ordering()
                        .into_iter()
                        .map(whole)
                        .collect(),
                )
            }
            PartitionMode::SingleTask => {
                InputDistributionRequirements::new(vec![Distribution::SinglePartition; 2])
            }
            PartitionMode::Partitioned => InputDistributionRequirements::co_partitioned(
                self.inputs
                    .iter()
                    .map(|input| {
                        Distribution::KeyPartitioned(input.keys.iter().flatten().cloned().collect())
                    })
                    .collect(),
            ),
        }
    }

    /// The operator sorts for itself, but keeps an order that the user gave an input.
    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let given = |input: &Plan| {
            input
                .output_ordering()
                .filter(|_| is_sorted_on_request(input))
                .cloned()
                .map(Into::into)
        };
        self.children().into_iter().map(given).collect()
    }

    /// Otherwise DataFusion leaves two inputs of one partition each as they are.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![self.config.mode == PartitionMode::Partitioned; 2]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let OperatorConfig {
            pair_filter,
            criteria,
            ..
        } = &self.config;
        pair_filter
            .iter()
            .chain(criteria.iter())
            .apply_until_stop(|own| f(&own.expr))
    }

    /// The logical plan can prune only the columns that come from an input, and not `gap` and the like.
    fn try_swapping_with_projection(&self, projection: &ProjectionExec) -> Result<Option<Plan>> {
        let read = projection
            .expr()
            .iter()
            .flat_map(|output| collect_columns(&output.expr));
        let mut read: Vec<usize> = read.map(|column| column.index()).collect();
        read.sort_unstable();
        read.dedup();
        if read.len() == self.typed.columns.len() {
            return Ok(None);
        }

        let join = Self::from_config(self.plans(), self.config.clone())?.with_projection(&read)?;
        let moved = |expr: Arc<dyn PhysicalExpr>| {
            let Some(column) = expr.downcast_ref::<Column>() else {
                return Ok(Transformed::no(expr));
            };
            let place = read.partition_point(|index| *index < column.index());
            Ok(Transformed::yes(
                Arc::new(Column::new(column.name(), place)) as _,
            ))
        };
        let outputs = projection.expr().iter();
        let outputs = outputs.map(|output| {
            Ok((
                Arc::clone(&output.expr).transform_up(moved)?.data,
                output.alias.clone(),
            ))
        });
        let projection =
            ProjectionExec::try_new(outputs.collect::<Result<Vec<_>>>()?, Arc::new(join))?;
        Ok(Some(Arc::new(projection)))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        let reads_its_own = self.config.mode == PartitionMode::Partitioned
            && self.working_partitions() == self.inputs.a.partitions();
        vec![ChildStats::At(partition.filter(|_| reads_its_own)); 2]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Arc::new(statistics(&self.typed, inputs)))
    }

    /// Later phases bring filters that change as the query runs, which could split a key's rows.
    fn gather_filters_for_pushdown(
        &self,
        phase: FilterPushdownPhase,
        above: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        let PerSide { a, b } = match phase {
            FilterPushdownPhase::Pre => filters_for_inputs(self.shown(), &self.config, &above)?,
            FilterPushdownPhase::Post => PerSide::default(),
        };
        let child = |own| ChildFilterDescription::all_unsupported(&above).with_self_filters(own);
        Ok(FilterDescription::new()
            .with_child(child(a))
            .with_child(child(b)))
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        result: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Plan>> {
        let [a, b] = &result.self_filters[..] else {
            return internal_err!("a time join has two inputs");
        };
        let offered = PerSide::new(a, b);
        // The optimizer makes this call on every operator, which is how the join learns of it.
        if self.config.is_being_optimized && offered.iter().all(|filters| filters.is_empty()) {
            return Ok(FilterPushdownPropagation::all_unsupported(result));
        }

        let plans = PerSide::try_from_fn(|side| {
            with_filters(Arc::clone(&self.inputs[side].plan), offered[side])
        })?;
        let config = OperatorConfig {
            is_being_optimized: true,
            ..self.config.clone()
        };
        let join = Arc::new(self.rebuilt(plans, config)?);
        Ok(FilterPushdownPropagation::all_unsupported(result).with_updated_node(join))
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let Ok([a, b]) = <[_; 2]>::try_from(children) else {
            return internal_err!("a time join has two inputs");
        };
        Ok(Arc::new(Self::from_config(
            PerSide::new(a, b),
            self.config.clone(),
        )?))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let PerSide { a, b } = self.inputs.each_ref().map(JoinInput::partitions);
        if partition >= self.properties.output_partitioning().partition_count()
            || (self.config.mode == PartitionMode::Partitioned && a != b)
        {
            return internal_err!(
                "a time join over {a} and {b} partitions has no partition {partition}"
            );
        }
        let working = self.working_partitions();
        match self.config.local_partitions {
            None => Ok(streams(self, partition..partition + 1, &context)?.remove(0)),
            Some(_) if partition >= working => {
                Ok(Box::pin(EmptyRecordBatchStream::new(self.schema())))
            }
            Some(_) => self
                .unclaimed
                .claim(partition, || streams(self, 0..working, &context)),
        }
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
