//! Tests the pairs that a rule has found. One that fails is no pair, and its rows do not count as matched.
//!
//! The tests are calendar bounds, the end of a version (`valid_to` and `deleted`), the rest of a SQL join's `ON`, and the
//! `condition`. A test that gives NULL has failed, as in SQL.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::compute::prep_null_mask_filter;
use arrow::datatypes::{DataType, Decimal128Type, Schema};
use datafusion::common::Result;

use super::evaluator::Evaluator;
use super::inputs::layout::{ColumnRole, Extras};
use super::results::gather::Gather;
use crate::columnar::{stretches, strict_cast};
use crate::definition::TypedJoin;
use crate::joiner::{Stretch, saturated};
use crate::spec::{PerSide, Side};

pub(super) struct PairFilter {
    join: Arc<TypedJoin>,
    tests: Vec<Evaluator>,
}

impl PairFilter {
    /// `None` if every pair passes.
    pub fn new(join: &Arc<TypedJoin>, extras: Extras, inputs: PerSide<&Schema>) -> Option<Self> {
        let tests = [
            (None, extras.pair_filter),
            (Some("condition"), extras.condition),
        ];
        let tests: Vec<_> = tests
            .into_iter()
            .filter_map(|(option, expr)| Some(Evaluator::new(option, expr?, inputs)))
            .collect();
        let tests_times = join.spec.ends_versions() || join.tests_calendar_bounds();
        (tests_times || !tests.is_empty()).then(|| Self {
            join: Arc::clone(join),
            tests,
        })
    }

    /// Whether each pair passes every test.
    pub fn test(&self, pairs: &Gather) -> Result<Vec<bool>> {
        let mut passes = vec![true; pairs.outcomes.len()];
        if self.join.spec.ends_versions() {
            let times = pairs.moved_times(self.join.horizons.as_deref())?;
            let ends = pairs.ticks(Side::B, ColumnRole::End)?;
            // A deleted version ends at the least tick, and a horizon may move a row to before that.
            passes = (times.into_iter().flatten().map(saturated).zip(&ends))
                .map(|(tick, end)| end.is_none_or(|end| tick < end))
                .collect();
        }

        // An expression must not fail on two rows that only the rule's wider bounds have brought together.
        let mut in_bounds = None;
        if self.join.tests_calendar_bounds() {
            self.test_calendar(pairs, &mut passes)?;
            in_bounds = (!self.tests.is_empty()).then(|| BooleanArray::from(passes.clone()));
        }

        for test in &self.tests {
            let mut met = strict_cast(
                &test.evaluate_where(pairs, in_bounds.as_ref())?,
                &DataType::Boolean,
            )?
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

    fn test_calendar(&self, pairs: &Gather, passes: &mut [bool]) -> Result<()> {
        let earliest = pairs.values(Side::A, ColumnRole::Earliest)?;
        let latest = pairs.values(Side::A, ColumnRole::Latest)?;
        let [earliest, latest] =
            [&earliest, &latest].map(|times| times.as_primitive::<Decimal128Type>().values());
        let range_ends = self.join.ends.b.as_ref();
        let ends = range_ends
            .map(|_| pairs.ticks(Side::B, ColumnRole::End))
            .transpose()?;
        let rows_of_b = stretches(
            &pairs.ticks(Side::B, ColumnRole::Tick)?,
            range_ends.zip(ends.as_ref()),
        );
        for (place, b) in rows_of_b.into_iter().enumerate() {
            passes[place] &= b.meets(Stretch {
                first: earliest[place],
                last: latest[place],
            });
        }
        Ok(())
    }
}
