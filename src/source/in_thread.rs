//! Opening an input may block for good, as on a pipe that nobody writes to.

use datafusion::common::{Result, exec_datafusion_err};

/// Runs blocking work in a thread that nothing waits for at exit.
pub(crate) async fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, result) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(work()).is_ok());
    result
        .await
        .map_err(|_| exec_datafusion_err!("the thread that opens an input has failed"))?
}
