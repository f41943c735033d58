//! Feeds a rule from columns, a block of events at a time.
//!
//! The engine holds a `dyn Driver`, and so makes one dynamic call for each batch. Behind it, the merge and the rule are
//! compiled together. Rows that cannot match are set aside here, so no rule ever sees their marks.

use super::aggregate::{RangeWindows, Windows};
use super::event::{END_OF_TIME, Event, KeyId, RowRef};
use super::held::HeldRow;
use super::merge::{BLOCK, Events, merge, take_columns};
use super::outcomes::{Outcomes, Single};
use super::rule::{Rule, one_by_one};
use super::verdicts::Verdicts;
use crate::spec::{PerSide, Side, Status};

/// In place of a key id: a row that cannot match, but keeps its place in the output.
pub(crate) const NO_TIME: KeyId = KeyId::MAX;
pub(crate) const NO_KEY: KeyId = KeyId::MAX - 1;
pub(crate) const LATE: KeyId = KeyId::MAX - 2;

/// A rule as the engine drives it.
pub(crate) trait Driver: Send {
    /// For rows that are ranges, before they are fed: their last instants. The handles count up from `first_row`.
    fn expect_ranges(&mut self, side: Side, first_row: RowRef, lasts: Vec<i128>);

    /// Pushes events until they are used up or `out` holds `enough`. Key ids are below `keys`.
    fn feed(
        &mut self,
        events: &mut PerSide<Events>,
        keys: usize,
        enough: usize,
        out: &mut Outcomes,
    );

    /// No row earlier than `time` is still to come; with `None`, no row at all.
    fn advance(&mut self, time: Option<i64>, out: &mut Outcomes);

    /// Whether it has decided more than it has put into the outcomes. `visit` may not show those rows.
    fn has_backlog(&self) -> bool;

    /// Puts some of that into them.
    fn work_off(&mut self, out: &mut Outcomes);

    /// Among candidates, `feed`, `advance` and `work_off` only propose pairs, and this must follow each of them.
    /// It puts the decisions in their place.
    fn choose(&mut self, verdicts: Verdicts, out: &mut Outcomes);

    /// Whether it was told to watch for rows that lose a closer partner by not looking ahead, and has found one.
    fn was_hasty(&self) -> bool;

    /// For the aggregating join, what its outcomes leave out.
    fn windows(&mut self) -> Option<&mut Windows>;

    /// The same where its windows do not slide.
    fn range_windows(&mut self) -> Option<&mut RangeWindows>;

    /// Shows every row that is still held, with its tick. The visitor may move it.
    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef));

    fn list_held(&mut self) -> Vec<HeldRow>;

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
        Self {
            rule,
            first,
            block: Box::new(
                [Event {
                    side: first,
                    key: 0,
                    tick: 0,
                    row: 0,
                }; BLOCK],
            ),
        }
    }
}

fn push_or_set_aside(rule: &mut impl Rule, event: Event, out: &mut Outcomes) {
    let Event { side, row, .. } = event;
    let status = match event.key {
        LATE => Status::Late,
        NO_KEY => {
            // It moves the clock, so that the rows which expire before it also leave before it.
            rule.advance(event.tick.into(), out);
            Status::Invalid
        }
        NO_TIME => Status::Invalid,
        _ => return rule.push(event, out),
    };
    rule.set_aside(Single { side, row, status }, out);
}

impl<M: Rule> Driver for Merging<M> {
    fn expect_ranges(&mut self, side: Side, first_row: RowRef, lasts: Vec<i128>) {
        self.rule.expect_ranges(side, first_row, lasts);
    }

    fn feed(
        &mut self,
        events: &mut PerSide<Events>,
        keys: usize,
        enough: usize,
        out: &mut Outcomes,
    ) {
        let Self { rule, first, block } = self;
        let is_restoring = events.iter().any(|events| !events.marks.is_empty());
        let sets_aside = events.iter().any(|events| events.sets_aside);
        while !events.iter().all(Events::is_done) && out.len() < enough {
            rule.prepare(keys, BLOCK, out);
            if !is_restoring && !sets_aside && rule.reads_columns(out) {
                rule.push_columns(take_columns(events, *first, 2 * BLOCK), *first, out);
                continue;
            }
            let count = merge(events, *first, block);
            let taken = match sets_aside {
                _ if is_restoring => one_by_one(&block[..count], enough, out, |event, out| {
                    let Events {
                        marks, first_row, ..
                    } = events[event.side];
                    rule.restore(event, marks[(event.row - first_row) as usize], out)
                }),
                true => one_by_one(&block[..count], enough, out, |event, out| {
                    push_or_set_aside(rule, event, out)
                }),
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

    fn has_backlog(&self) -> bool {
        self.rule.has_backlog()
    }

    fn work_off(&mut self, out: &mut Outcomes) {
        self.rule.work_off(out);
    }

    fn choose(&mut self, verdicts: Verdicts, out: &mut Outcomes) {
        self.rule.choose(verdicts, out);
    }

    fn was_hasty(&self) -> bool {
        self.rule.was_hasty()
    }

    fn windows(&mut self) -> Option<&mut Windows> {
        self.rule.windows()
    }

    fn range_windows(&mut self) -> Option<&mut RangeWindows> {
        self.rule.range_windows()
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        self.rule.visit(visitor);
    }

    fn list_held(&mut self) -> Vec<HeldRow> {
        let mut held = Vec::with_capacity(self.rule.waiting());
        self.rule.list_held(&mut held);
        held
    }

    fn waiting(&self) -> usize {
        self.rule.waiting()
    }

    fn heap_bytes(&self) -> usize {
        self.rule.heap_bytes()
    }
}
