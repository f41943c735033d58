//! The window join that takes the nearest waiting row, in time order and for bounds that hold zero.
//!
//! An arriving row can pair with any live row of the other side, so only one side of a key is ever
//! waiting, and the nearest row is the newest. A key's rows thus form a stack, and a push is O(1).

use std::hint::select_unpredictable;

use super::expiry::Expiry;
use super::haste::Haste;
use crate::joiner::event::{Event, KeyId, NO_ROW, RowRef, cover_keys};
use crate::joiner::outcomes::{Outcome, Outcomes};
use crate::joiner::ring::{Place, Ring, Slot};
use crate::joiner::rule::{Rule, warm};
use crate::spec::{PerSide, Side};

#[derive(Debug, Clone, Copy, Default)]
struct Stack {
    top: Place,
    /// Rows of equal time go below each other, so that the first leaves first. This is the last of
    /// them, unless it came before the top.
    last_of_equals: Place,
}

#[derive(Debug)]
pub(crate) struct Nearest {
    widths: PerSide<u64>,
    expiry: Expiry,
    ring: Ring,
    stacks: Vec<Stack>,
    /// Until it has found something.
    haste: Option<Haste>,
    was_hasty: bool,
}

impl Nearest {
    /// A row's partner is at most the width of its side later.
    pub fn new(widths: PerSide<u64>) -> Self {
        Self {
            widths,
            expiry: Expiry::new(widths),
            ring: Ring::default(),
            stacks: Vec::new(),
            haste: None,
            was_hasty: false,
        }
    }

    /// Also watches for haste, if it gets so many bytes for that.
    pub fn watching(widths: PerSide<u64>, bytes: Option<usize>) -> Self {
        Self {
            haste: bytes.map(|bytes| Haste::new(widths, bytes)),
            ..Self::new(widths)
        }
    }

    /// The waiting rows, in the order they came.
    pub fn rows(&self) -> impl Iterator<Item = Event> {
        self.ring
            .places()
            .map(|place| self.ring[place])
            .filter(|slot| slot.row != NO_ROW)
            .map(event_in)
    }

    /// Whether a row matches is a coin flip, so both cases make the same writes: every row takes the
    /// next slot. Those of the pairs are emptied in a second pass, since the processor holds later
    /// reads back until it knows the addresses of such writes.
    fn match_or_wait(&mut self, events: &[Event], out: &mut Outcomes) {
        let (slots, stacks) = (&mut self.ring.slots[..], &mut self.stacks[..]);
        let mask = slots.len() - 1;
        let at = |place: Place| place as usize & mask;
        let (widths, head) = (self.widths, self.ring.head);

        for events in events.chunks(u64::BITS as usize) {
            // A bit for each row, with that of the last row lowest.
            let mut matches = 0_u64;
            for (place, event) in (self.ring.tail..).zip(events) {
                let stack = &mut stacks[event.key as usize];
                let below = stack.top;
                // A key whose rows have all left reads the head, which is at least in the cache.
                let top = slots[at(below.max(head))];
                matches <<= 1;
                if top.tick == event.tick && queue_behind_equals(slots, head, stack, event, place) {
                    continue;
                }

                let is_near =
                    event.tick.wrapping_sub(top.tick) as u64 <= widths[event.side.other()];
                let paired = (below >= head) & is_near & (top.side != event.side);
                stack.top = select_unpredictable(paired, top.below, place);
                slots[at(place)] = Slot {
                    seen: paired,
                    ..slot_for(event, below)
                };
                matches |= u64::from(paired);
            }
            self.ring.tail += events.len() as Place;

            let found = matches.count_ones() as usize;
            if out.reports_any() {
                let mut rest = matches.reverse_bits() >> (u64::BITS as usize - events.len());
                self.expiry.pair_ticks.extend((0..found).map(|_| {
                    let tick = events[rest.trailing_zeros() as usize].tick;
                    rest &= rest - 1;
                    tick
                }));
            }
            for pair in out.spare(found)[..found].iter_mut().rev() {
                let own =
                    &mut slots[at(self.ring.tail - 1 - Place::from(matches.trailing_zeros()))];
                let (side, row, below) =
                    (own.side, std::mem::replace(&mut own.row, NO_ROW), own.below);
                *pair = Outcome::of(
                    side,
                    row,
                    std::mem::replace(&mut slots[at(below)].row, NO_ROW),
                );
                matches &= matches - 1;
            }
            out.keep(found, 0);
            self.ring.rows = self.ring.rows + events.len() - 2 * found;
        }
    }
}

/// For a row at the time of its key's top: if that is a waiting row of its own side, puts it behind those.
#[cold]
#[inline(never)]
fn queue_behind_equals(
    slots: &mut [Slot],
    head: Place,
    stack: &mut Stack,
    event: &Event,
    place: Place,
) -> bool {
    let mask = slots.len() - 1;
    let queues = stack.top >= head && slots[stack.top as usize & mask].side == event.side;
    if queues {
        let last = std::mem::replace(&mut stack.last_of_equals, place).max(stack.top);
        let below = std::mem::replace(&mut slots[last as usize & mask].below, place);
        slots[place as usize & mask] = slot_for(event, below);
    }
    queues
}

#[inline]
fn slot_for(
    &Event {
        side,
        key,
        tick,
        row,
    }: &Event,
    below: Place,
) -> Slot {
    Slot {
        tick,
        row,
        below,
        key,
        side,
        seen: false,
    }
}

fn event_in(slot: Slot) -> Event {
    Event {
        side: slot.side,
        key: slot.key,
        tick: slot.tick,
        row: slot.row,
    }
}

impl Rule for Nearest {
    fn prepare(&mut self, keys: usize, events: usize, out: &mut Outcomes) {
        cover_keys(&mut self.stacks, keys);
        self.haste
            .iter_mut()
            .for_each(|haste| haste.prepare(keys, events));
        if let Some(slots) = self.ring.make_room(events) {
            self.match_or_wait(&slots.into_iter().map(event_in).collect::<Vec<_>>(), out);
        }
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.push_all(&[event], 0, out);
    }

    fn push_all(&mut self, events: &[Event], _enough: usize, out: &mut Outcomes) -> usize {
        warm(&self.stacks, events, |stack| {
            self.ring[stack.top.max(self.ring.head)].below
        });
        let first = self.ring.tail;
        self.match_or_wait(events, out);
        if let Some(haste) = &mut self.haste {
            for (place, event) in (first..).zip(events) {
                let Slot { seen, below, .. } = self.ring[place];
                haste.see(*event, seen, self.ring[below.max(self.ring.head)].tick);
            }
        }
        if let Some(last) = events.last() {
            self.advance(last.tick.into(), out);
        }
        events.len()
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.expiry.run(&mut self.ring, time, out);
        let has_found = |haste: &mut Haste| {
            haste.advance(time);
            haste.is_found
        };
        self.was_hasty |= self.haste.take_if(has_found).is_some();
    }

    fn was_hasty(&self) -> bool {
        self.was_hasty
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        self.haste.iter_mut().for_each(Haste::forget_regrets);
        self.ring.visit(visitor);
    }

    fn waiting(&self) -> usize {
        self.ring.rows
    }

    fn heap_bytes(&self) -> usize {
        self.ring.heap_bytes()
            + size_of_val(self.stacks.as_slice())
            + self.haste.as_ref().map_or(0, Haste::heap_bytes)
    }
}
