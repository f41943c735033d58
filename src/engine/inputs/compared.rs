//! The keys and times of a batch as a join compares them, for those who look at an input without joining it.
//!
//! A key becomes a hash of 64 bits. Two keys may share one, which no join could allow and no estimate minds.

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::row::{RowConverter, SortField};
use datafusion::common::Result;

use crate::definition::TypedJoin;
use crate::spec::Side;

pub(crate) struct Compared {
    pub ticks: Int64Array,
    /// One for each of the join's key parts.
    pub keys: Vec<ArrayRef>,
    /// NULL where a row lacks its key or its time.
    usable: Option<NullBuffer>,
}

impl Compared {
    pub fn of(batch: &RecordBatch, side: Side, join: &TypedJoin) -> Result<Self> {
        let input = &join.inputs[side];
        let ticks = join
            .scale
            .ticks(join.scale.column(side), batch.column(input.time.column))?;
        let (mut keys, mut usable) = (Vec::new(), ticks.logical_nulls());
        for part in &join.key_parts {
            let values = part.values(side, batch.column(input.keys[part.key].column))?;
            usable = NullBuffer::union(usable.as_ref(), part.lacking(&values)?.as_ref());
            keys.push(values);
        }
        Ok(Self {
            ticks,
            keys,
            usable,
        })
    }

    /// The rows that have both.
    pub fn usable_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.ticks.len()).filter(|row| {
            self.usable
                .as_ref()
                .is_none_or(|usable| usable.is_valid(*row))
        })
    }

    /// For each row.
    pub fn hashes(&self) -> Result<Vec<u64>> {
        if self.keys.is_empty() {
            return Ok(vec![0; self.ticks.len()]);
        }
        let fields = self
            .keys
            .iter()
            .map(|key| SortField::new(key.data_type().clone()));
        let rows = RowConverter::new(fields.collect())?.convert_columns(&self.keys)?;
        let hasher = foldhash::quality::FixedState::default();
        Ok(rows.iter().map(|row| hasher.hash_one(row)).collect())
    }
}
