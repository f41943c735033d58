//! Arrow IPC files and streams as a table.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, RecordBatch, RecordBatchOptions, RecordBatchReader, StringArray, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Field, SchemaRef};
use arrow::ipc::reader::{FileReader, StreamReader};
use datafusion::common::Result;

use super::blocking_table::{Batches, ReadBatches, or_error};
use super::bytes::{self, Format};
use super::listing::{DataFile, cannot_read};
use super::merged_schema::{merged_schema, partition_columns};

#[derive(Debug)]
pub(super) struct IpcTable {
    files: Vec<(DataFile, Format)>,
    schema: SchemaRef,
}

fn reader(file: &DataFile, format: Format) -> Result<Box<dyn RecordBatchReader + Send>> {
    let failed = |error| cannot_read(&file.name, error);
    Ok(match format {
        Format::ArrowFile => {
            Box::new(FileReader::try_new_buffered(File::open(&file.path)?, None).map_err(failed)?)
        }
        _ => Box::new(StreamReader::try_new_buffered(bytes::open(file)?.0, None).map_err(failed)?),
    })
}

impl IpcTable {
    pub fn open(files: Vec<(DataFile, Format)>) -> Result<Self> {
        let schemas =
            files.iter().map(|(file, format)| Ok((file.name.as_str(), reader(file, *format)?.schema())));
        let own = merged_schema(schemas.collect::<Result<_>>()?)?;
        let partitions = partition_columns(files.iter().map(|(file, _)| &file.partitions[..]), &own);
        let partitions =
            partitions.into_iter().map(|(name, data_type)| Arc::new(Field::new(name, data_type, true)));
        let fields: Vec<_> = own.fields().iter().cloned().chain(partitions).collect();
        Ok(Self { schema: Arc::new(arrow::datatypes::Schema::new(fields)), files })
    }
}

impl ReadBatches for IpcTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn read(self: Arc<Self>, _: Vec<usize>, schema: SchemaRef, _: usize) -> Batches {
        Box::new(self.files.clone().into_iter().flat_map(move |(file, format)| {
            let schema = Arc::clone(&schema);
            or_error(reader(&file, format).map(|batches| -> Batches {
                Box::new(batches.map(move |batch| {
                    by_name(&batch.map_err(|error| cannot_read(&file.name, error))?, &file, &schema)
                }))
            }))
        }))
    }
}

fn by_name(batch: &RecordBatch, file: &DataFile, schema: &SchemaRef) -> Result<RecordBatch> {
    let (rows, exact) = (batch.num_rows(), CastOptions { safe: false, ..Default::default() });
    let column = |field: &Arc<Field>| {
        let partition =
            file.partitions.iter().find(|(name, value)| name == field.name() && !value.is_empty());
        let found: ArrayRef = match (batch.column_by_name(field.name()), partition) {
            (Some(column), _) => Arc::clone(column),
            (None, Some((_, value))) => Arc::new(StringArray::new_repeated(value, rows)),
            (None, None) => new_null_array(field.data_type(), rows),
        };
        cast_with_options(&found, field.data_type(), &exact).map_err(|error| cannot_read(&file.name, error))
    };
    let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}
