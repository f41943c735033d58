//! `min`, `max`, `first_value` and `last_value`, which pick one of the values.
//!
//! The summary of some rows is the value that was picked from them. `bool_and` is the least of its values, and
//! `bool_or` the greatest.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::fold::Fold;
use crate::columnar::strict_cast;
use crate::engine::aggregates::arguments::Arguments;
use crate::engine::aggregates::keeping::Keeping;
use crate::joiner::Stretch;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine::aggregates) enum Pick {
    Least,
    Greatest,
    First,
    Last,
}

/// Flags, and no enum, so that two are combined without a branch.
#[derive(Clone, Default)]
pub(in crate::engine::aggregates) struct Picked<V> {
    pub(super) value: V,
    pub(super) has_row: bool,
    pub(super) has_value: bool,
}

pub(in crate::engine::aggregates) struct Picks<K> {
    pub pick: Pick,
    pub ignores_nulls: bool,
    pub keeping: K,
    /// Of the values, without any dictionary.
    pub data_type: DataType,
}

impl<K: Keeping> Picks<K> {
    /// A summary for each row, of the argument at this place.
    pub(super) fn of_argument(
        &self,
        arguments: &Arguments,
        place: usize,
    ) -> Result<Vec<Picked<K::Value>>> {
        let values = self.keeping.read(&arguments.plain(place)?)?;
        let complete = arguments.present(place);
        let picked = |value, has_row, has_value| Picked {
            value,
            has_row,
            has_value,
        };
        let Some(complete) = complete else {
            return Ok(values
                .into_iter()
                .map(|value| picked(value, true, true))
                .collect());
        };
        let picked = |(row, (value, has_value))| {
            picked(
                value,
                has_value || (!self.ignores_nulls && arguments.is_kept(row)),
                has_value,
            )
        };
        Ok(values
            .into_iter()
            .zip(&complete)
            .enumerate()
            .map(picked)
            .collect())
    }
}

impl<K: Keeping> Fold for Picks<K> {
    type Summary = Picked<K::Value>;

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Self::Summary>> {
        self.of_argument(arguments, 0)
    }

    #[inline(always)]
    fn combine(&self, earlier: &Self::Summary, later: &Self::Summary) -> Self::Summary {
        std::hint::select_unpredictable(self.takes_later(earlier, later), later, earlier).clone()
    }

    #[inline(always)]
    fn takes_later(&self, earlier: &Self::Summary, later: &Self::Summary) -> bool {
        let prefers_later = match self.pick {
            Pick::Least => K::is_less(&later.value, &earlier.value),
            Pick::Greatest => K::is_less(&earlier.value, &later.value),
            Pick::First => false,
            Pick::Last => true,
        };
        !earlier.has_row | (later.has_row & prefers_later)
    }

    fn values(&self, summaries: Vec<Self::Summary>, _: &[Stretch]) -> Result<ArrayRef> {
        let present = BooleanBuffer::collect_bool(summaries.len(), |row| summaries[row].has_value);
        let values = summaries.iter().map(|picked| picked.value.clone());
        self.keeping.write(values.collect(), present.into())
    }

    /// The value, and whether any row was picked. A picked value may be NULL.
    fn to_parts(&self, summaries: Vec<Self::Summary>) -> Result<Vec<ArrayRef>> {
        let has_row = BooleanArray::from(Vec::from_iter(
            summaries.iter().map(|picked| picked.has_row),
        ));
        Ok(vec![
            strict_cast(&self.values(summaries, &[])?, &self.data_type)?,
            Arc::new(has_row),
        ])
    }

    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<Self::Summary>> {
        let (nulls, has_row) = (parts[0].logical_nulls(), parts[1].as_boolean());
        let picked = |(row, value)| Picked {
            value,
            has_row: has_row.value(row),
            has_value: nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)),
        };
        Ok(self
            .keeping
            .read(&parts[0])?
            .into_iter()
            .enumerate()
            .map(picked)
            .collect())
    }

    fn heap_bytes(&self) -> usize {
        self.keeping.heap_bytes()
    }
}
