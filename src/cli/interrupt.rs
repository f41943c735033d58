//! Ctrl-C, the request to terminate, and the loss of the terminal.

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
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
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

    /// Waits for a signal, and returns the error that stands for it.
    pub async fn signalled(&self) -> DataFusionError {
        if self
            .0
            .clone()
            .wait_for(|signalled| *signalled)
            .await
            .is_err()
        {
            std::future::pending::<()>().await;
        }
        DataFusionError::IoError(ErrorKind::Interrupted.into())
    }

    /// The work's result, or an error if a signal comes first.
    pub async fn unless_signalled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            error = self.signalled() => Err(error),
            result = work => result,
        }
    }

    pub fn caused(error: &DataFusionError) -> bool {
        matches!(error.find_root(), DataFusionError::IoError(error) if error.kind() == ErrorKind::Interrupted)
    }
}

#[cfg(unix)]
async fn signal() {
    use tokio::signal::unix::{SignalKind, signal};
    let hangup = Some(SignalKind::hangup()).filter(|hangup| is_heeded(hangup.as_raw_value()));
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()]
        .into_iter()
        .chain(hangup);
    let mut signals: Vec<_> = kinds.filter_map(|kind| signal(kind).ok()).collect();
    std::future::poll_fn(|cx| {
        let has_come = signals
            .iter_mut()
            .any(|signal| signal.poll_recv(cx).is_ready());
        if has_come {
            std::task::Poll::Ready(())
        } else {
            std::task::Poll::Pending
        }
    })
    .await
}

/// Under `nohup` a hangup is ignored, which listening for it would undo. Only Linux tells.
#[cfg(unix)]
fn is_heeded(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask >> (signal - 1) & 1 == 0)
}

#[cfg(not(unix))]
async fn signal() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
