//! Tests the pairs that a rule has found. One that fails is no pair, and its rows do not count as matched.

use arrow::array::{Array, BooleanArray};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::common::cast::as_boolean_array;

use super::gather::Gather;
use super::layout::ColumnRole;
use crate::definition::{PairExpr, TypedJoin};
use crate::spec::{PerSide, Side};

pub(super) struct PairFilter {
    ends_versions: bool,
    /// With the schema of the batch that it reads.
    filter: Option<(PairExpr, SchemaRef)>,
}

impl PairFilter {
    /// `None` if every pair passes.
    pub fn new(
        join: &TypedJoin,
        filter: Option<&PairExpr>,
        inputs: PerSide<&Schema>,
    ) -> Option<Self> {
        let filter =
            filter.map(|filter| (filter.clone(), PairExpr::schema(&filter.columns, inputs)));
        let ends_versions = join.spec.ends_versions();
        (ends_versions || filter.is_some()).then_some(Self {
            ends_versions,
            filter,
        })
    }

    /// Whether each pair's version has not ended, and it passes the filter.
    pub fn test(&self, pairs: &Gather) -> Result<Vec<bool>> {
        let count = pairs.outcomes.len();
        let mut passes = vec![true; count];
        if self.ends_versions {
            let (ticks, ends) = (
                pairs.ticks(Side::A, ColumnRole::Tick)?,
                pairs.ticks(Side::B, ColumnRole::End)?,
            );
            passes = ticks
                .values()
                .iter()
                .zip(&ends)
                .map(|(tick, end)| end.is_none_or(|end| *tick < end))
                .collect();
        }

        if let Some((PairExpr { expr, columns }, schema)) = &self.filter {
            let columns = columns
                .iter()
                .map(|column| pairs.input_column(column.side, column.index));
            let met = expr
                .evaluate(&pairs.batch(schema, columns)?)?
                .into_array(count)?;
            let met = match met.data_type().is_null() {
                true => &BooleanArray::new_null(count),
                false => as_boolean_array(&met)?,
            };
            passes
                .iter_mut()
                .zip(met)
                .for_each(|(passes, met)| *passes &= met == Some(true));
        }
        Ok(passes)
    }
}
