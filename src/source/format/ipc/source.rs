//! Arrow IPC files and streams as a table.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, RecordBatch, RecordBatchOptions, RecordBatchReader, StringArray, new_null_array,
};
use arrow::datatypes::{Field, SchemaRef};
use datafusion::common::Result;

use super::frames::{file_reader, stream_reader};
use crate::columnar::{lacks_its_order, with_category_orders};
use crate::source::blocking_table::{Batches, ReadBatches, or_error};
use crate::source::schema::widen::{
    file_that_differs, in_common_type, merged_schema, partition_columns,
};
use crate::source::store::bytes::{self, Format};
use crate::source::store::fingerprint::CHANGED;
use crate::source::store::listing::{DataFile, cannot_read};

#[derive(Debug)]
pub(crate) struct IpcTable {
    files: Vec<IpcFile>,
    schema: SchemaRef,
}

/// A file as it was when the table was opened.
#[derive(Debug, Clone)]
struct IpcFile {
    file: DataFile,
    format: Format,
    schema: SchemaRef,
}

impl IpcFile {
    fn open(file: DataFile, format: Format) -> Result<Self> {
        Ok(Self {
            schema: reader(&file, format)?.schema(),
            file,
            format,
        })
    }

    fn read(self, wanted: SchemaRef, table: Arc<IpcTable>) -> Result<Batches> {
        // A file that was written anew with fewer batches would seem whole.
        self.file.size()?;
        let (batches, file) = (reader(&self.file, self.format)?, self.file);
        if batches.schema() != self.schema {
            return Err(cannot_read(&file.name, CHANGED));
        }
        let batches = batches.map(move |batch| {
            by_name(
                &batch.map_err(|error| cannot_read(&file.name, error))?,
                &file,
                &wanted,
                &table.files,
            )
        });
        Ok(Box::new(batches))
    }
}

fn reader(file: &DataFile, format: Format) -> Result<Box<dyn RecordBatchReader + Send>> {
    let failed = |error| cannot_read(&file.name, error);
    Ok(match format {
        Format::ArrowFile => Box::new(file_reader(File::open(&file.path)?).map_err(failed)?),
        _ => Box::new(stream_reader(BufReader::new(bytes::open(file)?.0)).map_err(failed)?),
    })
}

impl IpcTable {
    pub fn open(files: Vec<(DataFile, Format)>) -> Result<Self> {
        let files = files
            .into_iter()
            .map(|(file, format)| IpcFile::open(file, format))
            .collect::<Result<Vec<_>>>()?;
        let own = merged_schema(
            files
                .iter()
                .map(|own| (own.file.name.as_str(), Arc::clone(&own.schema)))
                .collect(),
        )?;
        let mut firsts = Vec::new();
        for own in files.iter().filter(|own| {
            own.schema
                .fields()
                .iter()
                .any(|field| lacks_its_order(field))
        }) {
            let ordered = |place: &usize| lacks_its_order(own.schema.field(*place));
            let ordered: Vec<_> = (0..own.schema.fields().len()).filter(ordered).collect();
            let first = reader(&own.file, own.format)?.next().transpose();
            if let Some(batch) = first.map_err(|error| cannot_read(&own.file.name, error))? {
                firsts.push(batch.project(&ordered)?);
            }
        }
        let own = with_category_orders(&own, &firsts);
        let partitions = partition_columns(files.iter().map(|own| &own.file.partitions[..]), &own);
        let partitions = partitions
            .into_iter()
            .map(|(name, data_type)| Arc::new(Field::new(name, data_type, true)));
        let fields: Vec<_> = own.fields().iter().cloned().chain(partitions).collect();
        Ok(Self {
            schema: Arc::new(arrow::datatypes::Schema::new(fields)),
            files,
        })
    }
}

impl ReadBatches for IpcTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn read(self: Arc<Self>, _: Vec<usize>, schema: SchemaRef, _: usize) -> Batches {
        Box::new(
            self.files
                .clone()
                .into_iter()
                .flat_map(move |file| or_error(file.read(Arc::clone(&schema), Arc::clone(&self)))),
        )
    }
}

fn by_name(
    batch: &RecordBatch,
    file: &DataFile,
    schema: &SchemaRef,
    all: &[IpcFile],
) -> Result<RecordBatch> {
    let rows = batch.num_rows();
    let own: HashMap<_, _> = batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| field.name())
        .zip(batch.columns())
        .rev()
        .collect();
    let column = |field: &Arc<Field>| {
        let partition = file
            .partitions
            .iter()
            .find(|(name, value)| name == field.name() && !value.is_empty());
        let found: ArrayRef = match (own.get(field.name()).copied(), partition) {
            (Some(column), _) => Arc::clone(column),
            (None, Some((_, value))) => Arc::new(StringArray::new_repeated(value, rows)),
            (None, None) => new_null_array(field.data_type(), rows),
        };
        if found.data_type() == field.data_type() {
            return Ok(found);
        }
        let files = all
            .iter()
            .map(|own| (own.file.name.as_str(), Arc::clone(&own.schema)));
        let other = file_that_differs(files, field.name(), found.data_type());
        in_common_type(&found, field, &file.name, other)
    };
    let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}
