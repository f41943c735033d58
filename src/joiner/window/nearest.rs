//! The window join's main case: the nearest waiting row, even bounds, rows in time order.
//!
//! All live rows lie within the window of each other, so only one side of a key is ever waiting,
//! and the nearest row is the newest. A key's rows thus form a stack, and a push is O(1).

use std::hint::select_unpredictable;

use crate::joiner::event::{Event, KeyId, NO_ROW, RowRef};
use crate::joiner::outcomes::{Outcome, Outcomes};
use crate::joiner::ring::{Place, Ring, Slot};
use crate::joiner::rule::{Rule, cover_keys, one_by_one, warm};
use crate::spec::Side;

#[derive(Debug, Clone, Copy, Default)]
struct Stack {
    top: Place,
    /// The last row to come at the top's time. Rows of equal time go below it, so the first leaves first.
    last_of_equals: Place,
}

#[derive(Debug)]
pub(crate) struct Nearest {
    width: u64,
    now: i64,
    ring: Ring,
    stacks: Vec<Stack>,
}

impl Nearest {
    pub fn new(width: u64) -> Self {
        Self { width, now: i64::MIN, ring: Ring::default(), stacks: Vec::new() }
    }

    /// The waiting rows, in the order they came.
    pub fn rows(&self) -> impl Iterator<Item = Event> {
        self.ring.places().map(|place| self.ring[place]).filter(|slot| slot.row != NO_ROW).map(event_in)
    }

    /// Whether a row matches is a coin flip, so both cases make the same writes: every row takes the
    /// next slot, and one that matches leaves it empty. The writes whose addresses depend on the flip
    /// come in a second pass, since the processor holds later reads back until it knows them.
    fn match_or_wait(&mut self, events: &[Event], out: &mut Outcomes) {
        let (slots, stacks) = (&mut self.ring.slots[..], &mut self.stacks[..]);
        let mask = slots.len() - 1;
        let at = |place: Place| place as usize & mask;
        let (width, head) = (self.width, self.ring.head);
        for events in events.chunks(u64::BITS as usize) {
            let (mut tops, mut matches) = ([0; u64::BITS as usize], 0_u64);
            for ((index, place), &Event { side, key, tick, row }) in
                (self.ring.tail..).enumerate().zip(events)
            {
                let stack = &mut stacks[key as usize];
                // A key whose rows have all left reads the head, which is at least in the cache.
                let top = slots[at(stack.top.max(head))];
                let slot = Slot { tick, row, below: stack.top, key, side, seen: false };
                if top.tick == tick && queue_behind_equals(slots, head, stack, slot, place) {
                    continue;
                }
                let paired =
                    (stack.top >= head) & (tick.wrapping_sub(top.tick) as u64 <= width) & (top.side != side);
                tops[index] = stack.top;
                matches |= u64::from(paired) << index;
                slots[at(place)] = Slot { row: select_unpredictable(paired, NO_ROW, row), ..slot };
                stack.top = select_unpredictable(paired, top.below, place);
                stack.last_of_equals = select_unpredictable(paired, stack.last_of_equals, place);
            }
            let found = matches.count_ones() as usize;
            for pair in &mut out.spare(found)[..found] {
                let index = matches.trailing_zeros() as usize;
                let partner = std::mem::replace(&mut slots[at(tops[index])].row, NO_ROW);
                *pair = Outcome::of(events[index].side, events[index].row, partner);
                matches &= matches - 1;
            }
            out.keep(found, 0);
            self.ring.tail += events.len() as Place;
            self.ring.rows = self.ring.rows + events.len() - 2 * found;
        }
    }
}

/// For a row at the time of its key's top: if that is a waiting row of its own side, puts it behind those.
#[cold]
#[inline(never)]
fn queue_behind_equals(slots: &mut [Slot], head: Place, stack: &mut Stack, slot: Slot, place: Place) -> bool {
    let mask = slots.len() - 1;
    let queues = stack.top >= head && slots[stack.top as usize & mask].side == slot.side;
    if queues {
        let last = std::mem::replace(&mut stack.last_of_equals, place);
        let below = std::mem::replace(&mut slots[last as usize & mask].below, place);
        slots[place as usize & mask] = Slot { below, ..slot };
    }
    queues
}

fn event_in(slot: Slot) -> Event {
    Event { side: slot.side, key: slot.key, tick: slot.tick, row: slot.row }
}

impl Rule for Nearest {
    fn prepare(&mut self, keys: usize, events: usize, out: &mut Outcomes) {
        cover_keys(&mut self.stacks, keys);
        self.advance(self.now.into(), out);
        if let Some(slots) = self.ring.make_room(events) {
            self.match_or_wait(&slots.into_iter().map(event_in).collect::<Vec<_>>(), out);
        }
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.now = event.tick;
        if out.reports_any() {
            self.advance(event.tick.into(), out);
        }
        self.match_or_wait(&[event], out);
    }

    fn push_all(&mut self, events: &[Event], enough: usize, out: &mut Outcomes) -> usize {
        if out.reports_any() {
            return one_by_one(events, enough, out, |event, out| self.push(event, out));
        }
        warm(&self.stacks, events, |stack| self.ring[stack.top.max(self.ring.head)].below);
        self.match_or_wait(events, out);
        self.now = events.last().map_or(self.now, |last| last.tick);
        events.len()
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        let oldest = time - i128::from(self.width);
        if out.reports_any() {
            self.ring.expire(oldest, |slot| out.expire(slot.side, slot.row));
        } else {
            self.ring.expire_quietly(oldest);
        }
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef)) {
        self.ring.visit(visitor);
    }

    fn waiting(&self) -> usize {
        self.ring.rows
    }

    fn heap_bytes(&self) -> usize {
        self.ring.heap_bytes() + size_of_val(self.stacks.as_slice())
    }
}
