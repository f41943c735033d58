//! An expression over a row of each side.
//!
//! The engine gathers only the columns that it reads, for a batch of pairs at a time. Conditions, ranks and the rest of
//! a SQL join's `ON` all take this form.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExpr;

use super::input_roles::SideColumn;
use crate::spec::PerSide;

/// The expression reads a batch of just `columns`.
#[derive(Debug, Clone)]
pub(crate) struct PairExpr {
    pub expr: Arc<dyn PhysicalExpr>,
    pub columns: Vec<SideColumn>,
}

impl PairExpr {
    pub fn schema(columns: &[SideColumn], inputs: PerSide<&Schema>) -> SchemaRef {
        let field = |column: &SideColumn| inputs[column.side].field(column.index).clone();
        Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
    }
}
