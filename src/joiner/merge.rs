//! Feeds a rule from columns: a stretch of A and a stretch of B, merged into one sequence.

use std::hint::select_unpredictable;

use super::matcher::{END_OF_TIME, Event, KeyId, Matcher, RowRef};
use super::outcomes::Outcomes;
use crate::spec::{Side, Status};

/// In place of a key id: a row that cannot match, but keeps its place in the output.
pub(crate) const NO_TIME: KeyId = KeyId::MAX;
pub(crate) const NO_KEY: KeyId = KeyId::MAX - 1;
pub(crate) const LATE: KeyId = KeyId::MAX - 2;

/// Rules tidy up between blocks of this many events, which keeps their state in the cache.
const BLOCK: usize = 1024;

/// Consecutive rows of one side.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Events<'a> {
    pub keys: &'a [KeyId],
    pub ticks: &'a [i64],
    /// What the sides are merged by, if not by their ticks.
    pub order: Option<&'a [i64]>,
    pub first_row: RowRef,
    /// How many of the rows have been pushed.
    pub done: usize,
}

impl Events<'_> {
    pub fn is_done(&self) -> bool {
        self.done == self.keys.len()
    }
}

/// A rule as the operator drives it.
pub(crate) trait Joiner: Send {
    /// Pushes events until they are used up or `out` holds `enough`. Key ids are below `keys`.
    fn feed(&mut self, events: &mut [Events; 2], keys: usize, enough: usize, out: &mut Outcomes);

    /// No row earlier than `time` is still to come; with `None`, no row at all.
    fn advance(&mut self, time: Option<i64>, out: &mut Outcomes);

    /// Shows every row that is still held. The visitor may move it.
    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef));

    fn waiting(&self) -> usize;

    fn heap_bytes(&self) -> usize;
}

pub(super) struct Merged<M> {
    pub matcher: M,
    /// The side that goes first on a tie.
    pub first: Side,
}

impl<M: Matcher> Merged<M> {
    #[inline(always)]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        if event.key < LATE { self.matcher.push(event, out) } else { self.set_aside(event, out) }
    }

    #[cold]
    fn set_aside(&mut self, Event { side, key, tick, row }: Event, out: &mut Outcomes) {
        if key == NO_KEY {
            self.matcher.pass(tick, out);
        }
        out.reject(side, row, if key == LATE { Status::Late } else { Status::Invalid });
    }

    fn push_block(&mut self, [a, b]: &mut [Events; 2], enough: usize, out: &mut Outcomes) {
        let (mut i, mut j) = (a.done, b.done);
        let (a_end, b_end) = (a.keys.len(), b.keys.len());
        let (a_ticks, b_ticks) = (&a.ticks[..a_end], &b.ticks[..b_end]);
        let (a_order, b_order) = (&a.order.unwrap_or(a_ticks)[..a_end], &b.order.unwrap_or(b_ticks)[..b_end]);
        let (a_keys, b_keys, a_row, b_row) = (a.keys, b.keys, a.first_row, b.first_row);
        let b_wins_ties = self.first == Side::B;
        let stop = (i + j + BLOCK).min(a_end + b_end);
        while i + j < stop && out.len() < enough {
            let event = if i < a_end && j < b_end {
                // Which side comes next is a coin flip, so both are loaded and one is selected.
                let is_b = (b_order[j] < a_order[i]) | (b_wins_ties & (b_order[j] == a_order[i]));
                Event {
                    side: select_unpredictable(is_b, Side::B, Side::A),
                    key: select_unpredictable(is_b, b_keys[j], a_keys[i]),
                    tick: select_unpredictable(is_b, b_ticks[j], a_ticks[i]),
                    row: select_unpredictable(is_b, b_row + j as RowRef, a_row + i as RowRef),
                }
            } else if i < a_end {
                Event { side: Side::A, key: a_keys[i], tick: a_ticks[i], row: a_row + i as RowRef }
            } else {
                Event { side: Side::B, key: b_keys[j], tick: b_ticks[j], row: b_row + j as RowRef }
            };
            i += 1 - event.side as usize;
            j += event.side as usize;
            self.push(event, out);
        }
        (a.done, b.done) = (i, j);
    }
}

impl<M: Matcher> Joiner for Merged<M> {
    fn feed(&mut self, events: &mut [Events; 2], keys: usize, enough: usize, out: &mut Outcomes) {
        while !events.iter().all(Events::is_done) && out.len() < enough {
            self.matcher.prepare(keys, BLOCK, out);
            self.push_block(events, enough, out);
        }
        self.matcher.prepare(keys, BLOCK, out);
    }

    fn advance(&mut self, time: Option<i64>, out: &mut Outcomes) {
        self.matcher.advance(time.map_or(END_OF_TIME, i128::from), out);
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef)) {
        self.matcher.visit(visitor);
    }

    fn waiting(&self) -> usize {
        self.matcher.waiting()
    }

    fn heap_bytes(&self) -> usize {
        self.matcher.heap_bytes()
    }
}
