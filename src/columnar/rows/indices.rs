//! The gather: rows picked from several batches, located once and then copied column by column.
//!
//! The row store makes a [`RowIndices`] for a batch of output. Rows that were spilled are read back once at that point,
//! however many columns are then asked for.

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use datafusion::common::Result;

#[derive(Debug)]
pub(crate) enum Source<'a> {
    InMemory(&'a [ArrayRef]),
    ReadBack(Vec<ArrayRef>),
    Nulls,
}

#[derive(Debug)]
pub(crate) struct RowIndices<'a> {
    pub(crate) types: &'a [DataType],
    pub(crate) sources: Vec<Source<'a>>,
    /// A source and a row in it, for each row picked.
    pub(crate) rows: Vec<(usize, usize)>,
}

impl RowIndices<'_> {
    pub fn column(&self, index: usize) -> Result<ArrayRef> {
        let data_type = &self.types[index];
        if matches!(self.sources.as_slice(), [] | [Source::Nulls]) || data_type.is_null() {
            return Ok(new_null_array(data_type, self.rows.len()));
        }
        let has_nulls = self
            .sources
            .iter()
            .any(|source| matches!(source, Source::Nulls));
        let null = has_nulls.then(|| new_null_array(data_type, 1));
        let arrays = self.sources.iter().filter_map(|source| match source {
            Source::InMemory(columns) => Some(columns[index].as_ref()),
            Source::ReadBack(columns) => Some(columns[index].as_ref()),
            Source::Nulls => null.as_deref(),
        });
        Ok(interleave(
            &arrays.collect::<Vec<&dyn Array>>(),
            &self.rows,
        )?)
    }

    pub fn columns(&self) -> Result<Vec<ArrayRef>> {
        (0..self.types.len())
            .map(|index| self.column(index))
            .collect()
    }
}
