//! One side's rows, kept for as long as the rule may still name them.
//!
//! Rows are kept in the batches they came in, and nothing is counted as they leave. From time to
//! time a sweep asks the rule which rows it still holds, drops the batches that have none, and
//! copies the survivors out of those that have few.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::execution::DiskManager;
use slab::Slab;

use super::sizes::RowSizes;
use super::spilled::RowSpillFile;
use super::stored::{DENSE, Payload, StoredRows, split};
use crate::columnar::footprint::footprint;
use crate::columnar::views::{Waste, compacted};
use crate::joiner::{Outcome, RowRef};
use crate::spec::Side;

const COMPACTED_ROWS: usize = 4096;
const TINY_ROWS: usize = 64;
const TINY_BYTES: usize = 64 << 10;

struct Segment {
    payload: Arc<Payload>,
    rows: usize,
    sizes: RowSizes,
    bytes: usize,
    /// Which rows have been in a pair. Empty where a row can be in only one.
    matched: Vec<bool>,
    /// It has outlived a sweep, and its views hold little that is not its own.
    is_compact: bool,
    /// During a sweep, how many rows the rule still holds, and their bytes.
    live: usize,
    live_bytes: usize,
    /// During a sweep, whether those move, so that the segment can go.
    leaves: bool,
}

impl Segment {
    fn new(columns: Vec<ArrayRef>, rows: usize, matched: Vec<bool>) -> Self {
        let sizes = RowSizes::of(&columns);
        let bytes = size_of::<Self>() + footprint(&columns) + sizes.heap_bytes() + matched.len();
        let payload = Arc::new(Payload::InMemory(columns));
        Self {
            payload,
            rows,
            sizes,
            bytes,
            matched,
            is_compact: false,
            live: 0,
            live_bytes: 0,
            leaves: false,
        }
    }

    fn is_sparse(&self) -> bool {
        match *self.payload {
            Payload::InMemory(_) => {
                2 * self.live < self.rows || (self.rows < TINY_ROWS && self.live_bytes < TINY_BYTES)
            }
            Payload::Spilled(_) => 16 * self.live < self.rows,
        }
    }

    fn compact(&mut self) -> Result<()> {
        let was_compact = std::mem::replace(&mut self.is_compact, true);
        if let (Payload::InMemory(columns), false) = (&*self.payload, was_compact) {
            let columns = columns
                .iter()
                .map(|column| compacted(column, Waste::Little));
            self.payload = Arc::new(Payload::InMemory(columns.collect::<Result<_>>()?));
        }
        Ok(())
    }
}

/// Rows on their way to a new segment.
struct Move {
    target: usize,
    rows: Vec<RowRef>,
    bytes: usize,
}

/// How many pairs a row can be in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Matches {
    One,
    Many,
}

/// What a spill has written.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spilled {
    pub files: usize,
    pub rows: usize,
    pub bytes: usize,
}

pub(crate) struct RowStore {
    types: Arc<[DataType]>,
    remembers_matches: bool,
    segments: Slab<Segment>,
    bytes: usize,
    /// No row is larger.
    widest: usize,
    /// A sweep makes no segment larger, and reads no more than this back from disk.
    batch_bytes: usize,
    moving: Vec<Move>,
}

