//! An input that is a table already, as a frame from Python is.
//!
//! It has types of its own, so it takes the same options for times as Parquet does. It has no location and no position.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::adapt::typed_times::with_time_options;
use super::opened::OpenedTable;
use super::options::read_options::ReadOptions;
use super::schema::report::Report;
use super::table::{Scan, Source};

const NAME: &str = "the frame";

#[derive(Debug)]
struct GivenTable(Arc<dyn TableProvider>);

#[async_trait]
impl Source for GivenTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn description(&self) -> String {
        NAME.to_owned()
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        self.0
            .scan(scan.session, Some(&scan.columns), &[], scan.limit)
            .await
    }
}

impl OpenedTable {
    pub(crate) fn given(table: &Arc<dyn TableProvider>, options: &ReadOptions) -> Result<Self> {
        Ok(Self {
            table: with_time_options(NAME, Arc::clone(table), options)?,
            source: Arc::new(GivenTable(Arc::clone(table))),
            report: Report::default(),
            whole: None,
        })
    }
}
