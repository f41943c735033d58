//! Some of a row store's batches, shared so that another task can gather from them while the store
//! goes on changing.
//!
//! A snapshot shares the payloads and copies none. Whatever the store later compacts, spills or frees, the handles that
//! were valid when the snapshot was taken stay valid in it.

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, downcast_primitive,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::indices::{RowIndices, Source};
use super::spilled::{SpilledRows, read_back};
use crate::joiner::RowRef;

/// With this many rows for each segment, it costs little to go through all the segments.
pub(crate) const DENSE: usize = 8;
const UNUSED: usize = usize::MAX;

pub(crate) enum Payload {
    InMemory(Vec<ArrayRef>),
    Spilled(SpilledRows),
}

/// A row's segment, and its place in that.
#[inline]
pub(crate) fn split(row: RowRef) -> (usize, usize) {
    ((row >> 32) as usize, row as u32 as usize)
}

#[derive(Clone)]
pub(crate) struct StoredRows {
    pub(crate) types: Arc<[DataType]>,
    /// By their numbers in the store. Those that hold no wanted row may be left out.
    pub(crate) segments: Vec<Option<Arc<Payload>>>,
}

impl StoredRows {
    pub fn reads_disk(&self) -> bool {
        self.segments
            .iter()
            .flatten()
            .any(|payload| matches!(**payload, Payload::Spilled(_)))
    }

    /// Gathers plain numbers or times straight from their batches. `None` where that cannot be done,
    /// or where listing the batches would cost more. Under `nulls`, a row is one of the reserved handles.
    pub fn gather_plain(
        &self,
        column: usize,
        rows: impl ExactSizeIterator<Item = RowRef>,
        nulls: Option<NullBuffer>,
    ) -> Option<ArrayRef> {
        macro_rules! gather {
            ($primitive:ty) => {
                self.gather_values::<$primitive>(column, rows, nulls)
            };
        }
        let data_type =
            Some(&self.types[column]).filter(|_| DENSE * self.segments.len() <= rows.len())?;
        downcast_primitive! {
            data_type => (gather),
            _ => None
        }
    }

    fn gather_values<T: ArrowPrimitiveType>(
        &self,
        column: usize,
        rows: impl Iterator<Item = RowRef>,
        nulls: Option<NullBuffer>,
    ) -> Option<ArrayRef> {
        let mut values: Vec<&[T::Native]> = vec![&[]; self.segments.len()];
        for (values, payload) in values.iter_mut().zip(&self.segments) {
            match payload.as_deref() {
                Some(Payload::InMemory(columns)) if columns[column].null_count() == 0 => {
                    *values = columns[column].as_primitive::<T>().values();
                }
                Some(_) => return None,
                None => {}
            }
        }

        let (no_row, filler) = (values.len(), [T::Native::default()]);
        values.push(&filler);
        let gathered: Vec<T::Native> = match nulls {
            None => rows
                .map(split)
                .map(|(segment, row)| values[segment][row])
                .collect(),
            Some(_) => {
                let value = |(segment, row)| {
                    let is_row = segment < no_row;
                    values[select_unpredictable(is_row, segment, no_row)]
                        [select_unpredictable(is_row, row, 0)]
                };
                rows.map(split).map(value).collect()
            }
        };
        let gathered = PrimitiveArray::<T>::new(gathered.into(), nulls);
        Some(Arc::new(
            gathered.with_data_type(self.types[column].clone()),
        ))
    }

    /// Locates rows for a gather. `None` gives a row of NULLs.
    pub fn locate(
        &self,
        rows: impl ExactSizeIterator<Item = Option<RowRef>>,
    ) -> Result<RowIndices<'_>> {
        let mut indices = RowIndices {
            types: &self.types,
            sources: Vec::new(),
            rows: Vec::new(),
        };
        if self.types.is_empty() {
            return Ok(indices);
        }
        let mut source_of = vec![UNUSED; self.segments.len() + 1];
        let mut on_disk = Vec::new();
        let locate = |(at, row): (usize, Option<RowRef>)| {
            let (segment, row) = row.map_or((self.segments.len(), 0), split);
            if source_of[segment] == UNUSED {
                let source = match self.segments.get(segment).and_then(Option::as_deref) {
                    Some(Payload::InMemory(columns)) => Source::InMemory(columns),
                    Some(Payload::Spilled(spilled)) => {
                        on_disk.push((spilled, segment, row, at));
                        return (0, 0);
                    }
                    None => Source::Nulls,
                };
                source_of[segment] = indices.sources.len();
                indices.sources.push(source);
            }
            (source_of[segment], row)
        };
        indices.rows = rows.enumerate().map(locate).collect();
        if !on_disk.is_empty() {
            on_disk.sort_unstable_by_key(|(_, segment, row, _)| (*segment, *row));
            for (read, (.., at)) in on_disk.iter().enumerate() {
                indices.rows[*at] = (indices.sources.len(), read);
            }
            let wanted: Vec<_> = on_disk
                .iter()
                .map(|(spilled, _, row, _)| (*spilled, *row))
                .collect();
            indices
                .sources
                .push(Source::ReadBack(read_back(&wanted, &self.types)?));
        }
        Ok(indices)
    }
}
