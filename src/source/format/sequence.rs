//! Files with types of their own, read one after another as one table.
//!
//! Each file is a source by itself, and its batches are brought to the table's schema by the names of their columns.
//! This is how all Arrow files are read. Parquet files are read so only when they grow from run to run, since only
//! then must it be known which file each row came from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray, new_null_array};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};

use super::first_times::sort_by_first_times;
use super::parquet::source::ParquetTable;
use crate::columnar::{batch_of, names_of, with_fields};
use crate::source::error::ReadError;
use crate::source::input::Input;
use crate::source::position::{FilePlace, Position, Sample};
use crate::source::schema::widen::{file_that_differs, folder_value, in_common_type, widen};
use crate::source::store::growing::GrowingFiles;

use crate::source::table::{InRowOrder, Scan, Source, SourceTable};

/// One file, opened by itself.
#[derive(Debug)]
pub(crate) struct Part {
    pub name: String,
    /// The `column=value` folders that it lies in.
    pub folders: Vec<(String, String)>,
    pub source: Arc<dyn Source>,
}

#[derive(Debug)]
pub(crate) struct Sequence {
    parts: Vec<Part>,
    schema: SchemaRef,
    /// For an input that grows: the same files as `parts`, and the schema of its first run as an Arrow stream.
    growing: Option<(GrowingFiles, Sample)>,
}

impl Sequence {
    pub fn whole(parts: Vec<Part>, schema: Schema) -> Self {
        Self {
            parts,
            schema: Arc::new(schema),
            growing: None,
        }
    }

    /// Puts the files in the order of their first times if the input asks for that, and says whether any has moved.
    pub async fn sort(&mut self, input: &Input) -> Result<bool> {
        let Some(times) = input.first_times.as_ref().filter(|_| self.parts.len() > 1) else {
            return Ok(false);
        };
        let mut spans = Vec::new();
        for part in &self.parts {
            spans.push(times.span_in(&part.source, 0).await?);
        }
        Ok(sort_by_first_times(
            &mut self.parts,
            &spans,
            input.options.newest_first,
        ))
    }

    /// Its types are those of the first run, which `sample` holds if this is a later one.
    ///
    /// # Errors
    ///
    /// If a file has other columns than those, or needs wider types.
    pub fn growing(parts: Vec<Part>, files: GrowingFiles, sample: Option<Sample>) -> Result<Self> {
        debug_assert_eq!(parts.len(), files.unread.len());
        let sample = match sample {
            Some(sample) => sample,
            None => {
                let nullable = with_fields(&widen(schemas_of(&parts))?, |field| {
                    field.with_nullable(true)
                });
                let bytes = StreamWriter::try_new(Vec::new(), &nullable)?.into_inner()?;
                Sample {
                    bytes,
                    ..Sample::default()
                }
            }
        };
        let schema = StreamReader::try_new(&sample.bytes[..], None)?.schema();
        for (name, own) in schemas_of(&parts) {
            let widened = widen([("", Arc::clone(&schema)), (name, Arc::clone(&own))]);
            let fits = widened.is_ok_and(|widened| widened.fields() == schema.fields());
            if !fits || own.fields().len() != schema.fields().len() {
                let column = |field: &FieldRef| format!("{} {}", field.name(), field.data_type());
                let [now, first] =
                    [&own, &schema].map(|schema| schema.fields().iter().map(column).collect());
                let name = name.to_owned();
                return Err(ReadError::ColumnsChanged { name, now, first }.into());
            }
        }
        Ok(Self {
            parts,
            schema,
            growing: Some((files, sample)),
        })
    }

    /// A file's batch in `schema`. A column that it lacks comes from the names of its folders, or else is NULL.
    fn conformed(
        &self,
        batch: &RecordBatch,
        file: &Part,
        schema: &SchemaRef,
    ) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let names = names_of(batch.schema_ref().fields());
        let own: HashMap<_, _> = names.into_iter().zip(batch.columns()).collect();
        let column = |field: &FieldRef| {
            let found = match (
                own.get(field.name().as_str()),
                folder_value(&file.folders, field.name()),
            ) {
                (Some(column), _) => Arc::clone(column),
                (None, Some(value)) => Arc::new(StringArray::new_repeated(value, rows)),
                (None, None) => new_null_array(field.data_type(), rows),
            };
            let others = match &self.growing {
                _ if found.data_type() == field.data_type() => return Ok(found),
                Some(_) => "the files that the checkpoint began with",
                None => file_that_differs(schemas_of(&self.parts), field.name(), found.data_type()),
            };
            in_common_type(&found, field, &file.name, others)
        };
        batch_of(schema, schema.fields().iter().map(column), rows)
    }
}

/// Each file's name and its own schema.
pub(crate) fn schemas_of(parts: &[Part]) -> impl Iterator<Item = (&str, SchemaRef)> {
    parts
        .iter()
        .map(|part| (part.name.as_str(), part.source.schema()))
}

#[async_trait]
impl Source for Sequence {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn description(&self) -> String {
        self.parts[0].source.description()
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        // An earlier run has had these rows of the first file.
        let mut to_skip = self
            .growing
            .as_ref()
            .map_or(0, |(files, _)| files.start.rows as usize);
        let wanted: HashSet<_> = names_of(scan.schema.fields()).into_iter().collect();
        let mut readings = Vec::new();
        for Part { source, .. } in &self.parts {
            let mut table: Arc<dyn TableProvider> = Arc::new(SourceTable(Arc::clone(source)));
            if let Some(parquet) =
                SourceTable::behind::<ParquetTable>(&*table).filter(|_| readings.is_empty())
            {
                table = SourceTable::of(parquet.without_row_groups_within(&mut to_skip));
            }
            let own = source.schema();
            let columns = (0..own.fields().len())
                .filter(|place| wanted.contains(own.field(*place).name().as_str()));
            readings.push(InRowOrder::of(&*table, scan.session, &columns.collect()).await?);
        }

        let schema = Arc::clone(&scan.schema);
        scan.stream(false, move |context| {
            let (table, readings, schema) =
                (Arc::clone(&self), readings.clone(), Arc::clone(&schema));
            let batches = async_try_stream(move |mut emitter| async move {
                let (mut rows, mut to_skip) = (0, to_skip);
                for (number, reading) in readings.iter().enumerate() {
                    if let Some((files, _)) = table.growing.as_ref().filter(|_| number > 0) {
                        files.trail.mark(rows, (number, FilePlace::default()));
                    }
                    let mut batches = reading.read(Arc::clone(&context));
                    while let Some(batch) = batches.try_next().await? {
                        let skipped = to_skip.min(batch.num_rows());
                        let batch = batch.slice(skipped, batch.num_rows() - skipped);
                        to_skip -= skipped;
                        rows += batch.num_rows() as u64;
                        let batch = table.conformed(&batch, &table.parts[number], &schema)?;
                        emitter.emit(batch).await;
                    }
                }
                Ok(())
            });
            batches.boxed()
        })
    }

    fn position(&self, rows: &[u64]) -> Option<Position> {
        Some(self.growing.as_ref()?.0.position(rows[0]))
    }

    fn sample(&self) -> Option<&Sample> {
        Some(&self.growing.as_ref()?.1)
    }
}
