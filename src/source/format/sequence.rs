//! Parquet and Arrow files that are resumed one by one, in the types that the first run found.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, exec_err};
use datafusion::execution::{TaskContext, async_try_stream};
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt};

use super::parquet::source::ParquetTable;
use crate::exec::in_row_order;
use crate::source::position::{Bookmark, FilePlace, Sample};
use crate::source::schema::widen::{in_common_type, merged_schema};
use crate::source::store::growing::UnreadFiles;
use crate::source::table::{RowSource, Scan};

type Table = Arc<dyn TableProvider>;

#[derive(Debug)]
pub(crate) struct SealedFiles {
    unread: Arc<UnreadFiles>,
    /// One for each file.
    tables: Vec<Table>,
    schema: SchemaRef,
}

fn nullable(schema: &Schema) -> Schema {
    let field = |field: &FieldRef| field.as_ref().clone().with_nullable(true);
    Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>())
}

impl SealedFiles {
    pub fn sample(unread: &UnreadFiles, tables: &[Table]) -> Result<Sample> {
        let schemas = unread
            .files
            .iter()
            .zip(tables)
            .map(|(file, table)| (file.file.name.as_str(), table.schema()));
        let writer =
            StreamWriter::try_new(Vec::new(), &nullable(&merged_schema(schemas.collect())?))?;
        Ok(Sample {
            bytes: writer.into_inner()?,
            ..Sample::default()
        })
    }

    pub fn open(unread: Arc<UnreadFiles>, tables: Vec<Table>, sample: &Sample) -> Result<Self> {
        let schema = StreamReader::try_new(Cursor::new(&sample.bytes), None)?.schema();
        for (file, table) in unread.files.iter().zip(&tables) {
            let (name, own) = (file.file.name.as_str(), table.schema());
            let merged = merged_schema(vec![("", Arc::clone(&schema)), (name, Arc::clone(&own))]);
            if own.fields().len() != schema.fields().len()
                || !merged.is_ok_and(|merged| merged.fields() == schema.fields())
            {
                let list = |schema: &Schema| {
                    let fields = schema
                        .fields()
                        .iter()
                        .map(|field| format!("{} {}", field.name(), field.data_type()));
                    Vec::from_iter(fields).join(", ")
                };
                return exec_err!(
                    "the columns have changed: {name} has {}, but the checkpoint began with {}",
                    list(&own),
                    list(&schema)
                );
            }
        }
        Ok(Self {
            unread,
            tables,
            schema,
        })
    }
}

#[async_trait]
impl RowSource for SealedFiles {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn scan(&self, session: &dyn Session, _: Vec<usize>, schema: SchemaRef) -> Result<Scan> {
        let (mut plans, mut rows_to_skip) = (Vec::new(), self.unread.start.rows as usize);
        for table in &self.tables {
            let own = table.schema();
            let places = schema
                .fields()
                .iter()
                .map(|field| own.index_of(field.name()));
            let places = places.collect::<Result<Vec<_>, _>>()?;
            let plan = match table.downcast_ref::<ParquetTable>() {
                Some(parquet) if plans.is_empty() => {
                    let rest;
                    (rest, rows_to_skip) = parquet
                        .after_row_groups_within(rows_to_skip, session)
                        .await?;
                    rest.scan(session, Some(&places), &[], None).await?
                }
                _ => table.scan(session, Some(&places), &[], None).await?,
            };
            plans.push(in_row_order(plan)?);
        }

        let unread = Arc::clone(&self.unread);
        let start = move |context: Arc<TaskContext>| {
            let (plans, schema, unread) = (plans.clone(), Arc::clone(&schema), Arc::clone(&unread));
            let batches = async_try_stream(move |mut emitter| async move {
                let (mut rows, mut rows_to_skip) = (0, rows_to_skip);
                for (file, plan) in plans.into_iter().enumerate() {
                    if file > 0 {
                        unread.trail.mark(
                            rows,
                            Bookmark {
                                file,
                                place: FilePlace::default(),
                            },
                        );
                    }
                    for partition in 0..plan.output_partitioning().partition_count() {
                        let mut batches = plan.execute(partition, Arc::clone(&context))?;
                        while let Some(batch) = batches.try_next().await? {
                            let skipped = rows_to_skip.min(batch.num_rows());
                            let batch = batch.slice(skipped, batch.num_rows() - skipped);
                            (rows_to_skip, rows) =
                                (rows_to_skip - skipped, rows + batch.num_rows() as u64);
                            emitter
                                .emit(widened(&batch, &schema, &unread.files[file].file.name)?)
                                .await;
                        }
                    }
                }
                Ok(())
            });
            batches.boxed()
        };
        Ok(Scan {
            start: Box::new(start),
            is_live: false,
        })
    }
}

fn widened(batch: &RecordBatch, schema: &SchemaRef, file: &str) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| {
        in_common_type(
            column,
            field,
            file,
            "the files that the checkpoint began with",
        )
    });
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns.collect::<Result<_, _>>()?,
        &rows,
    )?)
}
