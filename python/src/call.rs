//! A join's checked keywords, and the ways to run it.

use std::sync::Arc;

use datafusion_timejoin::binding::{Frame, FrameInput, JoinCall, Keywords, StreamSettings};
use datafusion_timejoin::datafusion::common::Result;
use futures::TryFutureExt;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrow_stream::Batches;
use crate::errors::raise;
use crate::input::{Input, both};
use crate::job::Job;
use crate::listener::Listener;
use crate::options::{kind_named, side_at};
use crate::positions::Joined;
use crate::stream::Running;
use crate::waiting::{wait, wait_here};

/// So few rows are joined sooner than another thread is woken.
const FEW_ROWS: usize = 4096;

/// Those of a frame's columns, of which there may be thousands. So they are converted only once.
#[pyclass(frozen)]
pub struct Names(Arc<[String]>);

#[pymethods]
impl Names {
    #[new]
    fn new(names: &Bound<'_, PyList>) -> PyResult<Self> {
        names
            .iter()
            .map(|name| name.extract())
            .collect::<PyResult<_>>()
            .map(Self)
    }
}

#[pyclass(frozen)]
pub struct Call(JoinCall);

impl Call {
    /// The caller's thread may have a small stack, so SQL is parsed on one of ours.
    fn with_enough_stack<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&JoinCall) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        if !self.0.has_sql() {
            return work(&self.0).map_err(|error| raise(py, &error));
        }
        let call = self.0.clone();
        wait(py, call.threads(), async move { work(&call) })
    }
}

#[pymethods]
impl Call {
    #[new]
    fn new(py: Python<'_>, kind: &str, keywords: Keywords, flags: Keywords) -> PyResult<Self> {
        let call = JoinCall::new(kind_named(kind)?, keywords, flags);
        call.map(Self).map_err(|error| raise(py, &error))
    }

    fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.with_enough_stack(py, JoinCall::check)
    }

    /// The places of the columns that the join needs of a frame.
    fn compared(
        &self,
        py: Python<'_>,
        side: usize,
        names: &Names,
        others: &Names,
    ) -> PyResult<Vec<usize>> {
        let both = [names, others].map(|own| Arc::clone(&own.0));
        self.with_enough_stack(py, move |call| {
            let [names, others] = both
                .each_ref()
                .map(|all| Vec::from_iter(all.iter().map(String::as_str)));
            call.compared(side_at(side), &names, &others)
        })
    }

    /// Each input is a path, or the compared columns of a frame that has these `names`.
    fn by_position(
        &self,
        inputs: [Input; 2],
        names: [PyRef<'_, Names>; 2],
        keeps_late: bool,
        reads_rows: bool,
        listener: &Bound<'_, Listener>,
    ) -> PyResult<Joined> {
        let (py, listener) = (listener.py(), Arc::clone(&listener.get().0));
        let (mut all_rows, has_path) = (0, inputs.iter().any(Input::is_path));
        let mut frame = |input: Input, names| -> PyResult<_> {
            if input.is_path() {
                return Ok(FrameInput::Path(input.for_job()?.into()));
            }
            let Batches { schema, batches } = Batches::read(&input.0)?;
            let rows = batches.iter().map(|batch| batch.num_rows()).sum();
            all_rows += rows;
            Ok(FrameInput::Frame(
                Frame {
                    names,
                    schema,
                    batches,
                    rows,
                },
                input.1,
            ))
        };
        let ([a, b], [a_names, b_names]) = (inputs, names.map(|own| Arc::clone(&own.0)));
        let (inputs, call) = ([frame(a, a_names)?, frame(b, b_names)?], self.0.clone());

        let work = async move {
            let joined = call
                .by_position(inputs, keeps_late, reads_rows, &listener)
                .await;
            Joined::of(joined.map_err(|error| listener.explained(error))?)
        };
        match all_rows <= FEW_ROWS && !has_path && !self.0.has_sql() {
            true => wait_here(py, work),
            false => wait(py, self.0.threads(), work),
        }
    }

    fn stream(
        &self,
        inputs: [Input; 2],
        live: Option<bool>,
        keeps_late: bool,
        columns: Option<Vec<String>>,
        is_in_row_order: bool,
        listener: &Bound<'_, Listener>,
    ) -> PyResult<Running> {
        let (py, listener) = (listener.py(), Arc::clone(&listener.get().0));
        let (call, inputs, threads) = (self.0.clone(), both(inputs)?, self.0.threads());
        let settings = StreamSettings {
            live,
            keeps_late,
            columns,
            is_in_row_order,
        };
        wait(py, threads, async move {
            let stream = call.stream(inputs, settings, Arc::clone(&listener)).await;
            let stream = stream.map_err(|error| listener.explained(error))?;
            Ok(Running::new(stream, listener, threads))
        })
    }

    fn job(&self, py: Python<'_>, inputs: [Input; 2]) -> PyResult<Job> {
        self.0
            .job(both(inputs)?)
            .map(Job)
            .map_err(|error| raise(py, &error))
    }

    /// The suggested bounds, the report, and the picture.
    fn gaps(
        &self,
        inputs: [Input; 2],
        listener: &Bound<'_, Listener>,
    ) -> PyResult<(Option<[String; 2]>, String, String)> {
        let (py, listener) = (listener.py(), Arc::clone(&listener.get().0));
        let (call, inputs) = (self.0.clone(), both(inputs)?);
        let gaps = wait(py, self.0.threads(), async move {
            let finding = call.gaps(inputs, Arc::clone(&listener));
            finding.map_err(|error| listener.explained(error)).await
        })?;
        Ok((gaps.bounds, gaps.text, gaps.svg))
    }
}
