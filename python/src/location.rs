//! An input that is given by its path.

use std::sync::{Arc, OnceLock};

use datafusion_timejoin::datafusion::catalog::TableProvider;
use datafusion_timejoin::datafusion::common::{DataFusionError, Result};
use datafusion_timejoin::datafusion::prelude::SessionContext;
use datafusion_timejoin::frames::options::with_read_option;
use datafusion_timejoin::{OpenedTable, ReadOptions};
use pyo3::prelude::*;

use crate::errors::raise;

#[pyclass(frozen)]
#[derive(Clone)]
pub struct Location {
    pub path: String,
    pub options: Arc<ReadOptions>,
    opened: Arc<OnceLock<OpenedTable>>,
}

impl Location {
    pub async fn open(
        &self,
        ctx: &SessionContext,
        options: &ReadOptions,
    ) -> Result<Arc<dyn TableProvider>> {
        let opened = OpenedTable::open(ctx, &self.path, options).await?;
        Ok(self.opened.get_or_init(|| opened).table())
    }

    pub fn bad_rows(&self) -> usize {
        self.opened.get().map_or(0, OpenedTable::bad_rows)
    }

    /// What the reading of this input may have to do with an error.
    pub fn explain(&self, error: &DataFusionError) -> Option<String> {
        self.opened.get()?.explain(error)
    }
}

#[pymethods]
impl Location {
    #[new]
    fn new(
        py: Python<'_>,
        path: String,
        texts: Vec<(String, String)>,
        columns: Vec<String>,
    ) -> PyResult<Self> {
        let set = |options, (name, text): &(String, String)| with_read_option(options, name, text);
        let options = texts
            .iter()
            .try_fold(ReadOptions::new().columns(columns), set);
        Ok(Self {
            path,
            options: options.map_err(|error| raise(py, &error))?.into(),
            opened: Arc::default(),
        })
    }

    /// What the reader has guessed so far, each with whether it is a warning.
    fn guesses(&self) -> Vec<(String, bool)> {
        let guesses = self.opened.get().into_iter().flat_map(OpenedTable::guesses);
        guesses
            .map(|guess| (guess.to_string(), guess.is_warning()))
            .collect()
    }
}
