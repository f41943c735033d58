//! Waits for async work without the interpreter lock, and without missing Ctrl-C.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use datafusion_timejoin::datafusion::common::runtime::SpawnedTask;
use datafusion_timejoin::datafusion::error::{DataFusionError, Result};
use futures::channel::oneshot;
use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::errors::raise;

const SIGNAL_CHECK: Duration = Duration::from_millis(50);
/// Enough for the deepest SQL that is allowed. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;

/// A forked child has none of its parent's threads, so each process starts a runtime of its own.
fn runtime() -> PyResult<&'static Runtime> {
    static CURRENT: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
    match *current {
        Some((process, runtime)) if process == std::process::id() => Ok(runtime),
        _ => {
            let runtime = Builder::new_multi_thread()
                .thread_stack_size(STACK_BYTES)
                .enable_all()
                .build()?;
            Ok(current
                .insert((std::process::id(), Box::leak(Box::new(runtime))))
                .1)
        }
    }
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
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> PyResult<T> {
    wait_with(py, work, || py.check_signals())
}

/// For work that must end in good order. `meanwhile` is called now and then, and once more at the end. After an
/// exception from that or from a signal, the work is told to `stop`, and the exception is raised once it has. A second
/// one cancels it.
pub fn wait_or_stop<T: Send + 'static>(
    py: Python<'_>,
    work: impl Future<Output = Result<T>> + Send + 'static,
    meanwhile: impl Fn() -> PyResult<()>,
    stop: oneshot::Sender<()>,
) -> PyResult<T> {
    let (mut stop, mut put_off) = (Some(stop), None);
    let ended = wait_with(py, work, || {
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
    work: impl Future<Output = Result<T>> + Send + 'static,
    mut check: impl FnMut() -> PyResult<()>,
) -> PyResult<T> {
    let runtime = runtime()?;
    let mut task = {
        let _inside = runtime.enter();
        SpawnedTask::spawn(work)
    };
    loop {
        if let Ok(joined) = py.detach(|| {
            runtime.block_on(async { tokio::time::timeout(SIGNAL_CHECK, &mut task).await })
        }) {
            let result = joined
                .map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))
                .flatten();
            return result.map_err(|error| raise(py, &error));
        }
        check()?;
    }
}
