//! A table whose rows come as one stream, in row order.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream::BoxStream;

/// The optimizer compares every declared ordering with every other.
const MOST_ORDERINGS: usize = 32;

type Start = Box<dyn Fn(Arc<TaskContext>) -> BoxStream<'static, Result<RecordBatch>> + Send + Sync>;

/// A planned reading of some columns.
pub(crate) struct Scan {
    pub start: Start,
    pub is_live: bool,
}

#[async_trait]
pub(crate) trait RowSource: fmt::Debug + Send + Sync + 'static {
    fn schema(&self) -> SchemaRef;

    /// Whether the column is known to have no NULL and never to fall.
    fn ascends(&self, _column: usize) -> bool {
        false
    }

    /// Its batches are of `schema`, which holds just `columns`.
    async fn scan(
        &self,
        session: &dyn Session,
        columns: Vec<usize>,
        schema: SchemaRef,
    ) -> Result<Scan>;
}

#[derive(Debug)]
pub(crate) struct StreamTable<S>(pub S);

#[async_trait]
impl<S: RowSource> TableProvider for StreamTable<S> {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection
            .cloned()
            .unwrap_or_else(|| (0..self.0.schema().fields().len()).collect());
        let schema = Arc::new(self.0.schema().project(&columns)?);

        let mut ascending: Vec<_> = (0..columns.len())
            .filter(|place| self.0.ascends(columns[*place]))
            .collect();
        ascending.sort_by_key(|place| !schema.field(*place).data_type().is_temporal());
        ascending.truncate(MOST_ORDERINGS);
        let by = |place: usize| {
            PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(place).name(), place)))
                .nulls_last()
        };
        let orderings: Vec<LexOrdering> = ascending
            .into_iter()
            .map(|place| [by(place)].into())
            .collect();

        let Scan { start, is_live } = self.0.scan(session, columns, Arc::clone(&schema)).await?;
        let partition = Arc::new(Partition {
            schema: Arc::clone(&schema),
            start,
        });
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![partition],
            None,
            orderings,
            is_live,
            limit,
        )?))
    }
}

struct Partition {
    schema: SchemaRef,
    start: Start,
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Partition")
    }
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.schema),
            (self.start)(context),
        ))
    }
}
