//! The window join's main case: the nearest waiting row, even bounds, rows in time order.
//!
//! All live rows lie within the window of each other, so only one side of a key is ever waiting,
//! and the nearest row is the newest. A key's rows thus form a stack, and a push is O(1).

use std::hint::select_unpredictable;

use super::matcher::{Event, KeyId, Matcher, NO_ROW, RowRef, cover_keys};
use super::outcomes::Outcomes;
use super::ring::{Place, Ring, Slot};
use crate::spec::Side;

#[derive(Debug, Clone, Copy, Default)]
struct Stack {
    top: Place,
    /// The last row to come at the top's time. Rows of equal time go below it, so the first leaves first.
    last_of_equals: Place,
}

#[derive(Debug)]
pub(super) struct Nearest {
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

    #[inline(always)]
    fn match_or_wait(&mut self, event: Event, out: &mut Outcomes) {
        let Event { side, key, tick, row } = event;
        let stack = &mut self.stacks[key as usize];
        let top = self.ring[stack.top];
        let live = (stack.top >= self.ring.head) & (tick.wrapping_sub(top.tick) as u64 <= self.width);
        let paired = live & (top.side != side);
        let mut slot = Slot { tick, row, below: stack.top, key, side, seen: false };
        if (top.tick == tick) && live && !paired {
            slot.below = self.ring[stack.last_of_equals].below;
            let place = self.ring.append(slot);
            self.ring[stack.last_of_equals].below = place;
            stack.last_of_equals = place;
            return;
        }
        // Whether a row matches is a coin flip, so both cases make the same writes.
        out.pair_if(paired, side, row, top.row);
        let tail = self.ring.tail;
        slot.row = select_unpredictable(paired, NO_ROW, row);
        self.ring[select_unpredictable(paired, stack.top, tail)] = slot;
        stack.top = select_unpredictable(paired, top.below, tail);
        stack.last_of_equals = select_unpredictable(paired, stack.last_of_equals, tail);
        self.ring.tail += u64::from(!paired);
        self.ring.rows = self.ring.rows + 1 - 2 * usize::from(paired);
    }
}

fn event_in(slot: Slot) -> Event {
    Event { side: slot.side, key: slot.key, tick: slot.tick, row: slot.row }
}

impl Matcher for Nearest {
    fn prepare(&mut self, keys: usize, events: usize, out: &mut Outcomes) {
        cover_keys(&mut self.stacks, keys);
        self.advance(self.now.into(), out);
        for slot in self.ring.make_room(events).unwrap_or_default() {
            self.match_or_wait(event_in(slot), out);
        }
    }

    #[inline(always)]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.now = event.tick;
        if out.reports_any() {
            self.advance(event.tick.into(), out);
        }
        self.match_or_wait(event, out);
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        let oldest = time - i128::from(self.width);
        if out.reports_any() {
            self.ring.expire(oldest, |slot| out.expire(slot.side, slot.row));
        } else {
            self.ring.expire(oldest, |_| {});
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
