//! Waiting rows in the order they came, each linked to another row of its key.
//!
//! The links make a list for each key with no allocation, and expiry only moves the head. That works because rows come
//! in time order, so the oldest row is always at the head.

use std::ops::{Index, IndexMut, Range};

use super::event::{Event, KeyId, NO_ROW, RowRef};
use crate::spec::Side;

/// Counts up for ever, so a link to a row that has left is simply below the ring's head.
pub(super) type Place = u64;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Slot {
    pub tick: i64,
    /// `NO_ROW` once the row has left ahead of its turn.
    pub row: RowRef,
    /// Another row of its key.
    pub link: Place,
    pub key: KeyId,
    pub side: Side,
    /// It is known to have a partner. Not every rule keeps that up to date.
    pub seen: bool,
}

impl Slot {
    #[inline(always)]
    pub fn new(
        Event {
            side,
            key,
            tick,
            row,
        }: Event,
        link: Place,
    ) -> Self {
        Self {
            tick,
            row,
            link,
            key,
            side,
            seen: false,
        }
    }

    pub fn event(self) -> Event {
        let Self {
            side,
            key,
            tick,
            row,
            ..
        } = self;
        Event {
            side,
            key,
            tick,
            row,
        }
    }
}

const EMPTY: Slot = Slot {
    tick: 0,
    row: NO_ROW,
    link: 0,
    key: 0,
    side: Side::A,
    seen: false,
};

#[derive(Debug)]
pub(crate) struct Ring {
    /// Their number is a power of two.
    pub slots: Vec<Slot>,
    pub head: Place,
    pub tail: Place,
    /// The slots between head and tail that still hold a row.
    pub rows: usize,
}

impl Default for Ring {
    fn default() -> Self {
        Self {
            slots: vec![EMPTY; 4],
            head: 1,
            tail: 1,
            rows: 0,
        }
    }
}

impl Ring {
    /// Makes room for `more` rows. If that takes a new ring, the old rows are returned, in order and
    /// without the gaps between them, and the caller puts them back.
    #[inline]
    pub fn make_room(&mut self, more: usize) -> Option<Vec<Slot>> {
        let is_full = (self.tail - self.head) as usize + more > self.slots.len();
        // A small ring is never too large.
        (is_full || self.slots.len() > 4096).then(|| self.rebuild(more, is_full))?
    }

    fn rebuild(&mut self, more: usize, is_full: bool) -> Option<Vec<Slot>> {
        // Room to spare makes rebuilds rare, but a large ring cannot afford much.
        let spare = (7 * self.rows).min(1 << 16).max(self.rows / 2);
        let wanted = (self.rows + spare + 2 * more).next_power_of_two().max(4);
        if !is_full && self.slots.len() <= 16 * wanted {
            return None;
        }
        // Whether a slot still holds its row is a coin flip, so each is copied, and only then kept.
        let (mut rows, mut kept) = (vec![EMPTY; self.rows + 1], 0);
        for stretch in self.stretches(self.places()) {
            for slot in stretch {
                rows[kept] = *slot;
                kept += usize::from(slot.row != NO_ROW);
            }
        }
        rows.truncate(kept);
        if wanted != self.slots.len() {
            self.slots = vec![EMPTY; wanted];
        }
        (self.head, self.rows) = (self.tail, 0);
        Some(rows)
    }

    #[inline]
    pub fn append(&mut self, slot: Slot) -> Place {
        debug_assert!(
            self.tail - self.head < self.slots.len() as Place,
            "no room was made"
        );
        let place = self.tail;
        self[place] = slot;
        self.tail += 1;
        self.rows += 1;
        place
    }

    /// Removes the rows earlier than `time`.
    #[inline]
    pub fn expire(&mut self, time: i128, mut expired: impl FnMut(&Slot)) {
        let (mut head, mut gone) = (self.head, 0);
        while head < self.tail {
            let slot = &self[head];
            let held = slot.row != NO_ROW;
            if held & (i128::from(slot.tick) >= time) {
                break;
            }
            if held {
                expired(slot);
            }
            gone += usize::from(held);
            head += 1;
        }
        self.head = head;
        self.rows -= gone;
    }

    /// The same by a search, for rows that are not reported.
    pub fn expire_quietly(&mut self, time: i128) {
        let end = self.first_at(time, self.head);
        self.rows -= self.rows_before(end);
        self.head = end;
    }

    /// The first place from `from` on that is not earlier than `time`. It is quick if that is near.
    #[inline]
    pub fn first_at(&self, time: i128, from: Place) -> Place {
        let (mut low, mut high) = (from, from);
        while high < self.tail && i128::from(self[high].tick) < time {
            (low, high) = (high + 1, self.tail.min(2 * high + 1 - from));
        }
        while low < high {
            let middle = low + (high - low) / 2;
            if i128::from(self[middle].tick) < time {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    }

    /// These slots, in the one or two stretches in which they lie.
    #[inline]
    pub fn stretches(&mut self, places: Range<Place>) -> [&mut [Slot]; 2] {
        let count = (places.end - places.start) as usize;
        let start = places.start as usize & (self.slots.len() - 1);
        let (wrapped, from_start) = self.slots.split_at_mut(start);
        let unwrapped = count.min(from_start.len());
        [
            &mut from_start[..unwrapped],
            &mut wrapped[..count - unwrapped],
        ]
    }

    fn rows_before(&mut self, end: Place) -> usize {
        let count = (end - self.head) as usize;
        let has_no_gaps = self.rows as Place == self.tail - self.head;
        if has_no_gaps {
            return count;
        }

        let rows_in = |slots: &mut [Slot]| slots.iter().filter(|slot| slot.row != NO_ROW).count();
        self.stretches(self.head..end).map(rows_in).iter().sum()
    }

    pub fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        for place in self.places() {
            let slot = &mut self[place];
            if slot.row != NO_ROW {
                visitor(slot.side, slot.key, slot.tick, &mut slot.row);
            }
        }
    }

    #[inline(always)]
    pub fn borrowed(&mut self) -> Slots<'_> {
        Slots::new(&mut self.slots, self.head)
    }

    pub fn places(&self) -> Range<Place> {
        self.head..self.tail
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }
}

impl Index<Place> for Ring {
    type Output = Slot;

    #[inline]
    fn index(&self, place: Place) -> &Slot {
        &self.slots[place as usize & (self.slots.len() - 1)]
    }
}

impl IndexMut<Place> for Ring {
    #[inline]
    fn index_mut(&mut self, place: Place) -> &mut Slot {
        let mask = self.slots.len() - 1;
        &mut self.slots[place as usize & mask]
    }
}

/// A ring's slots, in a form that a loop can keep in registers. A place before `head` gives some slot.
pub(crate) struct Slots<'a> {
    pub all: &'a mut [Slot],
    mask: usize,
    pub head: Place,
}

impl<'a> Slots<'a> {
    #[inline(always)]
    pub fn new(all: &'a mut [Slot], head: Place) -> Self {
        let mask = all.len() - 1;
        Self {
            all: &mut all[..=mask],
            mask,
            head,
        }
    }
}

impl Index<Place> for Slots<'_> {
    type Output = Slot;

    #[inline(always)]
    fn index(&self, place: Place) -> &Slot {
        &self.all[place as usize & self.mask]
    }
}

impl IndexMut<Place> for Slots<'_> {
    #[inline(always)]
    fn index_mut(&mut self, place: Place) -> &mut Slot {
        &mut self.all[place as usize & self.mask]
    }
}
