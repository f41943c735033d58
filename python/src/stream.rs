//! A join that runs as its result is read.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion_timejoin::binding::{JoinStream, Listener, StreamEvent};
use datafusion_timejoin::datafusion::common::Result;
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::errors::raise;
use crate::listener::Report;
use crate::waiting::{Started, wait};

/// Rows of the result; or late rows, with their side and reason.
type Event = (Batches, Option<(String, String)>);

/// The wait for the next event, between two calls.
#[derive(Default)]
struct Awaited {
    event: Option<Started<Option<Event>>>,
    is_closed: bool,
}

#[pyclass(frozen)]
pub struct Running {
    stream: Arc<JoinStream>,
    listener: Arc<Listener>,
    threads: Option<usize>,
    awaited: Mutex<Awaited>,
}

impl Running {
    pub fn new(stream: JoinStream, listener: Arc<Listener>, threads: Option<usize>) -> Self {
        Self {
            stream: stream.into(),
            listener,
            threads,
            awaited: Mutex::default(),
        }
    }

    fn awaited(&self) -> MutexGuard<'_, Awaited> {
        self.awaited.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Running {
    fn empty(&self, py: Python<'_>) -> PyResult<Batches> {
        Batches::of(vec![self.stream.empty()]).map_err(|error| raise(py, &error))
    }

    /// `None` at the end. It waits only briefly, and then gives no rows, so that the caller can see to other things.
    fn next_event(&self, py: Python<'_>) -> PyResult<Option<Event>> {
        let earlier = self.awaited().event.take();
        let start = || {
            Started::new(
                self.threads,
                next_event(Arc::clone(&self.stream), Arc::clone(&self.listener)),
            )
        };
        let mut started = earlier.map_or_else(start, Ok)?;
        if let Some(event) = started.wait_briefly(py)? {
            return Ok(event);
        }
        let mut awaited = self.awaited();
        awaited.event = Some(started).filter(|_| !awaited.is_closed);
        Ok(Some((self.empty(py)?, None)))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        *self.awaited() = Awaited {
            event: None,
            is_closed: true,
        };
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

async fn next_event(stream: Arc<JoinStream>, listener: Arc<Listener>) -> Result<Option<Event>> {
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
}
