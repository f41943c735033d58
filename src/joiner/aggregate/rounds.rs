//! What the engine asks of an aggregating rule's windows, however they are kept.
//!
//! The work goes in *rounds*: the rule takes some rows and decides some windows, the aggregates catch up, and the round
//! is ended. A window is known by its frame, and by the place of its row among those that the round returns.

use std::ops::Range;

use super::serials::Serial;
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::outcomes::Outcome;

/// What has become known of the rows of B.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WindowCounts {
    /// The sizes of the widest windows, added up.
    pub pairs: usize,
    pub matched: usize,
    pub unmatched: usize,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Entered {
    pub key: KeyId,
    pub serial: Serial,
    pub row: RowRef,
}

/// A row of B that the bounds have left behind.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Left {
    pub key: KeyId,
    /// No later window holds a row of the key that is before this one.
    pub needed_from: Serial,
    /// `None` if the engine has already given it its status, for a checkpoint.
    pub row: Option<RowRef>,
}

/// The rows of B in the windows of one round.
pub(crate) trait WindowRows {
    /// The numbers of those that have entered in this round.
    fn entered(&self) -> Range<Serial>;

    /// One of those rows.
    fn entered_row(&self, number: Serial) -> Entered;

    /// How many rows a window has.
    fn size_of(&self, frame: usize, window: usize) -> usize;

    /// Those rows, by time and then in row order, each as a pair with the row of A. Only where they are kept.
    fn rows_in(&self, frame: usize, window: usize) -> impl Iterator<Item = Outcome>;

    /// A window that has rows holds all those of this key among these serials. Only if B has no ends.
    fn serials_in(&self, frame: usize, window: usize) -> (KeyId, Range<Serial>);
}

pub(crate) trait Rounds: WindowRows {
    /// How many rows of A this round returns.
    fn decided(&self) -> usize;

    fn take_counts(&mut self) -> WindowCounts;

    /// Returns the rows that have left, if the aggregates read those.
    fn end_round(&mut self) -> Vec<Left>;
}
