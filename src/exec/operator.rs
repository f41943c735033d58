//! `TimeJoinExec`: building one, and reading what it has counted.
//!
//! One operator serves every kind of join, since only the rule inside the engine differs. It is immutable: each change
//! by the optimizer builds a new one from the same configuration, which shares the old one's counts.

use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{ExecutionPlan, PlanProperties};

use super::config::{OperatorConfig, PartitionMode};
use super::input::{FeedingJoin, FilteredSource, InputMode, Upstream, declares_order};
use super::join_input::JoinInput;
use super::metrics::JoinCounts;
use super::properties::{Shown, ascending_columns, properties};
use super::row_order::{
    Files, gives_row_order, pin, sources_of_order, with_parallel_scans, without_unproven_orders,
};
use super::running::partitions::Unclaimed;
use super::watch::Watch;
use crate::definition::{InputNames, JoinDefinition, Scope, TypedJoin};
use crate::engine::LateEventHandler;
use crate::expression::Functions;
use crate::spec::{JoinKind, JoinOptions, PerSide, Side};

type Plan = Arc<dyn ExecutionPlan>;

/// The operator behind all the joins. It takes two streams of batches, ordered or not.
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
    pub(super) inputs: PerSide<JoinInput>,
    pub(super) properties: Arc<PlanProperties>,
    pub(super) metrics: ExecutionPlanMetricsSet,
    pub(super) unclaimed: Unclaimed,
}

impl TimeJoinExec {
    /// Joins `a` and `b`.
    ///
    /// # Errors
    ///
    /// If the options do not fit the join or the inputs' columns, or if an unbounded input would have to be sorted.
    pub fn try_new(a: Plan, b: Plan, kind: JoinKind, options: JoinOptions) -> Result<Self> {
        Self::by_hand(PerSide::new(a, b), kind, options, Functions::BuiltIn)
    }

    /// The same, where the SQL in the options can call the functions of this session, and not only
    /// DataFusion's own.
    ///
    /// # Errors
    ///
    /// As for [`try_new`](Self::try_new).
    pub fn try_new_with_state(
        a: Plan,
        b: Plan,
        kind: JoinKind,
        options: JoinOptions,
        state: &SessionState,
    ) -> Result<Self> {
        Self::by_hand(PerSide::new(a, b), kind, options, Functions::Of(state))
    }

    fn by_hand(
        plans: PerSide<Plan>,
        kind: JoinKind,
        options: JoinOptions,
        functions: Functions,
    ) -> Result<Self> {
        let schemas = plans.each_ref().map(|plan| plan.schema());
        let schemas = schemas.each_ref().map(AsRef::as_ref);
        let definition = JoinDefinition::new(kind, options, &schemas.map(InputNames::of))?;
        let config = OperatorConfig::planned(
            definition.clone(),
            &Scope::new(&definition, schemas),
            functions,
        )?;
        Self::from_config(plans.try_map(without_unproven_orders)?, config)
    }

    /// Sends late and overflowed rows to `handler`.
    #[must_use]
    pub fn with_late_handler(mut self, handler: impl LateEventHandler) -> Self {
        self.config.late_handler = Some(Arc::new(handler));
        self
    }

    /// Returns only the output columns at these positions, and never copies the others.
    ///
    /// # Errors
    ///
    /// If a position is past the last column.
    pub fn with_projection(mut self, columns: &[usize]) -> Result<Self> {
        let all = &self.config.definition.columns;
        let Some(kept) = columns
            .iter()
            .map(|index| all.get(*index).cloned())
            .collect()
        else {
            return plan_err!(
                "the projection {columns:?} reaches past the join's {} columns",
                all.len()
            );
        };
        self.config.definition.columns = kept;
        Self::from_config(self.plans(), self.config)
    }

    /// The pairs, and each side's rows by status, so far.
    pub fn counts(&self) -> JoinCounts {
        JoinCounts::from_metrics(&self.metrics.clone_inner())
    }

    /// The time join nearest to the top of `plan`, from which to read [`counts`](Self::counts).
    pub fn find(plan: &Plan) -> Option<&Self> {
        plan.downcast_ref()
            .or_else(|| plan.children().into_iter().find_map(Self::find))
    }

    /// Every time join in `plan`, each after those that feed it.
    #[cfg(feature = "io")]
    pub(crate) fn all(plan: &Plan) -> Vec<&Self> {
        plan.children()
            .into_iter()
            .flat_map(Self::all)
            .chain(plan.downcast_ref())
            .collect()
    }

