//! Waits for async work without the interpreter lock, and without missing Ctrl-C.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use datafusion_timejoin::datafusion::common::runtime::SpawnedTask;
use datafusion_timejoin::datafusion::error::{DataFusionError, Result};
use futures::FutureExt;
use futures::channel::oneshot;
use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::errors::raise;

const SIGNAL_CHECK: Duration = Duration::from_millis(50);
/// Enough for the deepest SQL that is allowed. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;

/// The runtime with so many workers, or else with one for each core.
///
/// A forked child has none of its parent's threads, so each process starts its own.
pub fn runtime(threads: Option<usize>) -> PyResult<&'static Runtime> {
    type Started = BTreeMap<(u32, Option<usize>), &'static Runtime>;
    static STARTED: Mutex<Started> = Mutex::new(BTreeMap::new());
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(match started.entry((std::process::id(), threads)) {
        Entry::Occupied(known) => known.get(),
        Entry::Vacant(new) => {
            let mut builder = Builder::new_multi_thread();
            threads
                .into_iter()
                .for_each(|count| _ = builder.worker_threads(count));
            let runtime = builder
                .thread_stack_size(STACK_BYTES)
                .enable_all()
                .build()?;
            new.insert(Box::leak(Box::new(runtime)))
        }
    })
}

/// Does short work on this thread, which no interrupt cancels.
pub fn wait_here<T: Send>(
    py: Python<'_>,
    work: impl Future<Output = Result<T>> + Send,
) -> PyResult<T> {
    let result = py.detach(|| {
        Builder::new_current_thread()
            .enable_time()
            .build()?
            .block_on(work)
    });
    result.map_err(|error| raise(py, &error))
}

/// An interrupt cancels the work.
pub fn wait<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> PyResult<T> {
    wait_with(py, threads, work, || py.check_signals())
}

/// For work that must end in good order. `meanwhile` is called now and then, and once more at the end. After an
/// exception from that or from a signal, the work is told to `stop`, and the exception is raised once it has. A second
/// one cancels it.
pub fn wait_or_stop<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl Future<Output = Result<T>> + Send + 'static,
    meanwhile: impl Fn() -> PyResult<()>,
    stop: oneshot::Sender<()>,
) -> PyResult<T> {
    let (mut stop, mut put_off) = (Some(stop), None);
    let ended = wait_with(py, threads, work, || {
        match py.check_signals().and_then(|()| meanwhile()) {
            Err(error) if let Some(stop) = stop.take() => {
                _ = stop.send(());
                put_off = Some(error);
                Ok(())
            }
            checked => checked,
        }
    });
    let told = meanwhile();
    put_off
        .map_or(ended, Err)
        .and_then(|ended| told.map(|()| ended))
}

/// An error of `check` cancels the work.
fn wait_with<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl Future<Output = Result<T>> + Send + 'static,
    mut check: impl FnMut() -> PyResult<()>,
) -> PyResult<T> {
    let mut started = Started::new(threads, work)?;
    loop {
        if let Some(result) = started.wait_briefly(py)? {
            return Ok(result);
        }
        check()?;
    }
}

/// Work that is under way. Dropping it cancels that.
pub struct Started<T>(SpawnedTask<Result<T>>);

impl<T: Send + 'static> Started<T> {
    pub fn new(
        threads: Option<usize>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> PyResult<Self> {
        let _inside = runtime(threads)?.enter();
        Ok(Self(SpawnedTask::spawn(work)))
    }

    /// `None` if it has not ended yet. This uses no timer of the runtime's, since a busy worker can hold those up.
    pub fn wait_briefly(&mut self, py: Python<'_>) -> PyResult<Option<T>> {
        let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
        let mut poll = || self.0.poll_unpin(&mut Context::from_waker(&waker));
        let polled = py.detach(|| match poll() {
            Poll::Pending => {
                std::thread::park_timeout(SIGNAL_CHECK);
                poll()
            }
            ready => ready,
        });
        let Poll::Ready(joined) = polled else {
            return Ok(None);
        };
        let result = joined.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)));
        result
            .flatten()
            .map(Some)
            .map_err(|error| raise(py, &error))
    }
}

struct Unpark(std::thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
