//! What is known of each key's latest row, as a cursor moves over rows in time order.
//!
//! Between two rows of one side there are mostly none to three of the other, and how many is a coin flip. So the cursor
//! looks at four rows at a time, with no branch between them. One that is not due yet is written to a spare place.

use std::hint::select_unpredictable;
use std::ops::{Index, IndexMut};

use super::event::{KeyId, saturated};

#[derive(Debug, Clone)]
pub(super) struct Latest<T> {
    /// One for each key, and then the spare place.
    by_key: Vec<T>,
}

impl<T: Copy + Default> Default for Latest<T> {
    /// A row that is set aside looks at the first key, so there always is one.
    fn default() -> Self {
        Self {
            by_key: vec![T::default(); 2],
        }
    }
}

impl<T: Copy + Default> Latest<T> {
    pub fn cover(&mut self, keys: usize) {
        if keys >= self.by_key.len() {
            self.by_key.pop();
            self.by_key.resize(keys + 1, T::default());
        }
    }

    /// One for each key.
    pub fn all(&self) -> &[T] {
        &self.by_key[..self.by_key.len() - 1]
    }

    /// One for each key, and then the spare place.
    pub fn with_spare(&mut self) -> &mut [T] {
        &mut self.by_key
    }

    /// Passes the first rows that are at `time` or before it, and returns how many those are. `read` gets a row with its
    /// place, and gives its tick, its key and what is to be known of it.
    #[inline(always)]
    pub fn pass_until<Row>(
        &mut self,
        rows: &[Row],
        time: i128,
        read: impl Fn(usize, &Row) -> (i64, KeyId, T),
    ) -> usize {
        let (by_key, last, mut passed) = (&mut self.by_key[..], saturated(time), 0);
        if time < last.into() {
            return 0;
        }
        let spare = by_key.len() - 1;
        let mut pass = |place: usize, row: &Row| {
            let (tick, key, value) = read(place, row);
            by_key[select_unpredictable(tick <= last, key as usize, spare)] = value;
            usize::from(tick <= last)
        };
        while let Some(next) = rows[passed..].first_chunk::<4>() {
            let count: usize = (0..next.len())
                .map(|own| pass(passed + own, &next[own]))
                .sum();
            passed += count;
            if count < next.len() {
                return passed;
            }
        }
        passed
            + (passed..rows.len())
                .map(|own| pass(own, &rows[own]))
                .sum::<usize>()
    }

    pub fn heap_bytes(&self) -> usize {
        self.by_key.capacity() * size_of::<T>()
    }
}

impl<T> Index<KeyId> for Latest<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: KeyId) -> &T {
        &self.by_key[key as usize]
    }
}

impl<T> IndexMut<KeyId> for Latest<T> {
    #[inline]
    fn index_mut(&mut self, key: KeyId) -> &mut T {
        &mut self.by_key[key as usize]
    }
}
