//! A table whose batches come from plain reads of local files, in one partition and in row order.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::table::{RowSource, Scan};
use crate::exec::off_runtime;

pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(crate) trait ReadBatches: fmt::Debug + Send + Sync + 'static {
    fn schema(&self) -> SchemaRef;

    /// Whether the column is known to have no NULL and never to fall.
    fn ascends(&self, _column: usize) -> bool {
        false
    }

    /// Batches of `schema`, which holds just `columns`.
    fn read(self: Arc<Self>, columns: Vec<usize>, schema: SchemaRef, batch_size: usize) -> Batches;
}

#[derive(Debug)]
pub(crate) struct BlockingTable(pub Arc<dyn ReadBatches>);

#[async_trait]
impl RowSource for BlockingTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn ascends(&self, column: usize) -> bool {
        self.0.ascends(column)
    }

    async fn scan(&self, _: &dyn Session, columns: Vec<usize>, schema: SchemaRef) -> Result<Scan> {
        let source = Arc::clone(&self.0);
        let start = move |context: Arc<TaskContext>| {
            let (source, columns, schema) =
                (Arc::clone(&source), columns.clone(), Arc::clone(&schema));
            let batch_size = context.session_config().batch_size();
            let opened = off_runtime(move || Ok(source.read(columns, schema, batch_size)));
            stream::once(opened)
                .map_ok(off_the_runtime)
                .try_flatten()
                .boxed()
        };
        Ok(Scan {
            start: Box::new(start),
            is_live: false,
        })
    }
}

/// No thread waits while the reader does, so any number of scans can be open.
fn off_the_runtime(batches: Batches) -> impl Stream<Item = Result<RecordBatch>> {
    stream::try_unfold(batches, |mut batches| {
        off_runtime(move || Ok(batches.next().transpose()?.map(|batch| (batch, batches))))
    })
}

/// Flattens the attempt to open something into the batches read from it.
pub(crate) fn or_error(opened: Result<Batches>) -> Batches {
    opened.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}
