//! Rows from one source that cannot be passed on yet, because another might still come before them.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion::common::Result;

use crate::columnar::{SortColumns, Waste, compacted_batch, concat, footprint, int_values};

/// Pieces are merged up to this size, so that a trickle of tiny batches does not make a long list.
const MERGED_ROWS: usize = 1 << 16;

/// A row's order, and then what breaks ties.
pub(crate) type Position = (i64, i64);

pub(crate) const FIRST: Position = (i64::MIN, -1);
pub(crate) const LAST: Position = (i64::MAX, i64::MAX);

/// What is left of a sorted batch. It is never empty.
#[derive(Debug)]
struct Piece {
    rows: RecordBatch,
    row_bytes: usize,
    /// The rows of the whole batch, which stays in memory for as long as any is left.
    whole: usize,
}

impl Piece {
    fn new(rows: RecordBatch) -> Self {
        Self { row_bytes: footprint(rows.columns()).div_ceil(rows.num_rows()), whole: rows.num_rows(), rows }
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
    lane: usize,
    /// In the order they came.
    pieces: Vec<Piece>,
}

impl ReorderBuffer {
    pub fn new(sort: SortColumns, lane: usize) -> Self {
        Self { sort, lane, pieces: Vec::new() }
    }

    pub fn pieces(&self) -> usize {
        self.pieces.len()
    }

    pub fn rows(&self) -> usize {
        self.pieces.iter().map(Piece::len).sum()
    }

    pub fn bytes(&self) -> usize {
        self.pieces.iter().map(Piece::bytes).sum()
    }

    pub fn bytes_until(&self, limit: Position) -> usize {
        self.pieces
            .iter()
            .map(|piece| self.sort.count_until(&piece.rows, self.lane, limit) * piece.row_bytes)
            .sum()
    }

    pub fn last(&self) -> Option<Position> {
        self.pieces.iter().map(|piece| self.sort.position(&piece.rows, piece.len() - 1, self.lane)).max()
    }

    pub fn rows_at(&self, order: i64) -> impl Iterator<Item = RecordBatch> {
        self.pieces.iter().map(move |piece| {
            let orders = int_values(&piece.rows, self.sort.order);
            let start = orders.partition_point(|other| *other < order);
            piece.rows.slice(start, orders.partition_point(|other| *other <= order) - start)
        })
    }

    pub fn push(&mut self, rows: RecordBatch) {
        self.pieces.push(Piece::new(rows));
    }

    /// Merges small pieces, up to `bytes`, and lets no few rows keep a large batch in memory.
    pub fn tidy(&mut self, bytes: usize) -> Result<()> {
        while let [.., older, newer] = &self.pieces[..]
            && older.len() <= 2 * newer.len()
            && older.len() + newer.len() <= MERGED_ROWS
            && older.bytes() + newer.bytes() <= bytes
        {
            let both = self.pieces.drain(self.pieces.len() - 2..).map(|piece| piece.rows).collect();
            self.push(compacted_batch(&concat(&self.sort.sort(both)?)?, Waste::Little)?);
        }
        for piece in self.pieces.iter_mut().filter(|piece| 4 * piece.len() < piece.whole) {
            let copy = take_record_batch(&piece.rows, &UInt32Array::from_iter_values(0..piece.len() as u32))?;
            *piece = Piece::new(compacted_batch(&copy, Waste::Little)?);
        }
        Ok(())
    }

    /// Moves the rows at or before `limit` to `taken`, piece by piece, for as long as `budget` has bytes left.
    pub fn take_until(&mut self, limit: Position, budget: &mut usize, taken: &mut Vec<RecordBatch>) {
        self.pieces.retain_mut(|piece| {
            let count = if *budget > 0 { self.sort.count_until(&piece.rows, self.lane, limit) } else { 0 };
            if count > 0 {
                *budget = budget.saturating_sub(count * piece.row_bytes);
                taken.push(piece.rows.slice(0, count));
                piece.rows = piece.rows.slice(count, piece.len() - count);
            }
            piece.len() > 0
        });
    }
}
