//! Ctrl-C, the request to terminate, and the loss of the terminal.
//!
//! The first signal raises the job's [`Interrupt`], so that it can end in good order. A second one ends the process,
//! and so does a job that takes too long over it.

use std::time::Duration;

use datafusion::common::Result;

use crate::exec::Interrupt;

pub(super) const INTERRUPTED: u8 = 130;
/// A run that is stuck writing to a full pipe cannot end by itself.
const GRACE: Duration = Duration::from_secs(10);
/// `timeout` sends its signal to the process and then to its group, which is still one request to stop.
const ECHO: Duration = Duration::from_millis(200);

/// Listens in a thread of its own, so that a second signal ends even a blocked run.
pub(super) fn listen() -> Result<Interrupt> {
    let interrupt = Interrupt::default();
    let raised = interrupt.clone();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    // The thread may start only after the job's first rows, and a signal must not end the process before then.
    let first = {
        let _inside = runtime.enter();
        signal()
    };
    std::thread::spawn(move || {
        runtime.block_on(async {
            first.await;
            raised.raise();
            tokio::time::sleep(ECHO).await;
            _ = tokio::time::timeout(GRACE, signal()).await;
            std::process::exit(INTERRUPTED.into());
        })
    });
    Ok(interrupt)
}

/// It listens from this call on, even before it is awaited.
#[cfg(unix)]
fn signal() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let hangup = Some(SignalKind::hangup()).filter(|hangup| is_heeded(hangup.as_raw_value()));
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()]
        .into_iter()
        .chain(hangup);
    let mut signals: Vec<_> = kinds.filter_map(|kind| signal(kind).ok()).collect();
    std::future::poll_fn(move |cx| {
        let has_come = signals
            .iter_mut()
            .any(|signal| signal.poll_recv(cx).is_ready());
        if has_come {
            std::task::Poll::Ready(())
        } else {
            std::task::Poll::Pending
        }
    })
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
