//! Files with types of their own, read one after another as one table.
//!
//! Each file is a source by itself, and its batches are brought to the table's schema by the names of their columns.
//! This is how all Arrow and Avro files are read. Parquet files are read so when their order is not that of their paths.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray, new_null_array};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};

use super::first_times::{FirstTimes, Span, sort_by_first_times};
use crate::columnar::{batch_of, names_of};
use crate::source::input::Input;
use crate::source::schema::widen::{
    file_that_differs, folder_value, in_common_type, with_folder_columns,
};
use crate::source::table::{InRowOrder, Scan, Source, SourceTable};

/// One file, opened by itself.
#[derive(Debug)]
pub(crate) struct Part {
    pub name: String,
    /// The `column=value` folders that it lies in.
    pub folders: Vec<(String, String)>,
    pub source: Arc<dyn Source>,
}

impl Part {
    /// The places of those of its columns that `schema` has.
    pub fn columns_in(&self, schema: &Schema) -> Vec<usize> {
        let (own, wanted) = (
            self.source.schema(),
            HashSet::<_>::from_iter(names_of(schema.fields())),
        );
        (0..own.fields().len())
            .filter(|place| wanted.contains(own.field(*place).name().as_str()))
            .collect()
    }

    /// The times at which it starts, after so many of its rows. The name of a folder may give them.
    pub async fn span(&self, times: &FirstTimes, mut skipped: usize) -> Result<Option<Span>> {
        let all = with_folder_columns(&self.source.schema(), std::iter::once(&self.folders[..]));
        let schema = Arc::new(all.project(&times.columns_in(&all))?);
        if schema.fields().is_empty() {
            return Ok(None);
        }
        let table = SourceTable(Arc::clone(&self.source));
        let reading = InRowOrder::of(&table, &times.state, &self.columns_in(&schema)).await?;
        let mut batches = reading.read(times.state.task_ctx());
        while let Some(batch) = batches.try_next().await? {
            let start = skipped.min(batch.num_rows());
            skipped -= start;
            let rest = batch.slice(start, batch.num_rows() - start);
            if let Some(span) = times.span_of(&self.conformed(&rest, &schema, |_, _| "")?) {
                return Ok(Some(span));
            }
        }
        Ok(None)
    }

    /// One of its batches in `schema`. A column that it lacks comes from the names of its folders, or else is NULL.
    /// For an error, `others` names the files in which a column has another type than the one given.
    pub fn conformed<'a>(
        &self,
        batch: &RecordBatch,
        schema: &SchemaRef,
        others: impl Fn(&str, &DataType) -> &'a str,
    ) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let names = names_of(batch.schema_ref().fields());
        let own: HashMap<_, _> = names.into_iter().zip(batch.columns()).collect();
        let column = |field: &FieldRef| {
            let found = match (
                own.get(field.name().as_str()),
                folder_value(&self.folders, field.name()),
            ) {
                (Some(column), _) => Arc::clone(column),
                (None, Some(value)) => Arc::new(StringArray::new_repeated(value, rows)),
                (None, None) => new_null_array(field.data_type(), rows),
            };
            match found.data_type() == field.data_type() {
                true => Ok(found),
                false => in_common_type(
                    &found,
                    field,
                    &self.name,
                    others(field.name(), found.data_type()),
                ),
            }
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

#[derive(Debug)]
pub(crate) struct Sequence {
    parts: Vec<Part>,
    schema: SchemaRef,
}

impl Sequence {
    pub fn new(parts: Vec<Part>, schema: Schema) -> Self {
        Self {
            parts,
            schema: Arc::new(schema),
        }
    }

    #[cfg(feature = "cluster")]
    pub fn is_parquet(&self) -> bool {
        let first = SourceTable(Arc::clone(&self.parts[0].source));
        SourceTable::behind::<super::parquet::source::ParquetTable>(&first).is_some()
    }

    /// Puts the files in the order of their first times if the input asks for that, and says whether any has moved.
    pub async fn sort(&mut self, input: &Input) -> Result<bool> {
        let Some(times) = input.first_times.as_ref().filter(|_| self.parts.len() > 1) else {
            return Ok(false);
        };
        let mut spans = Vec::new();
        for part in &self.parts {
            spans.push(part.span(times, 0).await?);
        }
        Ok(sort_by_first_times(
            &mut self.parts,
            &spans,
            input.options.newest_first,
        ))
    }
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
        let mut readings = Vec::new();
        for part in &self.parts {
            let table = SourceTable(Arc::clone(&part.source));
            readings
                .push(InRowOrder::of(&table, scan.session, &part.columns_in(&scan.schema)).await?);
        }
        let schema = Arc::clone(&scan.schema);
        scan.stream(false, move |context| {
            let (table, schema) = (Arc::clone(&self), Arc::clone(&schema));
            let read = move |(number, reading): (usize, InRowOrder)| {
                let (table, schema) = (Arc::clone(&table), Arc::clone(&schema));
                reading.read(Arc::clone(&context)).and_then(move |batch| {
                    let others = |column: &str, own: &DataType| {
                        file_that_differs(schemas_of(&table.parts), column, own)
                    };
                    std::future::ready(table.parts[number].conformed(&batch, &schema, others))
                })
            };
            stream::iter(readings.clone().into_iter().enumerate())
                .flat_map(read)
                .boxed()
        })
    }
}
