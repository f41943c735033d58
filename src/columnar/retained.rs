//! One side's rows, kept for as long as the rule may still name them.
//!
//! Rows are kept in the batches they came in, and nothing is counted as they leave. From time to
//! time a sweep asks the rule which rows it still holds, drops the batches that have none, and
//! copies the survivors out of those that have few.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, downcast_primitive, make_array,
};
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::execution::DiskManager;
use slab::Slab;

use super::footprint::footprint;
use super::parked::{Parked, ParkingFile, read_back};
use super::picks::{Picks, Source};
use crate::joiner::{Outcome, RowRef};
use crate::spec::Side;

const COMPACTED_ROWS: usize = 4096;
const TINY_ROWS: usize = 64;
const UNUSED: usize = usize::MAX;

enum Payload {
    Held(Vec<ArrayRef>),
    Parked(Parked),
}

struct Segment {
    payload: Payload,
    rows: usize,
    bytes: usize,
    /// Which rows have been in a pair. Empty where a row can be in only one.
    matched: Vec<bool>,
    /// During a sweep, how many rows the rule still holds.
    live: usize,
}

impl Segment {
    fn is_sparse(&self) -> bool {
        match self.payload {
            Payload::Held(_) => 2 * self.live < self.rows || self.rows < TINY_ROWS,
            Payload::Parked(_) => 16 * self.live < self.rows,
        }
    }
}

#[inline]
fn split(row: RowRef) -> (usize, usize) {
    ((row >> 32) as usize, row as u32 as usize)
}

pub(crate) struct Retained {
    types: Vec<DataType>,
    remembers_matches: bool,
    segments: Slab<Segment>,
    bytes: usize,
    /// During a sweep, the new segments and the rows that move to each.
    moving: Vec<(usize, Vec<RowRef>)>,
}

impl Retained {
    pub fn new(types: Vec<DataType>, remembers_matches: bool) -> Self {
        Self { types, remembers_matches, segments: Slab::new(), bytes: 0, moving: Vec::new() }
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes + self.segments.capacity() * size_of::<Segment>()
    }

    /// Returns the handle of the first row. The others count up from it.
    pub fn add(&mut self, columns: &[ArrayRef], rows: usize) -> RowRef {
        let matched = vec![false; if self.remembers_matches { rows } else { 0 }];
        let bytes = size_of::<Segment>() + footprint(columns) + matched.len();
        self.bytes += bytes;
        let segment = Segment { payload: Payload::Held(columns.to_vec()), rows, bytes, matched, live: 0 };
        (self.segments.insert(segment) as RowRef) << 32
    }

    /// Notes that the row is in a pair, and says whether that is its first.
    #[inline]
    pub fn mark(&mut self, row: RowRef) -> bool {
        let (segment, row) = split(row);
        !self.remembers_matches || !std::mem::replace(&mut self.segments[segment].matched[row], true)
    }

    /// Marks the rows of `side` in these pairs, and returns for how many that was the first.
    pub fn mark_all(&mut self, pairs: &[Outcome], side: Side) -> usize {
        if !self.remembers_matches {
            return pairs.len();
        }
        let mut marks: Vec<&mut [bool]> = (0..self.segments.capacity()).map(|_| Default::default()).collect();
        self.segments.iter_mut().for_each(|(index, segment)| marks[index] = &mut segment.matched);
        let rows = pairs.iter().map(|pair| split(pair.known_row(side)));
        rows.map(|(segment, row)| usize::from(!std::mem::replace(&mut marks[segment][row], true))).sum()
    }

    /// Gathers plain numbers or times straight from their batches, for outcomes that all have a row of
    /// `side`. `None` where that cannot be done, or where listing the batches would cost more.
    pub fn gather_plain(&self, column: usize, outcomes: &[Outcome], side: Side) -> Option<ArrayRef> {
        macro_rules! gather {
            ($primitive:ty) => {
                self.gather_values::<$primitive>(column, outcomes, side)
            };
        }
        let data_type =
            Some(&self.types[column]).filter(|_| 8 * self.segments.capacity() <= outcomes.len())?;
        downcast_primitive! {
            data_type => (gather),
            _ => None
        }
    }

    fn gather_values<T: ArrowPrimitiveType>(
        &self,
        column: usize,
        outcomes: &[Outcome],
        side: Side,
    ) -> Option<ArrayRef> {
        let mut values: Vec<&[T::Native]> = vec![&[]; self.segments.capacity()];
        for (index, segment) in &self.segments {
            let Payload::Held(columns) = &segment.payload else { return None };
            values[index] =
                Some(columns[column].as_primitive::<T>()).filter(|array| array.null_count() == 0)?.values();
        }
        let rows = outcomes.iter().map(|outcome| split(outcome.known_row(side)));
        let gathered: Vec<T::Native> = rows.map(|(segment, row)| values[segment][row]).collect();
        Some(Arc::new(
            PrimitiveArray::<T>::new(gathered.into(), None).with_data_type(self.types[column].clone()),
        ))
    }

