//! Waiting rows on disk. They are stored row by row, because their partners come in any order.
//!
//! The rows are in Arrow's row format, and only their offsets stay in memory. A file is written once and never changed,
//! so any thread may read from it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, resources_datafusion_err};
use datafusion::execution::DiskManager;
use datafusion::execution::spill_file::{SpillFile, SpillWriter};

use crate::columnar::strict_cast::strict_cast;

/// The file is deleted when the last stretch of rows in it is dropped.
pub(crate) struct SpilledRows {
    file: Arc<dyn SpillFile>,
    /// Where each row starts, and where the last one ends.
    offsets: Vec<u64>,
}

impl SpilledRows {
    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.offsets.as_slice())
    }
}

fn converter(types: &[DataType]) -> Result<RowConverter> {
    Ok(RowConverter::new(
        types.iter().cloned().map(SortField::new).collect(),
    )?)
}

pub(crate) struct RowSpillFile {
    file: Arc<dyn SpillFile>,
    writer: Box<dyn SpillWriter>,
    converter: RowConverter,
    written: u64,
}

impl RowSpillFile {
    pub fn create(disk: &Arc<DiskManager>, types: &[DataType]) -> Result<Self> {
        let file = disk.create_tmp_file("spilling a time join's waiting rows")?;
        Ok(Self {
            writer: file.open_writer()?,
            file,
            converter: converter(types)?,
            written: 0,
        })
    }

    pub fn append(&mut self, columns: &[ArrayRef]) -> Result<SpilledRows> {
        let rows = self.converter.convert_columns(columns)?.try_into_binary()?;
        let offsets = rows
            .offsets()
            .iter()
            .map(|offset| self.written + *offset as u64)
            .collect();
        self.writer.write_all(rows.values())?;
        self.written += rows.values().len() as u64;
        Ok(SpilledRows {
            file: Arc::clone(&self.file),
            offsets,
        })
    }

    /// Returns the bytes written.
    pub fn finish(mut self) -> Result<usize> {
        self.writer.finish()?;
        Ok(self.written as usize)
    }
}

/// Reads rows back, in the order given. Neighbours in the list that are neighbours on disk take one read.
pub(crate) fn read_back(
    rows: &[(&SpilledRows, usize)],
    types: &[DataType],
) -> Result<Vec<ArrayRef>> {
    let mut bytes = Vec::new();
    let mut open: Option<(&Arc<dyn SpillFile>, File)> = None;
    for run in rows.chunk_by(|a, b| std::ptr::eq(a.0, b.0) && a.1 + 1 == b.1) {
        let (spilled, first) = run[0];
        let file = match &mut open {
            Some((current, file)) if Arc::ptr_eq(current, &spilled.file) => file,
            other => {
                let path = spilled.file.path().ok_or_else(|| {
                    resources_datafusion_err!(
                        "a time join can spill its waiting rows only to local files"
                    )
                })?;
                &mut other.insert((&spilled.file, File::open(path)?)).1
            }
        };
        let (start, filled) = (spilled.offsets[first], bytes.len());
        bytes.resize(
            filled + (spilled.offsets[first + run.len()] - start) as usize,
            0,
        );
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes[filled..])?;
    }
    let converter = converter(types)?;
    let (parser, mut rest) = (converter.parser(), bytes.as_slice());
    let parsed = rows.iter().map(|(spilled, row)| {
        let (encoded, tail) =
            rest.split_at((spilled.offsets[row + 1] - spilled.offsets[*row]) as usize);
        rest = tail;
        parser.parse(encoded)
    });
    // The row format stores a dictionary's values in its place.
    let columns = converter.convert_rows(parsed)?;
    columns
        .iter()
        .zip(types)
        .map(|(column, data_type)| Ok(strict_cast(column, data_type)?))
        .collect()
}
