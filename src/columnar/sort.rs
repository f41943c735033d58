//! A stable sort of batches by a 64-bit column.
//!
//! Stability is what makes a join repeatable: rows with equal times keep their row order, and the rules break ties by
//! it. It is a radix sort, and batches that are in order already are not copied.

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::Int64Type;
use datafusion::common::Result;

/// Two counting passes of this many bits each keep their tables in the first-level cache.
const DIGIT_BITS: u32 = 11;
const SHORT: usize = 48;

pub(crate) fn int_values(batch: &RecordBatch, column: usize) -> &[i64] {
    batch.column(column).as_primitive::<Int64Type>().values()
}

/// One batch from at least one.
pub(crate) fn concat(batches: &[RecordBatch]) -> Result<RecordBatch> {
    match batches {
        [only] => Ok(only.clone()),
        _ => Ok(concat_batches(batches[0].schema_ref(), batches)?),
    }
}

/// Where a row stands among all rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub order: i64,
    /// Its row number, or else the number of its source.
    pub tie: i64,
}

impl Position {
    pub const FIRST: Self = Self {
        order: i64::MIN,
        tie: -1,
    };
    pub const LAST: Self = Self::end_of(i64::MAX);

    pub fn in_source(order: i64, source: usize) -> Self {
        Self {
            order,
            tie: source as i64,
        }
    }

    /// After every row of that order.
    pub const fn end_of(order: i64) -> Self {
        Self {
            order,
            tie: i64::MAX,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SortColumns {
    pub order: usize,
    /// The row number, where a shuffle has made row order into data.
    pub tie: Option<usize>,
}

impl SortColumns {
    /// Without row numbers, `source` breaks ties.
    pub fn position(self, batch: &RecordBatch, row: usize, source: usize) -> Position {
        let tie = self
            .tie
            .map_or(source as i64, |tie| int_values(batch, tie)[row]);
        Position {
            order: int_values(batch, self.order)[row],
            tie,
        }
    }

    /// How many rows of a sorted batch stand at or before `limit`.
    pub fn count_until(self, batch: &RecordBatch, source: usize, limit: Position) -> usize {
        let order = int_values(batch, self.order);
        let before = || order.partition_point(|t| *t < limit.order);
        let until = || order.partition_point(|t| *t <= limit.order);
        match self.tie {
            _ if order.first().is_none_or(|first| *first > limit.order) => 0,
            // A search of rows that are not in the cache waits for memory at each step.
            _ if order.last().is_some_and(|last| *last < limit.order) => order.len(),
            Some(tie) => {
                let ties = &int_values(batch, tie)[before()..until()];
                before() + ties.partition_point(|row| *row <= limit.tie)
            }
            None if source as i64 <= limit.tie => until(),
            None => before(),
        }
    }

    /// Sorts batches that are not empty. They come back as they are if they are in order already.
    pub fn sort(self, batches: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
        if self.in_order(&batches) {
            return Ok(batches);
        }
        let all = concat(&batches)?;
        drop(batches);
        let order = int_values(&all, self.order);
        let mut rows: Vec<u32> = (0..all.num_rows() as u32).collect();
        radix_sort(order, &mut rows);
        if let Some(tie) = self.tie.map(|tie| int_values(&all, tie)) {
            for equals in rows.chunk_by_mut(|a, b| order[*a as usize] == order[*b as usize]) {
                radix_sort(tie, equals);
            }
        }
        Ok(vec![take_record_batch(&all, &UInt32Array::from(rows))?])
    }

    /// For batches that are not empty.
    pub fn in_order(self, batches: &[RecordBatch]) -> bool {
        let last =
            |batch: &RecordBatch| self.position(batch, batch.column(self.order).len() - 1, 0);
        let sorted_within = |batch: &RecordBatch| match self.tie {
            None => int_values(batch, self.order).is_sorted(),
            Some(tie) => int_values(batch, self.order)
                .iter()
                .zip(int_values(batch, tie))
                .is_sorted(),
        };
        batches
            .windows(2)
            .all(|pair| last(&pair[0]) <= self.position(&pair[1], 0, 0))
            && batches.iter().all(sorted_within)
    }
}

/// Sorts by the keys' leading bits, just enough to tell most rows apart, then sorts what still ties.
fn radix_sort(keys: &[i64], rows: &mut [u32]) {
    let key = |row: &u32| keys[*row as usize];
    if rows.len() <= SHORT {
        return rows.sort_by_key(key);
    }
    let (min, max) = rows
        .iter()
        .map(key)
        .fold((i64::MAX, i64::MIN), |(min, max), k| {
            (min.min(k), max.max(k))
        });
    let Some(top_bit) = max.abs_diff(min).checked_ilog2() else {
        return;
    };
    let digit_bits = (rows.len().ilog2() / 2 + 3).min(DIGIT_BITS);
    let shift = (top_bit + 1).saturating_sub(2 * digit_bits);
    let item = |row: &u32| (key(row).wrapping_sub(min) as u64 >> shift) << 32 | u64::from(*row);
    let mut items: Vec<u64> = rows.iter().map(item).collect();
    let mut spare = vec![0; items.len()];
    counting_pass(&items, &mut spare, 32, digit_bits);
    counting_pass(&spare, &mut items, 32 + digit_bits, digit_bits);
    drop(spare);
    rows.iter_mut()
        .zip(&items)
        .for_each(|(row, item)| *row = *item as u32);
    if shift > 0 {
        let mut at = 1;
        while at < items.len() {
            if items[at] >> 32 == items[at - 1] >> 32 {
                let equals = items[at..]
                    .iter()
                    .take_while(|item| **item >> 32 == items[at] >> 32)
                    .count();
                radix_sort(keys, &mut rows[at - 1..at + equals]);
                at += equals;
            }
            at += 1;
        }
    }
}

fn counting_pass(from: &[u64], to: &mut [u64], shift: u32, bits: u32) {
    let digit = |item: u64| (item >> shift) as usize & ((1 << bits) - 1) & ((1 << DIGIT_BITS) - 1);
    let mut starts = [0_u32; 1 << DIGIT_BITS];
    from.iter().for_each(|item| starts[digit(*item)] += 1);
    let mut total = 0;
    for start in &mut starts[..1 << bits] {
        total += std::mem::replace(start, total);
    }
    for item in from {
        let start = &mut starts[digit(*item)];
        to[*start as usize] = *item;
        *start += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let (spread, outliers) = (1 << rng.u32(0..62), rng.bool());
            let key = |_| {
                if outliers && rng.u8(..) == 0 {
                    rng.i64(..)
                } else {
                    rng.i64(-spread..spread)
                }
            };
            let keys: Vec<i64> = (0..3000).map(key).collect();
            let mut rows: Vec<u32> = (0..rng.u32(0..3000)).collect();
            let mut expected = rows.clone();
            expected.sort_by_key(|row| keys[*row as usize]);
            radix_sort(&keys, &mut rows);
            assert_eq!(rows, expected);
        }
    }
}
