//! A frame as the operator reads it.
//!
//! Only the columns that the join compares are handed over, with each row's position as one more column. The payload
//! stays in the caller's own frame, and so keeps types that Arrow does not have.

use std::sync::Arc;

use arrow::array::{Array, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use crate::columnar::{TimeScale, strict_cast, with_category_orders};
use crate::spec::Side;

pub(crate) const BATCH_ROWS: usize = 1 << 15;
/// The column of the rows' positions. It is no hidden one, since late rows must have it.
pub(crate) const POSITION: &str = "timejoin's row position";

/// One input.
pub struct Frame {
    /// Of all of its columns.
    pub names: Arc<[String]>,
    /// Of just the compared columns, under those names. If only some rows are to be joined, their positions come last.
    pub schema: SchemaRef,
    /// Their values.
    pub batches: Vec<RecordBatch>,
    /// Of the owner's frame.
    pub rows: usize,
}

/// A frame's compared columns, and after them the rows' positions.
#[derive(Debug, Clone)]
pub(super) struct Numbered {
    pub schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// Those that are joined.
    pub rows: usize,
}

impl Numbered {
    /// Dictionaries become their values, so that those of the two sides need not agree.
    pub fn of(frame: &Frame) -> Self {
        let plain = |field: &FieldRef| match field.data_type() {
            DataType::Dictionary(_, values) => {
                Field::new(field.name(), values.as_ref().clone(), true)
                    .with_metadata(field.metadata().clone())
            }
            _ => field.as_ref().clone(),
        };
        let position = Field::new(POSITION, DataType::Int64, false);
        let fields: Vec<_> = with_category_orders(&frame.schema, &frame.batches)
            .fields()
            .iter()
            .filter(|field| field.name() != POSITION)
            .map(plain)
            .chain([position])
            .collect();
        let batches = frame.batches.iter().flat_map(|batch| {
            let slice = |start| batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start));
            (0..batch.num_rows()).step_by(BATCH_ROWS).map(slice)
        });
        let rows = frame.batches.iter().map(RecordBatch::num_rows).sum();
        Self {
            schema: Arc::new(Schema::new(fields)),
            batches: batches.collect(),
            rows,
        }
    }

    /// The batches as the frame has them, but for dictionaries.
    pub fn compared(&self) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let schema = Arc::clone(&self.schema);
        self.batches.clone().into_iter().map(move |batch| {
            let columns = batch.columns().iter().zip(schema.fields());
            let columns = columns.map(|(column, field)| strict_cast(column, field.data_type()));
            let own = Schema::new(schema.fields()[..batch.num_columns()].to_vec());
            Ok(RecordBatch::try_new(
                Arc::new(own),
                columns.collect::<Result<_, _>>()?,
            )?)
        })
    }

    /// The same with the positions. Each is made only when it is wanted, so that they all use the same little memory.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let (schema, mut end) = (Arc::clone(&self.schema), 0);
        self.compared().map(move |batch| {
            let (_, mut columns, rows) = batch?.into_parts();
            end += rows as i64;
            if columns.len() < schema.fields().len() {
                columns.push(Arc::new(Int64Array::from(Vec::from_iter(
                    end - rows as i64..end,
                ))));
            }
            Ok(RecordBatch::try_new(Arc::clone(&schema), columns)?)
        })
    }

    pub fn scan(&self) -> Result<Arc<dyn ExecutionPlan>> {
        let (schema, partition) = (Arc::clone(&self.schema), Arc::new(self.clone()));
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![partition],
            None,
            [],
            false,
            None,
        )?))
    }

    /// Whether this side's times, which are in `column`, have no NULL and never fall.
    pub fn ascends(&self, column: usize, side: Side, scale: &TimeScale) -> bool {
        let mut last = i64::MIN;
        self.batches.iter().all(|batch| {
            scale
                .ticks(scale.column(side), batch.column(column))
                .is_ok_and(|ticks| {
                    let goes_on = std::mem::replace(&mut last, ticks.value(ticks.len() - 1))
                        <= ticks.value(0);
                    goes_on && ticks.null_count() == 0 && ticks.values().is_sorted()
                })
        })
    }
}

impl PartitionStream for Numbered {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.schema),
            futures::stream::iter(self.batches()),
        ))
    }
}
