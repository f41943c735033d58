//! Feeds a rule from columns: a stretch of A and a stretch of B, merged into one sequence.

use std::hint::select_unpredictable;

use super::event::{END_OF_TIME, Event, KeyId, RowRef};
use super::outcomes::Outcomes;
use super::rule::{Rule, one_by_one};
use crate::spec::{PerSide, Side, Status};

/// In place of a key id: a row that cannot match, but keeps its place in the output.
pub(crate) const NO_TIME: KeyId = KeyId::MAX;
pub(crate) const NO_KEY: KeyId = KeyId::MAX - 1;
pub(crate) const LATE: KeyId = KeyId::MAX - 2;

/// Rules tidy up between blocks of this many events, which keeps their state in the cache.
const BLOCK: usize = 512;

/// Consecutive rows of one side.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Events<'a> {
    pub keys: &'a [KeyId],
    pub ticks: &'a [i64],
    /// What the sides are merged by, if not by their ticks.
    pub order: Option<&'a [i64]>,
    pub first_row: RowRef,
    /// Some row has a mark in place of its key id.
    pub sets_aside: bool,
    /// How many of the rows have been pushed.
    pub done: usize,
}

impl Events<'_> {
    pub fn is_done(&self) -> bool {
        self.done == self.keys.len()
    }
}

/// A rule as the operator drives it.
pub(crate) trait Driver: Send {
    /// Pushes events until they are used up or `out` holds `enough`. Key ids are below `keys`.
    fn feed(&mut self, events: &mut PerSide<Events>, keys: usize, enough: usize, out: &mut Outcomes);

    /// No row earlier than `time` is still to come; with `None`, no row at all.
    fn advance(&mut self, time: Option<i64>, out: &mut Outcomes);

    /// Shows every row that is still held. The visitor may move it.
    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef));

    fn waiting(&self) -> usize;

    fn heap_bytes(&self) -> usize;
}

pub(super) struct Merging<M> {
    rule: M,
    /// The side that goes first on a tie.
    first: Side,
    block: Box<[Event; BLOCK]>,
}

impl<M> Merging<M> {
    pub fn new(rule: M, first: Side) -> Self {
        Self { rule, first, block: Box::new([Event { side: first, key: 0, tick: 0, row: 0 }; BLOCK]) }
    }
}

/// Fills the block with the next events, and returns how many there are.
fn merge(PerSide { a, b }: &PerSide<Events>, first: Side, block: &mut [Event; BLOCK]) -> usize {
    let (mut i, mut j) = (a.done, b.done);
    let (a_end, b_end) = (a.keys.len(), b.keys.len());
    let (a_ticks, b_ticks) = (&a.ticks[..a_end], &b.ticks[..b_end]);
    let (a_order, b_order) = (&a.order.unwrap_or(a_ticks)[..a_end], &b.order.unwrap_or(b_ticks)[..b_end]);
    let b_wins_ties = first == Side::B;
    let mut count = 0;
    while i < a_end && j < b_end && count < BLOCK {
        // Which side comes next is a coin flip, so both are loaded and one is selected.
        let is_b = (b_order[j] < a_order[i]) | (b_wins_ties & (b_order[j] == a_order[i]));
        block[count] = Event {
            side: select_unpredictable(is_b, Side::B, Side::A),
            key: select_unpredictable(is_b, b.keys[j], a.keys[i]),
            tick: select_unpredictable(is_b, b_ticks[j], a_ticks[i]),
            row: select_unpredictable(is_b, b.first_row + j as RowRef, a.first_row + i as RowRef),
        };
        (i, j, count) = (i + usize::from(!is_b), j + usize::from(is_b), count + 1);
    }
    let (side, rest, from) = if i < a_end { (Side::A, a, i) } else { (Side::B, b, j) };
    for at in (from..rest.keys.len()).take(BLOCK - count) {
        block[count] =
            Event { side, key: rest.keys[at], tick: rest.ticks[at], row: rest.first_row + at as RowRef };
        count += 1;
    }
    count
}

fn push_or_set_aside(rule: &mut impl Rule, event: Event, out: &mut Outcomes) {
    match event.key {
        LATE => return out.reject(event.side, event.row, Status::Late),
        // It moves the clock, so that the rows which expire before it also leave before it.
        NO_KEY => rule.advance(event.tick.into(), out),
        NO_TIME => {}
        _ => return rule.push(event, out),
    }
    out.reject(event.side, event.row, Status::Invalid);
}

impl<M: Rule> Driver for Merging<M> {
    fn feed(&mut self, events: &mut PerSide<Events>, keys: usize, enough: usize, out: &mut Outcomes) {
        let Self { rule, first, block } = self;
        while !events.iter().all(Events::is_done) && out.len() < enough {
            rule.prepare(keys, BLOCK, out);
            let count = merge(events, *first, block);
            let taken = match events.iter().any(|events| events.sets_aside) {
                true => {
                    one_by_one(&block[..count], enough, out, |event, out| push_or_set_aside(rule, event, out))
                }
                false => rule.push_all(&block[..count], enough, out),
            };
            let last = block[taken - 1];
            let (own, other) = (last.side, last.side.other());
            let own_taken = (last.row - events[own].first_row) as usize + 1 - events[own].done;
            events[own].done += own_taken;
            events[other].done += taken - own_taken;
        }
        rule.prepare(keys, BLOCK, out);
    }

    fn advance(&mut self, time: Option<i64>, out: &mut Outcomes) {
        self.rule.advance(time.map_or(END_OF_TIME, i128::from), out);
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef)) {
        self.rule.visit(visitor);
    }

    fn waiting(&self) -> usize {
        self.rule.waiting()
    }

    fn heap_bytes(&self) -> usize {
        self.rule.heap_bytes()
    }
}
