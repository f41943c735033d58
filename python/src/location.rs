//! An input that is given by its path.

use std::sync::{Arc, OnceLock};

use datafusion_timejoin::datafusion::catalog::TableProvider;
use datafusion_timejoin::datafusion::common::{DataFusionError, Result};
use datafusion_timejoin::datafusion::prelude::SessionContext;
use datafusion_timejoin::{BadTimes, ClockChange, OpenedTable, ReadOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

#[pyclass(frozen)]
#[derive(Clone)]
pub struct Location {
    path: String,
    pub options: Arc<ReadOptions>,
    opened: Arc<OnceLock<OpenedTable>>,
}

impl Location {
    pub async fn open(&self, ctx: &SessionContext, options: &ReadOptions) -> Result<Arc<dyn TableProvider>> {
        let opened = OpenedTable::open(ctx, &self.path, options).await?;
        Ok(self.opened.get_or_init(|| opened).table())
    }

    /// The error, with what the reading of this input may have to do with it.
    pub fn explained(&self, error: DataFusionError) -> DataFusionError {
        let Some(cause) = self.opened.get().and_then(|opened| opened.explain(&error)) else { return error };
        DataFusionError::Plan(format!("{}\n{cause}", error.find_root().message()))
    }
}

#[pymethods]
impl Location {
    #[new]
    fn new(path: String, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let set = |options, (name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            with_option(options, name.extract()?, &value)
        };
        Ok(Self {
            path,
            options: options.iter().try_fold(ReadOptions::new(), set)?.into(),
            opened: Arc::default(),
        })
    }

    /// What the reader has guessed so far, each with whether it is a warning.
    fn guesses(&self) -> Vec<(String, bool)> {
        let guesses = self.opened.get().into_iter().flat_map(OpenedTable::guesses);
        guesses.map(|guess| (guess.to_string(), guess.is_warning())).collect()
    }
}

/// The package has checked the value's type.
fn with_option(options: ReadOptions, name: &str, value: &Bound<'_, PyAny>) -> PyResult<ReadOptions> {
    let text = || value.extract::<String>();
    let must_be =
        |allowed: &str| PyValueError::new_err(format!("`{name}` is {value:?}, but must be {allowed}"));
    let character = || match text()?.as_str() {
        "tab" => Ok('\t'),
        "space" => Ok(' '),
        other => other.parse().map_err(|_| must_be("one character")),
    };
    Ok(match name {
        "input_format" => options.input_format(text()?),
        "sheet" => options.sheet(text()?),
        "delimiter" => options.delimiter(character()?),
        "encoding" => options.encoding(text()?),
        "header" => options.header(value.extract()?),
        "no_header" => options.header(!value.extract::<bool>()?),
        "columns" => options.columns(value.extract::<Vec<String>>()?),
        "skip_lines" => options.skip_lines(value.extract().map_err(|_| must_be("a number of lines"))?),
        "comment" => options.comment(text()?),
        "quote" => options.quote(text()?),
        "short_rows" => options.short_rows(value.extract()?),
        "decimal" => options.decimal(character()?),
        "floats" => options.floats(value.extract()?),
        "schema" => options.schema(text()?),
        "time_format" => options.time_format(text()?),
        "timezone" => options.timezone(text()?),
        "bad_times" => options.bad_times(match text()?.as_str() {
            "error" => BadTimes::Error,
            "invalid" => BadTimes::Invalid,
            _ => return Err(must_be("error or invalid")),
        }),
        "clock_change" => options.clock_change(match text()?.as_str() {
            "error" => ClockChange::Error,
            "earlier" => ClockChange::Earlier,
            "later" => ClockChange::Later,
            "in-order" | "in_order" => ClockChange::InOrder,
            _ => return Err(must_be("error, earlier, later or in-order")),
        }),
        _ => return Err(PyValueError::new_err(format!("unknown option `{name}` for reading"))),
    })
}
