//! A join that runs as its result is read.

use std::sync::Arc;

use datafusion_timejoin::binding::{JoinStream, Listener, StreamEvent};
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::errors::raise;
use crate::listener::Report;
use crate::waiting::wait;

/// Rows of the result; or late rows, with their side and reason.
type Event = (Batches, Option<(String, String)>);

#[pyclass(frozen)]
pub struct Running {
    pub stream: Arc<JoinStream>,
    pub listener: Arc<Listener>,
    pub threads: Option<usize>,
}

#[pymethods]
impl Running {
    fn empty(&self, py: Python<'_>) -> PyResult<Batches> {
        Batches::of(vec![self.stream.empty()]).map_err(|error| raise(py, &error))
    }

    fn next_event(&self, py: Python<'_>) -> PyResult<Option<Event>> {
        let (stream, listener) = (Arc::clone(&self.stream), Arc::clone(&self.listener));
        wait(py, self.threads, async move {
            let (rows, late) = match stream
                .next()
                .await
                .map_err(|error| listener.explained(error))?
            {
                None => return Ok(None),
                Some(StreamEvent::Rows(rows)) => (rows, None),
                Some(StreamEvent::Late(late)) => (
                    late.rows,
                    Some((late.side.to_string(), late.reason.to_string())),
                ),
            };
            Ok(Some((Batches::of(vec![rows])?, late)))
        })
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let stream = Arc::clone(&self.stream);
        wait(py, self.threads, async move {
            stream.close().await;
            Ok(())
        })
    }

    fn report(&self) -> Report {
        Report::of(self.stream.report())
    }
}
