//! Arrow IPC files as a table: a [`Sequence`] of one source for each file.
//!
//! Each file's schema is read when the table is opened, and its batches only by a scan. A file whose schema has changed
//! in between is an error.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use arrow::array::RecordBatchReader;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::frames::{file_reader, stream_reader};
use crate::columnar::{lacks_its_order, with_category_orders};
use crate::source::error::cannot_read;
use crate::source::format::detect::InputFormat;
use crate::source::format::sequence::Part;
use crate::source::format::sequence::{Sequence, schemas_of};
use crate::source::schema::widen::{widen, with_folder_columns};
use crate::source::store::bytes::plain_bytes;
use crate::source::store::fingerprint::CHANGED;
use crate::source::store::listing::DataFile;
use crate::source::table::{Scan, Source};

/// `formats` says for each file whether it is in the file form or a stream.
pub(crate) fn open_ipc(files: Vec<DataFile>, formats: Vec<InputFormat>) -> Result<Sequence> {
    let mut parts: Vec<Part> = Vec::new();
    // Only a batch shows the order of ordered categories.
    let mut first_batches = Vec::new();
    for (file, format) in files.into_iter().zip(formats) {
        let mut batches = reader(&file, format)?;
        let schema = batches.schema();
        let ordered =
            (0..schema.fields().len()).filter(|place| lacks_its_order(schema.field(*place)));
        let ordered = Vec::from_iter(ordered);
        if !ordered.is_empty()
            && let Some(first) = batches.next()
        {
            first_batches.push(
                first
                    .map_err(|error| cannot_read(&file.name, error))?
                    .project(&ordered)?,
            );
        }
        parts.push(Part {
            name: file.name.clone(),
            folders: file.partitions.clone(),
            source: Arc::new(IpcFile {
                file,
                format,
                schema,
            }),
        });
    }
    let own = with_category_orders(&widen(schemas_of(&parts))?, &first_batches);
    let schema = with_folder_columns(&own, parts.iter().map(|part| &part.folders[..]));
    Ok(Sequence::new(parts, schema))
}

fn reader(file: &DataFile, format: InputFormat) -> Result<Box<dyn RecordBatchReader + Send>> {
    let failed = |error| cannot_read(&file.name, error);
    Ok(match format {
        InputFormat::ArrowFile => Box::new(file_reader(File::open(&file.path)?).map_err(failed)?),
        _ => Box::new(stream_reader(BufReader::new(plain_bytes(file)?.0)).map_err(failed)?),
    })
}

/// A file as it was when the table was opened.
#[derive(Debug)]
struct IpcFile {
    file: DataFile,
    format: InputFormat,
    schema: SchemaRef,
}

#[async_trait]
impl Source for IpcFile {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn description(&self) -> String {
        "Arrow IPC".to_owned()
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = scan.columns.clone();
        scan.blocking(move |_| {
            // A file that was written anew with fewer batches would seem whole.
            self.file.size()?;
            let batches = reader(&self.file, self.format)?;
            let (name, columns) = (self.file.name.clone(), columns.clone());
            if batches.schema() != self.schema {
                return Err(cannot_read(&name, CHANGED));
            }
            Ok(batches.map(move |batch| {
                Ok(batch
                    .map_err(|error| cannot_read(&name, error))?
                    .project(&columns)?)
            }))
        })
    }
}
