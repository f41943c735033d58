//! Work that waits for a disk must not hold up one of the runtime's threads.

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