    pub(crate) fn from_config(plans: PerSide<Plan>, config: OperatorConfig) -> Result<Self> {
        let schemas = plans.each_ref().map(|plan| plan.schema());
        let typed = Arc::new(TypedJoin::with_aggregation(
            &config.definition,
            schemas.each_ref().map(AsRef::as_ref),
            config.aggregation.clone(),
        )?);
        let inputs = PerSide::try_from_fn(|side| input(&plans[side], side, &typed, config.mode))?;

        if let Some(option) = typed.spec.waits_without_limit()
            && inputs.iter().any(|input| input.mode.live)
        {
            return plan_err!(
                "on unbounded input, {option} needs a `tolerance`, or a row could wait for ever"
            );
        }
        Ok(Self {
            properties: Arc::new(properties(
                Shown {
                    join: &typed,
                    inputs: &inputs,
                },
                &config,
            )?),
            config,
            typed,
            watch: Watch::default(),
            inputs,
            metrics: ExecutionPlanMetricsSet::new(),
            unclaimed: Unclaimed::default(),
        })
    }

    /// For the end of optimization, when its scans will not change any more.
    pub(crate) fn finished(&self, threads: usize, is_order_read: bool) -> Result<Self> {
        let threads_of_input = if self.config.mode == PartitionMode::Single {
            threads / 2
        } else {
            1
        };
        let plans = self
            .plans()
            .try_map(|plan| with_parallel_scans(plan, threads_of_input))?;
        self.rebuilt(
            plans,
            OperatorConfig {
                is_being_optimized: false,
                is_order_free: !is_order_read && self.splits_by_key(),
                ..self.config.clone()
            },
        )
    }

    /// Whoever holds this one can still read the counts.
    pub(super) fn rebuilt(&self, plans: PerSide<Plan>, config: OperatorConfig) -> Result<Self> {
        Ok(Self {
            metrics: self.metrics.clone(),
            ..Self::from_config(plans, config)?
        })
    }

    pub(super) fn shown(&self) -> Shown<'_> {
        Shown {
            join: &self.typed,
            inputs: &self.inputs,
        }
    }

    /// How many of its partitions have rows.
    pub(super) fn working_partitions(&self) -> usize {
        let all = self.properties.output_partitioning().partition_count();
        self.config.working_partitions(all)
    }

    pub(crate) fn plans(&self) -> PerSide<Plan> {
        self.inputs.each_ref().map(|input| Arc::clone(&input.plan))
    }

    #[cfg(feature = "io")]
    pub(crate) fn has_run(&self) -> bool {
        self.metrics.clone_inner().iter().next().is_some()
    }

    pub(crate) fn is_live(&self) -> bool {
        self.properties.boundedness.is_unbounded()
    }

    /// Whether it has keys that can be joined apart at no cost in streaming, since both inputs are read whole anyway.
    /// `sorted`, `lateness`, `stream` and `arrival` all rest on one order across all keys.
    pub(crate) fn splits_by_key(&self) -> bool {
        let sorts_both = self
            .inputs
            .iter()
            .all(|input| input.mode == InputMode::SHUFFLED);
        sorts_both && self.typed.spec.is_in_time_order() && !self.typed.key_parts.is_empty()
    }
}

/// A time join gives its output a row order if it runs as one task.
pub(crate) fn has_row_order(plan: &Plan) -> bool {
    sources_of_order(plan)
        .into_iter()
        .all(|source| match source.downcast_ref::<TimeJoinExec>() {
            Some(join) => join.config.mode != PartitionMode::Partitioned,
            None => gives_row_order(source),
        })
}

fn input(plan: &Plan, side: Side, typed: &TypedJoin, mode: PartitionMode) -> Result<JoinInput> {
    if mode == PartitionMode::Partitioned {
        return JoinInput::new(Arc::clone(plan), InputMode::SHUFFLED, side, typed);
    }

    let time = typed.inputs[side].time.column;
    let merges = mode == PartitionMode::Single && declares_order(plan, time)?;
    let plan = pin(
        Arc::clone(plan),
        if merges {
            Files::AsGrouped
        } else {
            Files::OnePartition
        },
    )?;

    let below = FilteredSource::of(&plan, time)?;
    let feeding = below.source.downcast_ref::<TimeJoinExec>();
    let place = below.time.downcast_ref().map(Column::index);
    let ascends_in = |join: &TimeJoinExec| {
        place.is_some_and(|place| ascending_columns(join.shown()).contains(&place))
    };
    let has_row_order = has_row_order(&plan);
    // On a cluster, the partitions of an earlier stage come in any order.
    let can_merge = mode == PartitionMode::Single || has_row_order;
    let upstream = Upstream {
        has_row_order,
        is_in_time_order: can_merge
            && (declares_order(&plan, time)? || feeding.is_some_and(ascends_in)),
        join: feeding.map(|join| FeedingJoin {
            join: &join.typed,
            time: place,
        }),
    };
    let mode = InputMode::of(&plan, side, typed, upstream)?;
    JoinInput::new(plan, mode, side, typed)
}
