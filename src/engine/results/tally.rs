//! What the engine counts.
//!
//! The engine knows nothing of DataFusion's metrics. It counts into a plain [`Tally`], which the operator takes after
//! each step and adds to them.

use std::ops::{Index, IndexMut};

use crate::columnar::Spilled;
use crate::spec::{PerSide, Status};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct ByStatus<T>([T; Status::EVERY.len()]);

impl<T> ByStatus<T> {
    pub fn from_fn(value: impl Fn(Status) -> T) -> Self {
        Self(std::array::from_fn(|place| value(Status::EVERY[place])))
    }
}

impl<T> Index<Status> for ByStatus<T> {
    type Output = T;

    fn index(&self, status: Status) -> &T {
        &self.0[status as usize]
    }
}

impl<T> IndexMut<Status> for ByStatus<T> {
    fn index_mut(&mut self, status: Status) -> &mut T {
        &mut self.0[status as usize]
    }
}

/// What has happened since the tally was last taken.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub pairs: usize,
    pub doubtful_pairs: usize,
    /// At any time so far.
    pub was_hasty: bool,
    pub rows: PerSide<ByStatus<usize>>,
    /// Of each pair, in ticks, if that was asked for.
    pub gaps: Vec<i128>,
    pub compacted_rows: usize,
    pub forgotten_keys: usize,
    /// Those that were joined one after another, with no sort.
    pub keys_in_turn: usize,
    pub spilled: Spilled,
    pub peak_waiting_rows: usize,
    pub peak_bytes: usize,
}
