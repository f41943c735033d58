//! A table whose batches come from plain reads of local files, in one partition and in row order.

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

/// The optimizer compares every declared ordering with every other.
const MOST_ORDERINGS: usize = 32;

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(super) trait ReadBatches: fmt::Debug + Send + Sync + 'static {
    fn schema(&self) -> SchemaRef;

    /// Whether the column is known to have no NULL and never to fall.
    fn ascends(&self, _column: usize) -> bool {
        false
    }

    /// Batches of `schema`, which holds just `columns`.
    fn read(self: Arc<Self>, columns: Vec<usize>, schema: SchemaRef, batch_size: usize) -> Batches;
}

#[derive(Debug)]
pub(super) struct BlockingTable(pub Arc<dyn ReadBatches>);

#[async_trait]
impl TableProvider for BlockingTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema().fields().len()).collect());
        let schema = Arc::new(self.schema().project(&columns)?);
        let mut ascending: Vec<_> =
            (0..columns.len()).filter(|place| self.0.ascends(columns[*place])).collect();
        ascending.sort_by_key(|place| !schema.field(*place).data_type().is_temporal());
        ascending.truncate(MOST_ORDERINGS);
        let by = |place: usize| {
            PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(place).name(), place)))
                .nulls_last()
        };
        let orderings: Vec<LexOrdering> = ascending.into_iter().map(|place| [by(place)].into()).collect();
        let scan = Scan { source: Arc::clone(&self.0), columns, schema: Arc::clone(&schema) };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![Arc::new(scan)],
            None,
            orderings,
            false,
            limit,
        )?))
    }
}

#[derive(Debug)]
struct Scan {
    source: Arc<dyn ReadBatches>,
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batch_size = context.session_config().batch_size();
        let batches =
            Arc::clone(&self.source).read(self.columns.clone(), Arc::clone(&self.schema), batch_size);
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), futures::stream::iter(batches)))
    }
}

/// Flattens the attempt to open something into the batches read from it.
pub(super) fn or_error(opened: Result<Batches>) -> Batches {
    opened.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}
