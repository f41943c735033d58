//! What decides who pairs with whom, once the candidates are known.
//!
//! `Choosing` goes through the rows in time order, and tells its [`Assigner`] two things: that a row meets its earlier
//! candidates, and that a row is closed, so that it can gain no more. There is an assigner for each way of choosing.

use super::open_rows::{OpenRow, OpenRows};
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::held::{HeldRow, Marks};
use crate::joiner::outcomes::{CountedRow, Outcomes};
use crate::joiner::ring::Place;
use crate::joiner::verdicts::Verdicts;
use crate::spec::{PerSide, Side, Status};

pub(crate) type Open<State> = PerSide<OpenRows<State>>;

/// An open row of the other side.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub place: Place,
    /// Where the verdicts have the pair's rank.
    pub number: usize,
}

/// A row that has just come.
#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    pub side: Side,
    pub place: Place,
    /// Those that came before it, the latest first. There is at least one.
    pub candidates: &'a [Candidate],
    pub verdicts: Verdicts<'a>,
}

pub(crate) trait Assigner: Send {
    type State: Default + Send;
    /// Whether restored rows must meet each other again.
    const MEETS_AGAIN: bool = true;

    fn meet(&mut self, arrival: Arrival, open: &mut Open<Self::State>, out: &mut Outcomes);

    /// All of the row's candidates have been met.
    fn close(
        &mut self,
        side: Side,
        row: OpenRow<Self::State>,
        open: &mut Open<Self::State>,
        out: &mut Outcomes,
    );

    /// Whether closing a row gives no outcome, so that it can be left until later.
    fn closes_in_silence(&self, _out: &Outcomes) -> bool {
        false
    }

    /// A row leaves alone, and keeps its place among the outcomes.
    fn set_aside(&mut self, side: Side, row: CountedRow, status: Status, out: &mut Outcomes) {
        out.reject_counted(side, row, status);
    }

    /// Whether it has closed rows that wait only for it to find the time.
    fn has_backlog(&self) -> bool {
        false
    }

    /// Decides some of those.
    fn work_off(&mut self, _out: &mut Outcomes) {}

    /// No row earlier than `time` is still to come.
    #[inline]
    fn advance(&mut self, _time: i128, _open: &mut Open<Self::State>, _out: &mut Outcomes) {}

    /// Shows the closed rows that it still holds. The visitor may move them.
    fn visit(
        &mut self,
        _open: &mut Open<Self::State>,
        _visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef),
    ) {
    }

    /// Lists the rows that a new assigner would need, open or closed.
    fn list_held(&self, open: &Open<Self::State>, held: &mut Vec<HeldRow>);

    /// A restored row has come, and has not met its candidates yet.
    fn restore(
        &mut self,
        _side: Side,
        _place: Place,
        _marks: Marks,
        _open: &mut Open<Self::State>,
    ) {
    }

    /// Whether it has parted two candidates that are closer to each other than either is to its partner.
    fn was_hasty(&self) -> bool {
        false
    }

    /// How many closed rows it holds.
    fn waiting(&self) -> usize {
        0
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}
