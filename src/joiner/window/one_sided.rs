//! The window joins that never look ahead, in time order and for bounds that hold zero.
//!
//! An arriving row can pair with any live row of the other side, so only one side of a key is ever waiting. All rows
//! wait in one ring, where those of a key are linked into a [`Line`]. The policy only decides from which end of its line
//! a partner is taken, so a push is O(1).

use super::expiry::Expiry;
use super::haste::Haste;
use super::lines::Line;
use crate::joiner::event::{Event, KeyId, NO_ROW, RowRef, cover_keys};
use crate::joiner::outcomes::{Outcome, Outcomes};
use crate::joiner::ring::{Place, Ring, Slot};
use crate::joiner::rule::{Rule, warm};
use crate::spec::{PerSide, Side};

#[derive(Debug)]
pub(crate) struct OneSided<L> {
    widths: PerSide<u64>,
    expiry: Expiry,
    ring: Ring,
    lines: Vec<L>,
    /// Until it has found something.
    haste: Option<Haste>,
    was_hasty: bool,
}

impl<L: Line> OneSided<L> {
    /// A row's partner is at most the width of its side later.
    pub fn new(widths: PerSide<u64>) -> Self {
        Self {
            widths,
            expiry: Expiry::new(widths),
            ring: Ring::default(),
            lines: Vec::new(),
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
            .map(Slot::event)
    }

    /// Pushes one row, after [`advance`](Rule::advance) to its time, and returns its partner. It is the short way for a
    /// caller whose rows come singly.
    #[inline]
    pub fn push_next(&mut self, event: Event) -> Option<RowRef> {
        let place = self.ring.tail;
        let line = &mut self.lines[event.key as usize];
        let is_paired = line.take_or_join(&mut self.ring.borrowed(), &event, place, self.widths);
        if !is_paired {
            (self.ring.tail, self.ring.rows) = (place + 1, self.ring.rows + 1);
            return None;
        }
        self.ring.rows -= 1;
        let partner = self.ring[place].link;
        Some(std::mem::replace(&mut self.ring[partner].row, NO_ROW))
    }

    /// Whether a row matches is a coin flip, so both cases make the same writes: every row takes the
    /// next slot. Those of the pairs are emptied in a second pass, since the processor holds later
    /// reads back until it knows the addresses of such writes.
    fn match_or_wait(&mut self, events: &[Event], out: &mut Outcomes) {
        for events in events.chunks(u64::BITS as usize) {
            let mut matches = self.take_slots(events);
            let (found, last) = (matches.count_ones() as usize, self.ring.tail - 1);
            if out.reports_any() {
                let mut rest = matches.reverse_bits() >> (u64::BITS as usize - events.len());
                self.expiry.pair_ticks.extend((0..found).map(|_| {
                    let tick = events[rest.trailing_zeros() as usize].tick;
                    rest &= rest - 1;
                    tick
                }));
            }
            let mut slots = self.ring.borrowed();
            for pair in out.spare(found)[..found].iter_mut().rev() {
                let own = &mut slots[last - Place::from(matches.trailing_zeros())];
                let (side, row, partner) =
                    (own.side, std::mem::replace(&mut own.row, NO_ROW), own.link);
                *pair = Outcome::of(
                    side,
                    row,
                    std::mem::replace(&mut slots[partner].row, NO_ROW),
                );
                matches &= matches - 1;
            }
            out.keep(found, 0);
            self.ring.rows = self.ring.rows + events.len() - 2 * found;
        }
    }

    /// Returns a bit for each row that has found a partner, with that of the last row lowest.
    #[inline(never)]
    fn take_slots(&mut self, events: &[Event]) -> u64 {
        let (first, widths, lines) = (self.ring.tail, self.widths, &mut self.lines[..]);
        self.ring.tail += events.len() as Place;
        let mut slots = self.ring.borrowed();
        (first..).zip(events).fold(0, |matches, (place, event)| {
            let is_paired =
                lines[event.key as usize].take_or_join(&mut slots, event, place, widths);
            2 * matches + u64::from(is_paired)
        })
    }
}

impl<L: Line> Rule for OneSided<L> {
    fn prepare(&mut self, keys: usize, events: usize, out: &mut Outcomes) {
        cover_keys(&mut self.lines, keys);
        self.haste
            .iter_mut()
            .for_each(|haste| haste.prepare(keys, events));
        if let Some(slots) = self.ring.make_room(events) {
            self.match_or_wait(&slots.into_iter().map(Slot::event).collect::<Vec<_>>(), out);
        }
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.push_all(&[event], 0, out);
    }

    fn push_all(&mut self, events: &[Event], _enough: usize, out: &mut Outcomes) -> usize {
        let keys = events.iter().map(|event| event.key);
        warm(&self.lines, keys, |line| {
            self.ring[line.next_partner()].link
        });
        let first = self.ring.tail;
        self.match_or_wait(events, out);
        if let Some(haste) = &mut self.haste {
            for (place, event) in (first..).zip(events) {
                let Slot { seen, link, .. } = self.ring[place];
                haste.see(*event, seen, self.ring[link].tick);
            }
        }
        if let Some(last) = events.last() {
            self.advance(last.tick.into(), out);
        }
        events.len()
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        let head = self.ring.head;
        self.expiry.run(&mut self.ring, time, out);
        L::let_go(&mut self.lines, head, &mut self.ring);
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
            + size_of_val(self.lines.as_slice())
            + self.haste.as_ref().map_or(0, Haste::heap_bytes)
    }
}
