//! What a join hands to its checkpoint coordinator, and what it gets back in the next run.
//!
//! A job puts [`Checkpointing`] into the extensions of its session. The join looks for it when it is executed, so the
//! plan is the same with and without a checkpoint.
//!
//! ```text
//! join ── Snapshot ──────────────▶ Coordinator::snapshot
//!   ╰──── a batch without rows ──▶ whoever reads the output, who then has the coordinator save
//! ```
//!
//! The batch without rows is the barrier: every row before it is in the snapshot's count, and none after it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::common::Result;

use crate::columnar::Position;
use crate::engine::Newest;
use crate::engine::Summaries;
use crate::engine::{HeldRows, PendingRows, WaitingRows};
use crate::exec::metrics::JoinCounts;
use crate::spec::PerSide;

/// How far one input, or one partition of a topic, has been read. A checkpoint stores it as it is.
#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct StreamProgress {
    /// In all runs. Of an input that is sorted first, these are the first in time order. Of any other
    /// they are its first rows, with those that a filter dropped.
    pub rows: u64,
    /// The greatest tick among them that counts.
    pub newest: i64,
    /// The tick of the last of them, if the next row must show whether it is a stray.
    pub leap: Option<i64>,
    pub has_ended: bool,
}

impl StreamProgress {
    pub fn newest(self) -> Newest {
        Newest {
            time: self.newest,
            leap: self.leap,
        }
    }
}

impl Default for StreamProgress {
    fn default() -> Self {
        Self {
            rows: 0,
            newest: i64::MIN,
            leap: None,
            has_ended: false,
        }
    }
}

#[derive(Default)]
pub(crate) struct StreamSnapshot {
    pub state: StreamProgress,
    pub pending: Vec<PendingRows>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SnapshotKind {
    /// The run goes on.
    Periodic,
    /// A growing input is at its end, or the run was told to stop.
    Pause,
    /// An input needs wider types, so the run goes on under a new plan.
    Replan,
    /// Every row has its status.
    Final,
}

/// The join at a moment when it has passed on all that it had decided.
pub(crate) struct Snapshot {
    pub kind: SnapshotKind,
    /// Every row up to here has had its turn.
    pub clock: Position,
    pub streams: PerSide<Vec<StreamSnapshot>>,
    pub watermarks: PerSide<Option<i64>>,
    pub held: HeldRows,
    /// Of this run.
    pub counts: JoinCounts,
    /// The rows that this run has emitted.
    pub output_rows: usize,
}

pub(crate) type WaitingBatches = Box<dyn Iterator<Item = Result<WaitingRows>> + Send>;

/// Where an earlier run left off.
pub(crate) struct Restored {
    pub clock: Position,
    pub streams: PerSide<Vec<StreamSnapshot>>,
    pub waiting: PerSide<WaitingBatches>,
    pub summaries: Option<Summaries>,
}

pub(crate) trait Coordinator: Send + Sync {
    /// Whether an earlier snapshot is still being written. No periodic one is taken meanwhile.
    fn is_saving(&self) -> bool;

    /// Takes a snapshot in. The join waits for this, and then emits the barrier.
    fn snapshot(&self, snapshot: Snapshot) -> Result<()>;
}

/// Where the reading of an input starts, and what its end means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    /// From its first row. The join skips those that it has had.
    Anew,
    /// From its position to the end of time.
    ToItsEnd,
    /// From its position. It may grow, so its end is a pause.
    ToAPause,
}

/// It is in a session's extensions while a job runs that saves, or whose types may widen. The plan then has exactly one time join.
pub(crate) struct Checkpointing {
    pub coordinator: Arc<dyn Coordinator>,
    /// The time between periodic snapshots. Without it, the job saves nothing, and a snapshot is taken only for a new
    /// plan.
    pub every: Option<Duration>,
    pub readings: PerSide<Reading>,
    /// The two inputs are readings of one topic.
    pub one_source: bool,
    /// The join takes it when it starts.
    pub restored: Mutex<Option<Restored>>,
}
