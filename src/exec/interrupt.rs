//! A request to stop, which any number of tasks can wait for.
//!
//! A front end raises one for the whole run, as on Ctrl-C. Each join has another of its own, so that a job can let
//! it pass on its rows, or take a last snapshot, before everything else is dropped.

use std::io::ErrorKind;

use datafusion::common::{DataFusionError, Result};
use tokio::sync::watch;

/// Its clones are raised together, and stay raised.
#[derive(Debug, Clone, Default)]
pub(crate) struct Interrupt(watch::Sender<bool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    /// Waits until it is raised, and returns the error that stands for that.
    pub async fn raised(&self) -> DataFusionError {
        _ = self.0.subscribe().wait_for(|is_raised| *is_raised).await;
        DataFusionError::IoError(ErrorKind::Interrupted.into())
    }

    /// The work's result, or an error if this is raised first.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            error = self.raised() => Err(error),
            result = work => result,
        }
    }

    /// Runs work that heeds this interrupt to its end, and raises it once `stop` is ready.
    pub async fn raised_by<T>(
        &self,
        stop: impl Future<Output = ()>,
        work: impl Future<Output = T>,
    ) -> T {
        let stopping = async {
            stop.await;
            self.raise();
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = stopping => never,
        }
    }

    /// Whether the error is that of [`raised`](Self::raised).
    pub fn caused(error: &DataFusionError) -> bool {
        matches!(error.find_root(), DataFusionError::IoError(error) if error.kind() == ErrorKind::Interrupted)
    }
}
