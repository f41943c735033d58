//! An input as the package passes it: a location, a feed or a table, and its options for reading.

use std::sync::Arc;

use datafusion_timejoin::JobInput;
use datafusion_timejoin::binding::{Keywords, input_at, input_of, with_category_orders};
use datafusion_timejoin::datafusion::catalog::TableProvider;
use datafusion_timejoin::datafusion::common::Result;
use datafusion_timejoin::datafusion::datasource::MemTable;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::arrow_stream::{Batches, under};
use crate::errors::raise;
use crate::feed::Feed;

#[derive(FromPyObject)]
pub struct Input<'py>(pub Bound<'py, PyAny>, pub Keywords);

impl Input<'_> {
    pub fn is_path(&self) -> bool {
        self.0.is_instance_of::<PyString>()
    }

    pub fn for_job(&self) -> PyResult<JobInput> {
        let Self(given, reading) = self;
        let input = if self.is_path() {
            input_at(&given.extract::<String>()?, reading)
        } else {
            let table = match given.cast::<Feed>() {
                Ok(feed) => feed.get().table(),
                Err(_) => in_memory(Batches::read(given)?),
            };
            table.and_then(|table| input_of(table, reading))
        };
        input.map_err(|error| raise(given.py(), &error))
    }
}

pub fn both([a, b]: [Input; 2]) -> PyResult<[JobInput; 2]> {
    Ok([a.for_job()?, b.for_job()?])
}

fn in_memory(Batches { schema, batches }: Batches) -> Result<Arc<dyn TableProvider>> {
    let schema = Arc::new(with_category_orders(&schema, &batches));
    let batches = batches.into_iter().map(|batch| under(&schema, batch));
    let batches = batches.collect::<Result<_>>()?;
    Ok(Arc::new(MemTable::try_new(schema, vec![batches])?))
}
