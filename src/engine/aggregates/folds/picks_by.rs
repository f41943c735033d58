//! `max_by` and `min_by`, which pick a row by one argument and give its other.
//!
//! The summary of some rows is the row that was picked from them, as its value and its key. The key is picked as by
//! `max` or `min`: a NULL is skipped, and the first of equals wins.

use arrow::array::ArrayRef;
use datafusion::common::Result;

use super::fold::Fold;
use super::picks::{Picked, Picks};
use crate::engine::aggregates::arguments::Arguments;
use crate::engine::aggregates::keeping::Keeping;
use crate::joiner::Stretch;

pub(in crate::engine::aggregates) struct PicksBy<V, K> {
    /// Only its way to read and store them is used.
    pub values: Picks<V>,
    pub keys: Picks<K>,
}

impl<V: Keeping, K: Keeping> Fold for PicksBy<V, K> {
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
        self.keys.takes_later(&earlier.1, &later.1)
    }

    fn values(&self, summaries: Vec<Self::Summary>, spans: &[Stretch]) -> Result<ArrayRef> {
        let values = summaries.into_iter().map(|(value, key)| Picked {
            has_value: value.has_value & key.has_row,
            ..value
        });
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
