//! What a job sees of a running join beyond its metrics, and how it stops one.
//!
//! The join writes here between batches, and the progress line and the warning of a stuck clock read it from other
//! threads. Nothing that decides a pair depends on it.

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
    /// The rows that have been put in sequence.
    pub joined_rows: usize,
    pub awaited: Option<Awaited>,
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
