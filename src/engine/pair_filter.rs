//! Tests the pairs that a rule has found. One that fails is no pair, and its rows do not count as matched.
//!
//! The tests are the end of a version (`valid_to` and `deleted`), the rest of a SQL join's `ON`, and the `condition`. A
//! test that gives NULL has failed, as in SQL.

use arrow::array::{Array, AsArray};
use arrow::compute::prep_null_mask_filter;
use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;

use super::evaluator::Evaluator;
use super::inputs::layout::{ColumnRole, Extras};
use super::results::gather::Gather;
use crate::columnar::strict_cast;
use crate::definition::TypedJoin;
use crate::spec::{PerSide, Side};

pub(super) struct PairFilter {
    ends_versions: bool,
    tests: Vec<Evaluator>,
}

impl PairFilter {
    /// `None` if every pair passes.
    pub fn new(join: &TypedJoin, extras: Extras, inputs: PerSide<&Schema>) -> Option<Self> {
        let tests = [
            (None, extras.pair_filter),
            (Some("condition"), extras.condition),
        ];
        let tests: Vec<_> = tests
            .into_iter()
            .filter_map(|(option, expr)| Some(Evaluator::new(option, expr?, inputs)))
            .collect();
        let ends_versions = join.spec.ends_versions();
        (ends_versions || !tests.is_empty()).then_some(Self {
            ends_versions,
            tests,
        })
    }

    /// Whether each pair's version has not ended, and it passes every test.
    pub fn test(&self, pairs: &Gather) -> Result<Vec<bool>> {
        let mut passes = vec![true; pairs.outcomes.len()];
        if self.ends_versions {
            let ticks = pairs.ticks(Side::A, ColumnRole::Tick)?;
            let ends = pairs.ticks(Side::B, ColumnRole::End)?;
            passes = ticks
                .values()
                .iter()
                .zip(&ends)
                .map(|(tick, end)| end.is_none_or(|end| *tick < end))
                .collect();
        }

        for test in &self.tests {
            let mut met = strict_cast(&test.evaluate(pairs)?, &DataType::Boolean)?
                .as_boolean()
                .clone();
            if met.null_count() > 0 {
                met = prep_null_mask_filter(&met);
            }
            passes
                .iter_mut()
                .zip(met.values())
                .for_each(|(passes, met)| *passes &= met);
        }
        Ok(passes)
    }
}
