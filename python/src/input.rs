//! What a session reads: a path, batches, or a feed.

use std::sync::Arc;

use datafusion_timejoin::datafusion::catalog::TableProvider;
use datafusion_timejoin::datafusion::common::{DataFusionError, Result};
use datafusion_timejoin::datafusion::datasource::MemTable;
use datafusion_timejoin::datafusion::prelude::SessionContext;
use datafusion_timejoin::frames::with_category_orders;
use datafusion_timejoin::{JoinOptions, ReadOptions, Side};
use futures::TryFutureExt;
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::errors::raise;
use crate::feed::Feed;
use crate::location::Location;
use crate::waiting::wait;

#[derive(Clone)]
pub enum Input {
    Path(Location, Box<ReadOptions>),
    Table(Arc<dyn TableProvider>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Bounded,
    Live,
}

impl Input {
    pub fn new(given: &Bound<'_, PyAny>, extent: Extent) -> PyResult<Self> {
        let live = extent == Extent::Live;
        if let Ok(location) = given.cast::<Location>() {
            return Ok(Self::Path(
                location.get().clone(),
                location.get().options.as_ref().clone().live(live).into(),
            ));
        }
        let table = match given.cast::<Feed>() {
            Ok(feed) => feed.get().table(live),
            Err(_) => in_memory(Batches::read(given)?),
        };
        table
            .map(Self::Table)
            .map_err(|error| raise(given.py(), &error))
    }

    pub fn for_join(self, join: &JoinOptions, side: Side) -> Self {
        match self {
            Self::Path(location, options) => {
                Self::Path(location, options.for_join(join, side).into())
            }
            table => table,
        }
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Path(location, _) => Some(&location.path),
            Self::Table(_) => None,
        }
    }

    pub fn bad_rows(&self) -> usize {
        match self {
            Self::Path(location, _) => location.bad_rows(),
            Self::Table(_) => 0,
        }
    }

    pub async fn table(&self, ctx: &SessionContext) -> Result<Arc<dyn TableProvider>> {
        match self {
            Self::Path(location, options) => location.open(ctx, options).await,
            Self::Table(table) => Ok(Arc::clone(table)),
        }
    }
}

/// Waits for work on these inputs, whose reading may explain its error.
pub fn wait_on<T: Send + 'static>(
    py: Python<'_>,
    inputs: Vec<Input>,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> PyResult<T> {
    let explained = move |error| {
        let causes = inputs.iter().filter_map(|input| match input {
            Input::Path(location, _) => location.explain(&error),
            Input::Table(_) => None,
        });
        match Vec::from_iter(causes).join("\n") {
            causes if causes.is_empty() => error,
            causes => DataFusionError::Plan(format!("{}\n{causes}", error.find_root().message())),
        }
    };
    wait(py, work.map_err(explained))
}

fn in_memory(Batches { schema, batches }: Batches) -> Result<Arc<dyn TableProvider>> {
    let schema = Arc::new(with_category_orders(&schema, &batches));
    let batches = batches
        .into_iter()
        .map(|batch| batch.with_schema(Arc::clone(&schema)));
    let batches = batches.collect::<Result<_, _>>()?;
    Ok(Arc::new(MemTable::try_new(schema, vec![batches])?))
}