impl RowStore {
    pub fn new(types: Vec<DataType>, matches: Matches, batch_bytes: usize) -> Self {
        Self {
            types: types.into(),
            remembers_matches: matches == Matches::Many,
            segments: Slab::new(),
            bytes: 0,
            widest: 0,
            batch_bytes,
            moving: Vec::new(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes + self.segments.capacity() * size_of::<Segment>()
    }

    pub fn widest_row(&self) -> usize {
        self.widest
    }

    #[inline]
    pub fn row_bytes(&self, row: RowRef) -> usize {
        let (segment, row) = split(row);
        self.segments[segment].sizes.get(row)
    }

    /// Returns the handle of the first row. The others count up from it.
    pub fn add(&mut self, columns: &[ArrayRef], rows: usize) -> RowRef {
        let matched = vec![false; if self.remembers_matches { rows } else { 0 }];
        let segment = Segment::new(columns.to_vec(), rows, matched);
        self.bytes += segment.bytes;
        self.widest = self.widest.max(segment.sizes.widest);
        (self.segments.insert(segment) as RowRef) << 32
    }

    /// Notes that the row is in a pair, and says whether that is its first.
    #[inline]
    pub fn mark(&mut self, row: RowRef) -> bool {
        let (segment, row) = split(row);
        !self.remembers_matches
            || !std::mem::replace(&mut self.segments[segment].matched[row], true)
    }

    /// Marks the rows of `side` in these pairs, and returns for how many that was the first.
    pub fn mark_all(&mut self, pairs: &[Outcome], side: Side) -> usize {
        if !self.remembers_matches {
            return pairs.len();
        }
        let mut marks: Vec<&mut [bool]> = (0..self.segments.capacity())
            .map(|_| Default::default())
            .collect();
        self.segments
            .iter_mut()
            .for_each(|(index, segment)| marks[index] = &mut segment.matched);
        let rows = pairs.iter().map(|pair| split(pair.known_row(side)));
        rows.map(|(segment, row)| usize::from(!std::mem::replace(&mut marks[segment][row], true)))
            .sum()
    }

    pub fn is_marked(&self, row: RowRef) -> bool {
        let (segment, row) = split(row);
        self.remembers_matches && self.segments[segment].matched[row]
    }

    /// What it takes to gather these rows.
    pub fn snapshot(&self, rows: impl ExactSizeIterator<Item = Option<RowRef>>) -> StoredRows {
        let mut segments = vec![
            None;
            if self.types.is_empty() {
                0
            } else {
                self.segments.capacity()
            }
        ];
        let mut share = |index: usize| {
            segments[index].get_or_insert_with(|| Arc::clone(&self.segments[index].payload));
        };
        match self.types.is_empty() {
            true => {}
            false if DENSE * self.segments.capacity() <= rows.len() => {
                self.segments.iter().for_each(|(index, _)| share(index));
            }
            false => rows.flatten().for_each(|row| share(split(row).0)),
        }
        StoredRows {
            types: Arc::clone(&self.types),
            segments,
        }
    }

    /// The first step of a sweep, for each row that the rule holds.
    pub fn count_live(&mut self, row: RowRef) {
        let (segment, row) = split(row);
        let segment = &mut self.segments[segment];
        segment.live += 1;
        segment.live_bytes += segment.sizes.get(row);
    }

    /// The second step: picks the segments that go.
    pub fn choose_leaving(&mut self) {
        let mut read_back = 0;
        for (_, segment) in &mut self.segments {
            let is_on_disk = matches!(*segment.payload, Payload::Spilled(_)) && segment.live > 0;
            segment.leaves = segment.is_sparse() && !(is_on_disk && read_back >= self.batch_bytes);
            read_back += if segment.leaves && is_on_disk {
                segment.live_bytes
            } else {
                0
            };
        }
    }

    /// The third step, again for each row: one whose segment goes gets a new place.
    pub fn relocate(&mut self, row: &mut RowRef) {
        if !self.segments[split(*row).0].leaves {
            return;
        }
        if self
            .moving
            .last()
            .is_none_or(|last| last.rows.len() == COMPACTED_ROWS || last.bytes >= self.batch_bytes)
        {
            let target = split(self.add(&[], 0)).0;
            self.moving.push(Move {
                target,
                rows: Vec::new(),
                bytes: 0,
            });
        }
        let size = self.row_bytes(*row);
        if let Some(Move {
            target,
            rows,
            bytes,
        }) = self.moving.last_mut()
        {
            rows.push(std::mem::replace(
                row,
                (*target as RowRef) << 32 | rows.len() as RowRef,
            ));
            *bytes += size;
        }
    }

    /// The last step: copies the rows that move, and drops what they leave. Returns how many moved.
    pub fn finish_sweep(&mut self) -> Result<usize> {
        let mut moved = 0;
        for Move { target, rows, .. } in std::mem::take(&mut self.moving) {
            let wanted = || rows.iter().copied().map(Some);
            let columns = self.snapshot(wanted()).locate(wanted())?.columns()?;
            let remembered = rows.iter().filter(|_| self.remembers_matches);
            let matched = remembered.map(|row| self.is_marked(*row)).collect();
            self.segments[target] = Segment::new(columns, rows.len(), matched);
            moved += rows.len();
        }

        self.segments.retain(|_, segment| !segment.leaves);
        self.segments.shrink_to_fit();
        (self.bytes, self.widest) = (0, 0);
        for (_, segment) in &mut self.segments {
            segment.compact()?;
            (segment.live, segment.live_bytes) = (0, 0);
            self.bytes += segment.bytes;
            self.widest = self.widest.max(segment.sizes.widest);
        }
        Ok(moved)
    }

    /// Moves the payloads to disk.
    pub fn spill(&mut self, disk: &Arc<DiskManager>) -> Result<Spilled> {
        let (mut file, mut rows) = (None, 0);
        for (_, segment) in &mut self.segments {
            // A row on disk still costs its offset, so narrow rows gain nothing.
            if let Payload::InMemory(columns) = &*segment.payload
                && !columns.is_empty()
                && segment.bytes > 12 * segment.rows
            {
                let file = match &mut file {
                    Some(file) => file,
                    none => none.insert(RowSpillFile::create(disk, &self.types)?),
                };
                let spilled = file.append(columns)?;
                self.bytes -= segment.bytes;
                segment.bytes =
                    spilled.heap_bytes() + segment.sizes.heap_bytes() + segment.matched.len();
                self.bytes += segment.bytes;
                segment.payload = Arc::new(Payload::Spilled(spilled));
                rows += segment.rows;
            }
        }
        let bytes = file.map(RowSpillFile::finish).transpose()?;
        Ok(Spilled {
            files: usize::from(bytes.is_some()),
            rows,
            bytes: bytes.unwrap_or(0),
        })
    }
}
