//! The output's equal columns, its partitioning, and when its rows leave.
//!
//! These make up DataFusion's `PlanProperties`. A partitioned join stays partitioned by its keys, so a `GROUP BY` of
//! those above it needs no further shuffle.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{
    Boundedness, EmissionType, EvaluationType, SchedulingType,
};
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning, PlanProperties};

use super::ordering::orderings;
use super::shown::Shown;
use crate::engine::OrderMethod;
use crate::exec::config::{OperatorConfig, PartitionMode};
use crate::exec::join_input::{JoinInput, column_at};
use crate::spec::{JoinKind, JoinSpec, Side};

pub(crate) fn properties(shown: Shown, config: &OperatorConfig) -> Result<PlanProperties> {
    let partitioning = match config.mode {
        PartitionMode::Partitioned => partitioning_by_key(shown, config),
        _ => Partitioning::UnknownPartitioning(1),
    };
    let boundedness = match shown.inputs.iter().any(|input| input.mode.live) {
        true => Boundedness::Unbounded {
            requires_infinite_memory: !config.is_being_optimized && grows_without_end(shown),
        },
        false => Boundedness::Bounded,
    };
    let properties = PlanProperties::new(
        equivalences(shown, config)?,
        partitioning,
        emission(shown, config),
        boundedness,
    );
    // The inputs are read in tasks of their own, ahead of demand.
    Ok(properties
        .with_evaluation_type(EvaluationType::Eager)
        .with_scheduling_type(SchedulingType::Cooperative))
}

/// Without a `tolerance`, the newest version of every key that has ever come is kept. So are its
/// aggregates without a `lower`, and its prevailing row.
fn grows_without_end(Shown { join, inputs }: Shown) -> bool {
    let keeps_every_key =
        has_no_tolerance(&join.spec) || join.spec.aggregates_all_earlier() || join.spec.prevailing;
    let grows = |input: &JoinInput| {
        input.plan.boundedness()
            == Boundedness::Unbounded {
                requires_infinite_memory: true,
            }
    };
    (keeps_every_key && inputs.b.mode.live && !join.key_parts.is_empty())
        || inputs.iter().any(grows)
}

fn has_no_tolerance(spec: &JoinSpec) -> bool {
    spec.kind == JoinKind::Temporal && spec.tolerance.is_none()
}

fn equivalences(shown: Shown, config: &OperatorConfig) -> Result<EquivalenceProperties> {
    let schema = &shown.join.schema;
    let mut properties = EquivalenceProperties::new(Arc::clone(schema));
    for key in 0..shown.inputs.a.keys.len() {
        for pair in shown.key(key).windows(2) {
            properties
                .add_equal_conditions(column_at(schema, pair[0]), column_at(schema, pair[1]))?;
        }
    }
    if !config.is_order_free {
        properties.add_orderings(orderings(shown, config.mode)?.into_iter().map(|by| [by]));
    }
    Ok(properties)
}

/// Inputs that are split by ranges of the key serve the join just as well, but give no hash.
fn partitioning_by_key(shown: Shown, config: &OperatorConfig) -> Partitioning {
    let is_hashed_by_keys = |input: &JoinInput| {
        let Partitioning::Hash(exprs, _) = input.plan.output_partitioning() else {
            return false;
        };
        let equals = input.plan.equivalence_properties().eq_group();
        exprs.len() == input.keys.len()
            && exprs.iter().zip(&input.keys).all(|(expr, key)| {
                key.as_ref()
                    .is_some_and(|key| equals.exprs_equal(expr, key))
            })
    };
    let column = |key| {
        shown
            .key(key)
            .first()
            .map(|place| column_at(&shown.join.schema, *place))
    };

    let partitions = shown.inputs.a.partitions();
    let all_work = config.working_partitions(partitions) == partitions;
    match (0..shown.inputs.a.keys.len()).map(column).collect() {
        Some(keys) if all_work && shown.inputs.iter().all(is_hashed_by_keys) => {
            Partitioning::Hash(keys, partitions)
        }
        _ => Partitioning::UnknownPartitioning(partitions),
    }
}

fn emission(Shown { join, inputs }: Shown, config: &OperatorConfig) -> EmissionType {
    let comes_at_the_end = |input: &JoinInput| {
        input.mode.method == OrderMethod::Sort
            || input.plan.pipeline_behavior() == EmissionType::Final
    };
    let spec = &join.spec;
    if !config.is_being_optimized && inputs.iter().all(comes_at_the_end) {
        EmissionType::Final
    } else if spec.waits_without_limit().is_some()
        || (has_no_tolerance(spec) && spec.how.keeps_single(Side::B))
    {
        // Some rows wait for as long as the inputs last.
        EmissionType::Both
    } else {
        EmissionType::Incremental
    }
}
