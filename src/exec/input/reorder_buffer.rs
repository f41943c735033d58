//! Rows from one source that cannot be passed on yet, because another might still come before them.
//!
//! The watermark merge has one for each source. Each batch in it is sorted, though batches may overlap, and rows of
//! equal order leave in the order in which they came.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion::common::Result;

use crate::columnar::{
    Position, SortColumns, Waste, compacted_batch, concat, footprint, int_values,
};

/// Batches are merged up to this size, so that a trickle of tiny batches does not make a long list.
const MERGED_ROWS: usize = 1 << 16;

/// What is left of a sorted batch. It is never empty.
#[derive(Debug)]
struct Remainder {
    rows: RecordBatch,
    row_bytes: usize,
    /// The rows of the whole batch, which stays in memory for as long as any is left.
    whole: usize,
}

impl Remainder {
    fn new(rows: RecordBatch) -> Self {
        Self {
            row_bytes: footprint(rows.columns()).div_ceil(rows.num_rows()),
            whole: rows.num_rows(),
            rows,
        }
    }

    fn len(&self) -> usize {
        self.rows.num_rows()
    }

    fn bytes(&self) -> usize {
        self.len() * self.row_bytes
    }
}

#[derive(Debug)]
pub(crate) struct ReorderBuffer {
    sort: SortColumns,
    source: usize,
    /// In the order they came.
    remainders: Vec<Remainder>,
}

impl ReorderBuffer {
    pub fn new(sort: SortColumns, source: usize) -> Self {
        Self {
            sort,
            source,
            remainders: Vec::new(),
        }
    }

    pub fn batches(&self) -> usize {
        self.remainders.len()
    }

    /// Rows of equal order stand in the order in which they came.
    pub fn iter(&self) -> impl Iterator<Item = &RecordBatch> {
        self.remainders.iter().map(|remainder| &remainder.rows)
    }

    pub fn rows(&self) -> usize {
        self.remainders.iter().map(Remainder::len).sum()
    }

    pub fn bytes(&self) -> usize {
        self.remainders.iter().map(Remainder::bytes).sum()
    }

    pub fn bytes_until(&self, limit: Position) -> usize {
        self.remainders
            .iter()
            .map(|remainder| {
                self.sort.count_until(&remainder.rows, self.source, limit) * remainder.row_bytes
            })
            .sum()
    }

    pub fn last(&self) -> Option<Position> {
        self.remainders
            .iter()
            .map(|remainder| {
                self.sort
                    .position(&remainder.rows, remainder.len() - 1, self.source)
            })
            .max()
    }

    pub fn rows_at(&self, order: i64) -> impl Iterator<Item = RecordBatch> {
        self.remainders.iter().map(move |remainder| {
            let orders = int_values(&remainder.rows, self.sort.order);
            let start = orders.partition_point(|other| *other < order);
            remainder.rows.slice(
                start,
                orders.partition_point(|other| *other <= order) - start,
            )
        })
    }

    pub fn push(&mut self, rows: RecordBatch) {
        self.remainders.push(Remainder::new(rows));
    }

    /// Merges small batches, up to `bytes`, and lets no few rows keep a large batch in memory.
    pub fn tidy(&mut self, bytes: usize) -> Result<()> {
        while let [.., older, newer] = &self.remainders[..]
            && older.len() <= 2 * newer.len()
            && older.len() + newer.len() <= MERGED_ROWS
            && older.bytes() + newer.bytes() <= bytes
        {
            let both = self
                .remainders
                .drain(self.remainders.len() - 2..)
                .map(|remainder| remainder.rows)
                .collect();
            self.push(compacted_batch(
                &concat(&self.sort.sort(both)?)?,
                Waste::Little,
            )?);
        }
        for remainder in self
            .remainders
            .iter_mut()
            .filter(|remainder| 4 * remainder.len() < remainder.whole)
        {
            let copy = take_record_batch(
                &remainder.rows,
                &UInt32Array::from_iter_values(0..remainder.len() as u32),
            )?;
            *remainder = Remainder::new(compacted_batch(&copy, Waste::Little)?);
        }
        Ok(())
    }

    /// Moves the rows at or before `limit` to `taken`, batch by batch, for as long as `budget` has bytes left.
    pub fn take_until(
        &mut self,
        limit: Position,
        budget: &mut usize,
        taken: &mut Vec<RecordBatch>,
    ) {
        self.remainders.retain_mut(|remainder| {
            let count = if *budget > 0 {
                self.sort.count_until(&remainder.rows, self.source, limit)
            } else {
                0
            };
            if count > 0 {
                *budget = budget.saturating_sub(count * remainder.row_bytes);
                taken.push(remainder.rows.slice(0, count));
                remainder.rows = remainder.rows.slice(count, remainder.len() - count);
            }
            remainder.len() > 0
        });
    }
}
