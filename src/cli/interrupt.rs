//! Ctrl-C, and the request to terminate.

use std::io::ErrorKind;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result};
use tokio::sync::watch;

pub(super) const EXIT_STATUS: u8 = 130;
/// A run that is stuck writing to a full pipe cannot end by itself.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Interrupt(watch::Receiver<bool>);

impl Interrupt {
    /// Listens in a thread of its own, so that a second signal ends even a blocked run.
    pub fn listen() -> Result<Self> {
        let (sender, receiver) = watch::channel(false);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                signal().await;
                sender.send_replace(true);
                _ = tokio::time::timeout(GRACE, signal()).await;
                std::process::exit(EXIT_STATUS.into());
            })
        });
        Ok(Self(receiver))
    }

    /// The work's result, or an error if a signal comes first.
    pub async fn unless_signalled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut signalled = self.0.clone();
        tokio::select! {
            biased;
            Ok(_) = signalled.wait_for(|signalled| *signalled) => Err(DataFusionError::IoError(ErrorKind::Interrupted.into())),
            result = work => result,
        }
    }

    pub fn caused(error: &DataFusionError) -> bool {
        matches!(error, DataFusionError::IoError(error) if error.kind() == ErrorKind::Interrupted)
    }
}

async fn signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! {
            Ok(()) = tokio::signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