    pub fn is_marked(&self, row: RowRef) -> bool {
        let (segment, row) = split(row);
        self.remembers_matches && self.segments[segment].matched[row]
    }

    /// Locates rows for a gather. `None` gives a row of NULLs.
    pub fn pick(&self, rows: impl ExactSizeIterator<Item = Option<RowRef>>) -> Result<Picks<'_>> {
        let mut picks = Picks { types: &self.types, sources: Vec::new(), rows: Vec::new() };
        if self.types.is_empty() {
            return Ok(picks);
        }
        let mut source_of = vec![UNUSED; self.segments.capacity() + 1];
        let mut on_disk = Vec::new();
        let locate = |(at, row): (usize, Option<RowRef>)| {
            let (segment, row) = row.map_or((self.segments.capacity(), 0), split);
            if source_of[segment] == UNUSED {
                let source = match self.segments.get(segment).map(|segment| &segment.payload) {
                    Some(Payload::Held(columns)) => Source::Held(columns),
                    Some(Payload::Parked(parked)) => {
                        on_disk.push((parked, segment, row, at));
                        return (0, 0);
                    }
                    None => Source::Nulls,
                };
                source_of[segment] = picks.sources.len();
                picks.sources.push(source);
            }
            (source_of[segment], row)
        };
        picks.rows = rows.enumerate().map(locate).collect();
        if !on_disk.is_empty() {
            on_disk.sort_unstable_by_key(|(_, segment, row, _)| (*segment, *row));
            for (read, (.., at)) in on_disk.iter().enumerate() {
                picks.rows[*at] = (picks.sources.len(), read);
            }
            let wanted: Vec<_> = on_disk.iter().map(|(parked, _, row, _)| (*parked, *row)).collect();
            picks.sources.push(Source::ReadBack(read_back(&wanted, &self.types)?));
        }
        Ok(picks)
    }

    /// The first step of a sweep, for each row that the rule holds.
    pub fn count_live(&mut self, row: RowRef) {
        self.segments[split(row).0].live += 1;
    }

    /// The second step, again for each row: one in a sparse segment gets a new place.
    pub fn relocate(&mut self, row: &mut RowRef) {
        if !self.segments[split(*row).0].is_sparse() {
            return;
        }
        if self.moving.last().is_none_or(|(_, rows)| rows.len() == COMPACTED_ROWS) {
            let target = split(self.add(&[], 0)).0;
            self.moving.push((target, Vec::new()));
        }
        if let Some((target, rows)) = self.moving.last_mut() {
            rows.push(std::mem::replace(row, (*target as RowRef) << 32 | rows.len() as RowRef));
        }
    }

    /// The last step: copies the rows that move, and drops what they leave.
    pub fn finish_sweep(&mut self) -> Result<()> {
        let mut filled = Vec::new();
        for (target, rows) in std::mem::take(&mut self.moving) {
            let picked = self.pick(rows.iter().copied().map(Some))?.columns()?;
            let columns = picked.iter().map(with_own_buffers).collect::<Result<Vec<_>>>()?;
            let remembered = rows.iter().filter(|_| self.remembers_matches);
            let matched: Vec<bool> = remembered.map(|row| self.is_marked(*row)).collect();
            let bytes = footprint(&columns) + matched.len();
            self.segments[target] =
                Segment { payload: Payload::Held(columns), rows: rows.len(), bytes, matched, live: 0 };
            filled.push(target);
        }
        filled.sort_unstable();
        self.segments.retain(|index, segment| {
            let keep = !segment.is_sparse() || filled.binary_search(&index).is_ok();
            segment.live = 0;
            keep
        });
        self.segments.shrink_to_fit();
        self.bytes = self.segments.iter().map(|(_, segment)| segment.bytes).sum();
        Ok(())
    }

    /// Moves the payloads to disk, and returns the rows and bytes written.
    pub fn park(&mut self, disk: &Arc<DiskManager>) -> Result<(usize, usize)> {
        let (mut file, mut rows) = (None, 0);
        for (_, segment) in &mut self.segments {
            // A row on disk still costs its offset, so narrow rows gain nothing.
            if let Payload::Held(columns) = &segment.payload
                && !columns.is_empty()
                && segment.bytes > 12 * segment.rows
            {
                let file = match &mut file {
                    Some(file) => file,
                    none => none.insert(ParkingFile::create(disk, &self.types)?),
                };
                let parked = file.append(columns)?;
                self.bytes -= segment.bytes;
                segment.bytes = parked.heap_bytes() + segment.matched.len();
                self.bytes += segment.bytes;
                segment.payload = Payload::Parked(parked);
                rows += segment.rows;
            }
        }
        Ok((rows, file.map(ParkingFile::finish).transpose()?.unwrap_or(0)))
    }
}

/// A gathered view still points into the buffers it came from, and would keep them all alive.
pub(crate) fn with_own_buffers(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let own =
                |child: &arrow::array::ArrayData| Ok(with_own_buffers(&make_array(child.clone()))?.to_data());
            let children = data.child_data().iter().map(own).collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => Arc::clone(array),
    })
}
