//! A join as a table provider of DataFusion's Python package, which is another library with its own DataFusion.
//!
//! Only a scan and its batches cross between the two. The join runs on our side, afresh for each query, and Python
//! feeds its rows to the scan.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use datafusion_ffi::table_provider::FFI_TableProvider;
use datafusion_timejoin::datafusion::arrow::datatypes::SchemaRef;
use datafusion_timejoin::datafusion::catalog::{Session, TableProvider};
use datafusion_timejoin::datafusion::common::Result;
use datafusion_timejoin::datafusion::execution::{
    SendableRecordBatchStream, TaskContext, TaskContextProvider,
};
use datafusion_timejoin::datafusion::logical_expr::{Expr, TableType};
use datafusion_timejoin::datafusion::physical_plan::ExecutionPlan;
use datafusion_timejoin::datafusion::physical_plan::streaming::{
    PartitionStream, StreamingTableExec,
};
use datafusion_timejoin::datafusion::prelude::SessionContext;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrow_stream::Batches;
use crate::feed::Feed;
use crate::waiting::runtime;

/// `start` is called for each scan, with a `Feed` and the names of the columns to push into it. It must not wait.
///
/// The caller must have checked that the other library has our major version, since the layout of what they share
/// changes with that.
#[pyfunction]
pub fn table_provider<'py>(
    example: &Bound<'py, PyAny>,
    start: Py<PyAny>,
) -> PyResult<Bound<'py, PyCapsule>> {
    // It would decode the filters, of which none is pushed down. The provider holds it only weakly.
    static SESSION: LazyLock<Arc<SessionContext>> = LazyLock::new(Arc::default);
    let session: Arc<dyn TaskContextProvider> = SESSION.clone();
    let table = Arc::new(JoinTable {
        schema: Batches::read(example)?.schema,
        start: Arc::new(start),
    });
    let provider = FFI_TableProvider::new(
        table,
        false,
        Some(runtime(None)?.handle().clone()),
        &session,
        None,
    );
    PyCapsule::new_with_value(example.py(), provider, c"datafusion_table_provider")
}

#[derive(Debug)]
struct JoinTable {
    schema: SchemaRef,
    start: Arc<Py<PyAny>>,
}

#[async_trait]
impl TableProvider for JoinTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = match projection {
            Some(columns) => Arc::new(self.schema.project(columns)?),
            None => Arc::clone(&self.schema),
        };
        let narrowed = Self {
            schema: Arc::clone(&schema),
            start: Arc::clone(&self.start),
        };
        let scan =
            StreamingTableExec::try_new(schema, vec![Arc::new(narrowed)], None, [], false, limit)?;
        Ok(Arc::new(scan))
    }
}

impl PartitionStream for JoinTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let feed = Feed::of(Arc::clone(&self.schema), false);
        let (batches, start) = (feed.batches(), Arc::clone(&self.start));
        let names = Vec::from_iter(
            self.schema
                .fields()
                .iter()
                .map(|field| field.name().clone()),
        );
        // This thread is the other library's, and must not wait for the interpreter lock. If the call fails, the feed
        // is dropped, which fails the query.
        std::thread::spawn(move || Python::try_attach(|py| _ = start.call1(py, (feed, names))));
        batches
    }
}
