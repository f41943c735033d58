//! One input of the operator: its plan, and how that is read.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, cast};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::input::InputMode;
use crate::definition::TypedJoin;
use crate::spec::Side;

#[derive(Debug)]
pub(super) struct JoinInput {
    pub plan: Arc<dyn ExecutionPlan>,
    pub mode: InputMode,
    /// The keys that rows can be shuffled by, in their common types.
    pub keys: Vec<Arc<dyn PhysicalExpr>>,
}

impl JoinInput {
    pub fn new(plan: Arc<dyn ExecutionPlan>, mode: InputMode, side: Side, join: &TypedJoin) -> Result<Self> {
        let schema = plan.schema();
        let keys =
            join.inputs[side].keys.iter().zip(&join.key_parts).filter(|(_, part)| part.can_partition());
        let keys = keys.map(|(key, part)| {
            let column = Column::new(schema.field(key.column).name(), key.column);
            cast(Arc::new(column), &schema, part.data_type.clone())
        });
        Ok(Self { keys: keys.collect::<Result<_>>()?, plan, mode })
    }

    pub fn partitions(&self) -> usize {
        self.plan.output_partitioning().partition_count()
    }
}
