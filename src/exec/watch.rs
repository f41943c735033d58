//! What a job sees of a running join beyond its metrics, and how it stops one.
//!
//! The join writes here between batches, and the progress line and the warning of a stuck clock read it from other
//! threads. Nothing that decides a pair depends on it.

use datafusion::physical_plan::metrics::Count;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::gaps::GapHistogram;
use super::interrupt::Interrupt;
use crate::error::lock;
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
    /// The rows that the join has taken from its inputs, which read a little ahead of it.
    pub taken_rows: PerSide<usize>,
    /// The rows that have been put in sequence.
    pub joined_rows: usize,
    pub awaited: Option<Awaited>,
    /// The time of each side's first stray that the job has not told of yet.
    pub untold_strays: PerSide<Option<i64>>,
    /// Only if the session asks for it.
    pub gaps: Option<GapHistogram>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Watch {
    watched: Arc<Mutex<Watched>>,
    /// Once it is raised, the join passes on all that it has decided, and then fails as interrupted. Under a
    /// checkpoint it takes a snapshot instead, and ends.
    pub stop: Interrupt,
}

impl Watch {
    pub fn lock(&self) -> MutexGuard<'_, Watched> {
        lock(&self.watched)
    }
}

/// Where an input task notes the strays of its side.
pub(crate) struct Strays {
    pub side: Side,
    /// `None` without `lateness`.
    pub count: Option<Count>,
    pub watch: Watch,
}

impl Strays {
    pub fn add(&self, times: &[i64]) {
        if let (Some(count), Some(first)) = (&self.count, times.first()) {
            count.add(times.len());
            self.watch.lock().untold_strays[self.side].get_or_insert(*first);
        }
    }
}
