//! Runs blocking work without holding up one of the runtime's threads.
//!
//! Work that waits for a disk goes to Tokio's pool, which is bounded and is waited for at exit. Work that may wait for
//! good, as for a pipe that nobody writes to, gets a thread of its own.

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};

pub(crate) async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    result_of(SpawnedTask::spawn_blocking(work).await)
}

/// A task that panics fails its query.
pub(crate) fn result_of<T>(ended: Result<Result<T>, tokio::task::JoinError>) -> Result<T> {
    ended.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}

/// Runs work that may never end, in a thread that nothing waits for at exit.
#[cfg(feature = "io")]
pub(crate) async fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, result) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(work()).is_ok());
    let failed = |_| DataFusionError::Execution("a thread of the run has failed".to_owned());
    result.await.map_err(failed)?
}
