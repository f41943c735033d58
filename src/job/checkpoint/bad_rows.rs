//! The files for bad rows as outputs of a job with a checkpoint, so that each row is in them exactly once.
//!
//! A source keeps a bad row until a save has passed it. That save writes it here, and the file is then prepared and
//! committed like the job's other outputs.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;

use crate::sink::Sink;
use crate::source::{BadLine, SetAside};

const LINES_AT_ONCE: usize = 256;

pub(crate) fn bad_rows_schema() -> SchemaRef {
    let fields =
        ["input", "place", "cause", "raw"].map(|name| Field::new(name, DataType::Utf8, false));
    Arc::new(Schema::new(fields.to_vec()))
}

pub(super) fn write_bad_rows(sink: &mut dyn Sink, rows: SetAside) -> Result<()> {
    let mut lines = rows.into_lines()?;
    loop {
        let some = lines
            .by_ref()
            .take(LINES_AT_ONCE)
            .collect::<Result<Vec<_>, _>>()?;
        if some.is_empty() {
            return Ok(());
        }
        let parts: [fn(&BadLine) -> &String; 4] = [
            |line| &line.input,
            |line| &line.place,
            |line| &line.cause,
            |line| &line.raw,
        ];
        let columns = parts
            .map(|part| Arc::new(StringArray::from_iter_values(some.iter().map(part))) as ArrayRef);
        sink.write(&RecordBatch::try_new(bad_rows_schema(), columns.to_vec())?)?;
    }
}
