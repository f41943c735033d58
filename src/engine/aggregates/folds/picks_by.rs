//! `first_value` and `last_value` with an `ORDER BY` of one key, which is also what `max_by` and `min_by` are.
//!
//! The summary of some rows is the row that was picked from them, as its value and its key. Among equal keys the rows
//! stay in time order, so `first_value` takes the earliest of them and `last_value` the latest.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use datafusion::common::Result;

use super::fold::Fold;
use super::picks::{Pick, Picked, Picks};
use crate::engine::aggregates::arguments::Arguments;
use crate::engine::aggregates::keeping::Keeping;
use crate::joiner::Stretch;

pub(in crate::engine::aggregates) struct PicksBy<V, K> {
    /// It picks the first or the last.
    pub values: Picks<V>,
    /// Only its way to read and store them is used.
    pub keys: Picks<K>,
    pub order: SortOptions,
}

impl<V: Keeping, K: Keeping<Value: Ord>> PicksBy<V, K> {
    #[inline]
    fn compare(&self, one: &Picked<K::Value>, other: &Picked<K::Value>) -> Ordering {
        match (one.has_value & other.has_value, self.order) {
            (
                true,
                SortOptions {
                    descending: false, ..
                },
            ) => one.value.cmp(&other.value),
            (true, _) => other.value.cmp(&one.value),
            (
                false,
                SortOptions {
                    nulls_first: true, ..
                },
            ) => one.has_value.cmp(&other.has_value),
            (false, _) => other.has_value.cmp(&one.has_value),
        }
    }
}

impl<V: Keeping, K: Keeping<Value: Ord>> Fold for PicksBy<V, K> {
    type Summary = (Picked<V::Value>, Picked<K::Value>);

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Self::Summary>> {
        let values = self.values.of_argument(arguments, 0)?.into_iter();
        Ok(values.zip(self.keys.of_argument(arguments, 1)?).collect())
    }

    #[inline(always)]
    fn combine(&self, earlier: &Self::Summary, later: &Self::Summary) -> Self::Summary {
        std::hint::select_unpredictable(self.takes_later(earlier, later), later, earlier).clone()
    }

    #[inline(always)]
    fn takes_later(&self, earlier: &Self::Summary, later: &Self::Summary) -> bool {
        let sorts_first = self.compare(&later.1, &earlier.1).is_lt();
        !earlier.0.has_row | (later.0.has_row & (sorts_first == (self.values.pick == Pick::First)))
    }

    fn values(&self, summaries: Vec<Self::Summary>, spans: &[Stretch]) -> Result<ArrayRef> {
        let values = summaries.into_iter().map(|(value, _)| value);
        self.values.values(values.collect(), spans)
    }

    /// Those of the value, and then those of the key.
    fn to_parts(&self, summaries: Vec<Self::Summary>) -> Result<Vec<ArrayRef>> {
        let (values, keys) = summaries.into_iter().unzip();
        Ok([self.values.to_parts(values)?, self.keys.to_parts(keys)?].concat())
    }

    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<Self::Summary>> {
        let (values, keys) = parts.split_at(parts.len() / 2);
        let values = self.values.of_parts(values)?.into_iter();
        Ok(values.zip(self.keys.of_parts(keys)?).collect())
    }

    fn heap_bytes(&self) -> usize {
        self.values.heap_bytes() + self.keys.heap_bytes()
    }
}
