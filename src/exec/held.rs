//! Rows from one source that cannot be passed on yet, because another might still come before them.

use arrow::array::RecordBatch;
use datafusion::common::Result;

use crate::columnar::{SortColumns, concat, footprint, int_values};

/// Pieces are merged up to this size, so that a trickle of tiny batches does not make a long list.
const MERGED_ROWS: usize = 1 << 16;

/// A row's order, and then what breaks ties.
pub(super) type Position = (i64, i64);

pub(super) const FIRST: Position = (i64::MIN, -1);
pub(super) const LAST: Position = (i64::MAX, i64::MAX);

#[derive(Debug)]
pub(super) struct Held {
    sort: SortColumns,
    lane: usize,
    /// Sorted batches that are not empty, in the order they came, each with its bytes per row.
    pieces: Vec<(RecordBatch, usize)>,
}

impl Held {
    pub fn new(sort: SortColumns, lane: usize) -> Self {
        Self { sort, lane, pieces: Vec::new() }
    }

    pub fn pieces(&self) -> usize {
        self.pieces.len()
    }

    pub fn rows(&self) -> usize {
        self.pieces.iter().map(|(piece, _)| piece.num_rows()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.pieces.iter().map(|(piece, row_bytes)| piece.num_rows() * row_bytes).sum()
    }

    pub fn last(&self) -> Option<Position> {
        self.pieces.iter().map(|(piece, _)| self.sort.position(piece, piece.num_rows() - 1, self.lane)).max()
    }

    pub fn rows_at(&self, order: i64) -> impl Iterator<Item = RecordBatch> {
        self.pieces.iter().map(move |(piece, _)| {
            let orders = int_values(piece, self.sort.order);
            let start = orders.partition_point(|other| *other < order);
            piece.slice(start, orders.partition_point(|other| *other <= order) - start)
        })
    }

    pub fn push(&mut self, piece: RecordBatch) {
        let row_bytes = footprint(piece.columns()).div_ceil(piece.num_rows());
        self.pieces.push((piece, row_bytes));
    }

    pub fn merge_small_pieces(&mut self) -> Result<()> {
        while let [.., (older, _), (newer, _)] = &self.pieces[..]
            && older.num_rows() <= 2 * newer.num_rows()
            && older.num_rows() + newer.num_rows() <= MERGED_ROWS
        {
            let both = self.pieces.drain(self.pieces.len() - 2..).map(|(piece, _)| piece).collect();
            self.push(concat(&self.sort.sort(both)?)?);
        }
        Ok(())
    }

    /// Moves the rows at or before `limit` to `taken`.
    pub fn take_until(&mut self, limit: Position, taken: &mut Vec<RecordBatch>) {
        self.pieces.retain_mut(|(piece, _)| {
            let (count, rows) = (self.sort.count_until(piece, self.lane, limit), piece.num_rows());
            if count > 0 {
                taken.push(piece.slice(0, count));
                *piece = piece.slice(count, rows - count);
            }
            count < rows
        });
    }
}
