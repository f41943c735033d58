//! The rows of one frame that a result takes.
//!
//! A left as-of join returns every row of A in order. Then no list is built, and the caller can use A's columns without
//! copying them.

use arrow::array::{Array, Int64Array};

/// The position of a row that is absent.
pub(super) const ABSENT: i64 = -1;

/// Rows of a frame.
pub enum Positions {
    /// So many from the top, in order. That is common, and needs no list.
    First(usize),
    /// With -1 where the frame has no row.
    Listed(Vec<i64>),
}

impl Positions {
    pub(super) fn of(list: Vec<i64>) -> Self {
        if list.iter().copied().eq(0..list.len() as i64) {
            Self::First(list.len())
        } else {
            Self::Listed(list)
        }
    }

    /// How many rows they are.
    pub fn count(&self) -> usize {
        match self {
            Self::First(count) => *count,
            Self::Listed(list) => list.len(),
        }
    }

    /// The list, even where none is needed.
    pub fn into_list(self) -> Vec<i64> {
        match self {
            Self::First(count) => Vec::from_iter(0..count as i64),
            Self::Listed(list) => list,
        }
    }

    /// `expected` is how many there will probably be in all.
    pub(super) fn extend(&mut self, more: &Int64Array, expected: usize) {
        if let Self::First(count) = self {
            let misses = more
                .values()
                .iter()
                .zip(*count as i64..)
                .fold(0, |misses, (row, next)| misses | (row ^ next));
            if misses == 0 && more.null_count() == 0 {
                *count += more.len();
                return;
            }
        }
        let mut list = std::mem::replace(self, Self::First(0)).into_list();
        let start = list.len();
        list.reserve(expected.saturating_sub(start));
        list.extend_from_slice(more.values());
        if let Some(nulls) = more.nulls() {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| list[start + row] = ABSENT);
        }
        *self = Self::Listed(list);
    }
}
