//! Evaluates an expression on a batch of pairs.
//!
//! It gathers just the columns that the expression reads. The condition, the rank and a SQL join's pair filter each
//! have one, and a failure names the option that it came from.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result;

use super::results::gather::Gather;
use crate::definition::PairExpr;
use crate::error::reworded;
use crate::spec::PerSide;

pub(super) struct Evaluator {
    /// The option that it comes from, if any.
    option: Option<&'static str>,
    expr: PairExpr,
    /// Of the batch that it reads.
    schema: SchemaRef,
}

impl Evaluator {
    pub fn new(option: Option<&'static str>, expr: &PairExpr, inputs: PerSide<&Schema>) -> Self {
        Self {
            option,
            expr: expr.clone(),
            schema: PairExpr::schema(&expr.columns, inputs),
        }
    }

    pub fn evaluate(&self, pairs: &Gather) -> Result<ArrayRef> {
        self.evaluate_where(pairs, None)
    }

    /// The pairs that are not `wanted` get any value.
    pub fn evaluate_where(
        &self,
        pairs: &Gather,
        wanted: Option<&BooleanArray>,
    ) -> Result<ArrayRef> {
        let PairExpr { expr, columns } = &self.expr;
        let columns = columns
            .iter()
            .map(|column| pairs.input_column(column.side, column.index));
        let batch = pairs.batch(&self.schema, columns)?;
        let values = match wanted {
            Some(wanted) => expr.evaluate_selection(&batch, wanted),
            None => expr.evaluate(&batch),
        };
        let values = values.map_err(|error| match self.option {
            Some(option) => reworded(&error, |cause| format!("`{option}` failed on a pair of rows: {cause}. Guard it with CASE or nullif; to compare a number with \
                 text, cast the number to TEXT")),
            None => error,
        })?;
        values.into_array(pairs.outcomes.len())
    }
}
