//! What the engine asks of an aggregating rule's windows, however they are kept.
//!
//! The work goes in *rounds*: the rule takes some rows and decides some windows, the aggregates catch up, and the round
//! is ended. A window is known by its place among those of its round.

use std::ops::Range;

use super::serials::Serial;
use crate::joiner::event::RowRef;
use crate::joiner::outcomes::Outcome;

/// What has become known of the rows of B.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WindowCounts {
    /// The sizes of the windows, added up.
    pub pairs: usize,
    pub matched: usize,
    pub unmatched: usize,
}

pub(crate) trait Rounds {
    /// The numbers of the rows of B that have entered in this round.
    fn entered(&self) -> Range<Serial>;

    /// One of those rows.
    fn entered_row(&self, number: Serial) -> RowRef;

    /// How many windows this round has decided: one for each row of A that it returns.
    fn decided(&self) -> usize;

    /// How many rows a window has.
    fn size_of(&self, window: usize) -> usize;

    /// Those rows, by time and then in row order. Only where they are kept.
    fn rows_in(&self, window: usize) -> impl Iterator<Item = Outcome>;

    fn take_counts(&mut self) -> WindowCounts;

    fn end_round(&mut self);
}
