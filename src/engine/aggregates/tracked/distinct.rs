//! `count(DISTINCT x)`, with a count for each value in the window.
//!
//! A value is forgotten when its count falls to zero, so the result is the number of entries.

use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use datafusion::common::Result;
use hashbrown::HashMap;
use hashbrown::hash_map::EntryRef;

use super::tracker::Tracker;
use crate::engine::aggregates::keeping::Keeping;

pub(in crate::engine::aggregates) struct Distinct;

impl<K: Keeping<Value: Eq + Hash>> Tracker<K> for Distinct {
    type State = HashMap<K::Value, usize, foldhash::fast::RandomState>;
    type Found = Vec<i64>;

    #[inline]
    fn add(counts: &mut Self::State, _: u64, value: &K::Value) {
        *counts.entry(value.clone()).or_default() += 1;
    }

    #[inline]
    fn remove(counts: &mut Self::State, _: u64, value: &K::Value) {
        if let EntryRef::Occupied(mut count) = counts.entry_ref(value) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    fn heap_bytes(counts: &Self::State) -> usize {
        counts.allocation_size()
    }

    fn note(counts: &Self::State, _: impl Iterator<Item = Option<K::Value>>, found: &mut Vec<i64>) {
        found.push(counts.len() as i64);
    }

    fn column(&self, found: Vec<i64>, _: &K) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(found)))
    }
}
