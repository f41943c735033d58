//! One input of the operator: its plan, and how that is read.
//!
//! Beside the child plan it holds the join's time and keys as physical expressions. Those are what the operator uses to
//! ask for a partitioning, and to reason about orderings and filters.

use std::sync::Arc;

use arrow::datatypes::Schema;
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
    pub time: Arc<dyn PhysicalExpr>,
    /// Each key in its common type, if DataFusion then compares it just as the join does.
    pub keys: Vec<Option<Arc<dyn PhysicalExpr>>>,
}

impl JoinInput {
    pub fn new(
        plan: Arc<dyn ExecutionPlan>,
        mode: InputMode,
        side: Side,
        join: &TypedJoin,
    ) -> Result<Self> {
        let (schema, roles) = (plan.schema(), &join.inputs[side]);
        let keys = roles.keys.iter().zip(&join.key_parts).map(|(key, part)| {
            let common = || {
                cast(
                    column_at(&schema, key.column),
                    &schema,
                    part.data_type.clone(),
                )
            };
            part.can_partition().then(common).transpose()
        });
        Ok(Self {
            keys: keys.collect::<Result<_>>()?,
            time: column_at(&schema, roles.time.column),
            plan,
            mode,
        })
    }

    /// The places of the columns that are known to equal `expr`.
    pub fn columns_equal_to(&self, expr: &Arc<dyn PhysicalExpr>) -> Vec<usize> {
        let class = self
            .plan
            .equivalence_properties()
            .eq_group()
            .get_equivalence_class(expr);
        let equals = class
            .into_iter()
            .flat_map(|class| class.iter())
            .chain([expr]);
        equals
            .filter_map(|equal| equal.downcast_ref().map(Column::index))
            .collect()
    }

    pub fn partitions(&self) -> usize {
        self.plan.output_partitioning().partition_count()
    }
}

pub(super) fn column_at(schema: &Schema, place: usize) -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new(schema.field(place).name(), place))
}
