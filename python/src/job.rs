//! Runs a job: a join or a script that writes to an output, or a script that keeps its rows.

use std::sync::Arc;

use datafusion_timejoin::binding::{self, Keywords};
use futures::TryFutureExt;
use futures::channel::oneshot;
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::errors::raise;
use crate::input::Input;
use crate::listener::Listener;
use crate::waiting::{wait, wait_or_stop};

#[pyclass(frozen)]
pub struct Job(pub datafusion_timejoin::Job);

#[pymethods]
impl Job {
    /// Returns whether it is finished, and any rows that it has kept. `meanwhile` is called now and then.
    fn run(
        &self,
        listener: &Listener,
        meanwhile: &Bound<'_, PyAny>,
    ) -> PyResult<(bool, Option<Batches>)> {
        let (job, listener, (stop, stopped)) =
            (self.0.clone(), Arc::clone(&listener.0), oneshot::channel());
        let threads = binding::threads_of(&job);
        let work = async move {
            let ran =
                binding::run_job(job, async { _ = stopped.await }, Arc::clone(&listener)).await;
            let summary = ran.map_err(|error| listener.explained(error))?;
            let rows = Some(listener.take_rows()).filter(|batches| !batches.is_empty());
            Ok((summary.is_finished, rows.map(Batches::of).transpose()?))
        };
        wait_or_stop(
            meanwhile.py(),
            threads,
            work,
            || meanwhile.call0().map(drop),
            stop,
        )
    }
}

/// Each table has its name, its input, and any `event_time` and `lateness`.
#[pyfunction]
pub fn sql_job(
    py: Python<'_>,
    script: String,
    tables: Vec<(String, Input, Keywords)>,
    reading: Keywords,
    flags: Keywords,
) -> PyResult<Job> {
    let table =
        |(name, input, times): (String, Input, Keywords)| Ok((name, input.for_job()?, times));
    let tables = tables.into_iter().map(table).collect::<PyResult<_>>()?;
    let job = binding::sql_job(script, tables, &reading, &flags);
    job.map(Job).map_err(|error| raise(py, &error))
}

#[pyfunction]
pub fn tables_read_by(py: Python<'_>, script: String) -> PyResult<Vec<String>> {
    // Parsing needs the stack of the runtime's threads.
    wait(
        py,
        None,
        async move { Ok(binding::tables_read_by(&script)) },
    )
}

#[pyfunction]
pub fn inspect(
    input: Input,
    time: Option<String>,
    listener: &Bound<'_, Listener>,
) -> PyResult<String> {
    let (py, input, listener) = (
        listener.py(),
        input.for_job()?,
        Arc::clone(&listener.get().0),
    );
    let work = binding::inspect(input, time, Arc::clone(&listener));
    wait(
        py,
        None,
        work.map_err(move |error| listener.explained(error)),
    )
}
