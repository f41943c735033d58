//! `last_n`: the last values of a window as a list, the oldest first.
//!
//! It has no state, since the values stand in time order anyway. A NULL is a value like any other.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::tracker::{Lists, Tracker};
use crate::engine::aggregates::keeping::Keeping;

pub(in crate::engine::aggregates) struct LastN {
    pub count: usize,
    pub item: DataType,
}

impl<K: Keeping> Tracker<K> for LastN {
    type State = ();
    type Found = Lists<K::Value>;

    const KEEPS_NULLS: bool = true;

    fn last_needed(&self) -> Option<usize> {
        Some(self.count)
    }

    fn note((): &(), last: impl Iterator<Item = Option<K::Value>>, found: &mut Self::Found) {
        found.push(last);
    }

    fn column(&self, found: Self::Found, keeping: &K) -> Result<ArrayRef> {
        found.column(keeping, &self.item)
    }
}
