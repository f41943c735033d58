//! What the command sees of a running join beyond its metrics, and how it stops one.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use datafusion::common::DataFusionError;

use super::checkpoint::snapshot::Resumption;
use super::gaps::GapHistogram;
use crate::spec::{PerSide, Side};

/// The live input that the clock waits for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Awaited {
    pub side: Side,
    /// When the clock last moved.
    pub since: Instant,
    /// Its own rows that are held for `lateness`.
    pub held_rows: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Watched {
    pub watermarks: PerSide<Option<i64>>,
    pub waiting: usize,
    /// The rows that have been put in sequence.
    pub joined_rows: usize,
    pub awaited: Option<Awaited>,
    /// Filled only if it is there when the join starts.
    pub gaps: Option<GapHistogram>,
    /// The join takes it when it starts.
    pub resumption: Option<Resumption>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Watch {
    watched: Arc<Mutex<Watched>>,
    is_stopped: tokio::sync::watch::Sender<bool>,
}

impl Watch {
    pub fn lock(&self) -> MutexGuard<'_, Watched> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The join passes on all that it has decided, and then fails as interrupted. One that can be
    /// resumed hands over a snapshot instead, and ends.
    pub fn stop(&self) {
        self.is_stopped.send_replace(true);
    }

    pub(crate) async fn stopped(&self) -> DataFusionError {
        _ = self
            .is_stopped
            .subscribe()
            .wait_for(|is_stopped| *is_stopped)
            .await;
        DataFusionError::IoError(ErrorKind::Interrupted.into())
    }
}
