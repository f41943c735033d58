//! What a join hands over so that it can be resumed, and what it gets back then.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;

use crate::columnar::Position;
use crate::engine::{HeldRows, PendingRows, WaitingRows};
use crate::exec::metrics::JoinCounts;
use crate::spec::PerSide;

/// How far one input, or one partition of a topic, has been read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StreamState {
    /// In all runs. Of an input that is sorted first, these are the first in time order. Of any other
    /// they are its first rows, with those that a filter dropped.
    pub rows: u64,
    /// The greatest tick among them.
    pub newest: i64,
    pub has_ended: bool,
}

impl Default for StreamState {
    fn default() -> Self {
        Self {
            rows: 0,
            newest: i64::MIN,
            has_ended: false,
        }
    }
}

#[derive(Default)]
pub(crate) struct SavedStream {
    pub state: StreamState,
    pub pending: Vec<PendingRows>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    /// The run goes on.
    Routine,
    /// A growing input is at its end, or the run was told to stop.
    Pause,
    /// Every row has its status.
    Finish,
}

/// The join at a moment when it has passed on all that it had decided.
pub(crate) struct Snapshot {
    pub occasion: Occasion,
    /// Every row up to here has had its turn.
    pub clock: Position,
    pub streams: PerSide<Vec<SavedStream>>,
    pub watermarks: PerSide<Option<i64>>,
    pub held: HeldRows,
    /// Of this run.
    pub counts: JoinCounts,
    /// The rows that this run has emitted.
    pub output_rows: usize,
}

pub(crate) type WaitingBatches = Box<dyn Iterator<Item = Result<WaitingRows>> + Send>;

/// Where an earlier run left off.
pub(crate) struct Earlier {
    pub clock: Position,
    pub streams: PerSide<Vec<SavedStream>>,
    pub waiting: PerSide<WaitingBatches>,
}

pub(crate) trait Keeper: Send + Sync {
    /// While it is, no routine snapshot is taken.
    fn is_busy(&self) -> bool;

    /// The join waits for this, and then emits a batch without rows, to wake the reader of its output.
    fn keep(&self, snapshot: Snapshot) -> Result<()>;
}

pub(crate) struct Resumption {
    pub keeper: Arc<dyn Keeper>,
    pub every: Duration,
    /// The end of a growing input is the end of time, and no pause.
    pub finishes: bool,
    /// The two inputs are readings of one topic.
    pub one_source: bool,
    pub earlier: Option<Earlier>,
}

impl fmt::Debug for Resumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Resumption")
    }
}
