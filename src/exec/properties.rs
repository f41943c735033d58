//! What the operator tells DataFusion about its output.

use std::sync::Arc;

use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::{Partitioning, PlanProperties};

use super::config::PartitionMode;
use super::join_input::JoinInput;
use crate::definition::{Origin, TypedJoin};
use crate::spec::PerSide;

pub(super) fn properties(
    join: &TypedJoin,
    inputs: &PerSide<JoinInput>,
    mode: PartitionMode,
) -> PlanProperties {
    let partitioning = match mode {
        PartitionMode::Partitioned => partitioning_by_key(join, inputs.a.partitions()),
        _ => Partitioning::UnknownPartitioning(1),
    };
    let boundedness = match inputs.iter().any(|input| input.mode.live) {
        true => Boundedness::Unbounded { requires_infinite_memory: false },
        false => Boundedness::Bounded,
    };
    let columns = EquivalenceProperties::new(Arc::clone(&join.schema));
    PlanProperties::new(columns, partitioning, EmissionType::Incremental, boundedness)
        .with_scheduling_type(SchedulingType::Cooperative)
}

fn partitioning_by_key(definition: &TypedJoin, partitions: usize) -> Partitioning {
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
