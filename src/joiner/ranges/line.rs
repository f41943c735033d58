//! One key's ranges on one side, in a flat list in the order of their starts.
//!
//! A range that is over stays in the list until a scan passes it. Most lines are short, and how short is a coin flip. So
//! the slots come in groups, and the usual scan goes through a whole group without a branch.

use crate::joiner::event::{Event, RowRef};
use crate::joiner::outcomes::Outcome;

pub(super) const GROUP: usize = 4;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct OpenRange {
    pub tick: i64,
    /// The latest time at which a partner can start.
    pub reach: i64,
    pub row: RowRef,
    /// Counts all rows in the order in which they came, from 1.
    pub serial: u64,
}

impl OpenRange {
    #[inline]
    pub fn new(Event { tick, row, .. }: Event, reach: i64, serial: u64) -> Self {
        Self {
            tick,
            reach,
            row,
            serial,
        }
    }
}

/// How many pairs a scan has written, and how many ranges it has dropped.
pub(super) struct Scanned {
    pub pairs: usize,
    pub dropped: usize,
}

#[derive(Debug, Default)]
pub(super) struct Line {
    /// Whole groups. The ranges stand from `head` up to `end`.
    slots: Box<[OpenRange]>,
    head: usize,
    end: usize,
    /// How many of the ranges are not over. It is kept up only where the sweep has a heap.
    pub waiting: usize,
    /// For a join that only asks whether a partner exists: every range up to this serial has one, or is over.
    seen: u64,
}

impl Line {
    #[inline]
    pub fn len(&self) -> usize {
        self.end - self.head
    }

    pub fn ranges(&self) -> &[OpenRange] {
        &self.slots[self.head..self.end]
    }

    pub fn ranges_mut(&mut self) -> &mut [OpenRange] {
        &mut self.slots[self.head..self.end]
    }

    #[inline]
    pub fn find(&self, serial: u64) -> Option<&OpenRange> {
        let ranges = self.ranges();
        let place = ranges.binary_search_by_key(&serial, |range| range.serial);
        place.ok().map(|place| &ranges[place])
    }

    /// `bytes` counts the slots of all lines.
    #[inline(always)]
    pub fn push(&mut self, range: OpenRange, bytes: &mut usize) {
        if self.end == self.slots.len() {
            self.move_to_room_for(2 * self.len().max(1), bytes);
        }
        self.slots[self.end] = range;
        self.end += 1;
    }

    #[cold]
    fn move_to_room_for(&mut self, ranges: usize, bytes: &mut usize) {
        let mut slots = vec![OpenRange::default(); ranges.next_multiple_of(GROUP)];
        slots[..self.len()].copy_from_slice(self.ranges());
        *bytes = *bytes + size_of_val(&*slots) - size_of_val(&*self.slots);
        (self.head, self.end, self.slots) = (0, self.len(), slots.into());
    }

    /// Pairs an arriving row with the ranges that start by its `reach` and are still open, and drops those that are
    /// over. `pairs` needs room for [`GROUP`] more than the line has ranges.
    #[inline(always)]
    pub fn scan(&mut self, event: Event, reach: i64, pairs: &mut [Outcome]) -> Scanned {
        if reach < event.tick || self.head > 0 || self.slots.is_empty() {
            return self.scan_start(event, reach, pairs);
        }
        let (mut start, mut kept, end) = (0, 0, self.end);
        loop {
            let group: [OpenRange; GROUP] =
                std::array::from_fn(|place| self.slots[start..][..GROUP][place]);
            let (slots, pairs) = (
                &mut self.slots[kept..][..GROUP],
                &mut pairs[kept..][..GROUP],
            );
            let mut open = 0;
            for (place, range) in (start..).zip(group) {
                slots[open] = range;
                pairs[open].set(event.side, event.row, range.row);
                open += usize::from((place < end) & (range.reach >= event.tick));
            }
            (start, kept) = (start + GROUP, kept + open);
            if start >= end {
                break;
            }
        }
        self.end = kept;
        Scanned {
            pairs: kept,
            dropped: end - kept,
        }
    }

    /// The survivors move towards the back, so that the ranges which start too late need not move, however many they are.
    #[inline(never)]
    fn scan_start(&mut self, event: Event, reach: i64, pairs: &mut [Outcome]) -> Scanned {
        let count = self.count_until(reach);
        let ranges = &mut self.ranges_mut()[..count];
        let mut dropped = count;
        for place in (0..count).rev() {
            let range = ranges[place];
            ranges[dropped - 1] = range;
            dropped -= usize::from(range.reach >= event.tick);
        }
        for (pair, range) in pairs.iter_mut().zip(&ranges[dropped..]) {
            pair.set(event.side, event.row, range.row);
        }
        self.head += dropped;
        Scanned {
            pairs: count - dropped,
            dropped,
        }
    }

    /// Like `scan`, but from the last range back, and it stops at the first open one that an earlier call has paired.
    pub fn scan_unseen(&mut self, event: Event, reach: i64, pairs: &mut [Outcome]) -> Scanned {
        let end = self.head + self.count_until(reach);
        let (seen, mut start, mut free) = (self.seen, end, end);
        while start > self.head {
            start -= 1;
            let range = self.slots[start];
            if range.reach >= event.tick {
                pairs[end - free].set(event.side, event.row, range.row);
                free -= 1;
                self.slots[free] = range;
                self.seen = self.seen.max(range.serial);
                if range.serial <= seen {
                    break;
                }
            }
        }

        // The gap is closed from whichever side has less to move.
        let dropped = free - start;
        if dropped > 0 && start - self.head < self.end - free {
            self.slots
                .copy_within(self.head..start, self.head + dropped);
            self.head += dropped;
        } else if dropped > 0 {
            self.slots.copy_within(free..self.end, start);
            self.end -= dropped;
        }
        Scanned {
            pairs: end - free,
            dropped,
        }
    }

    #[inline]
    fn count_until(&self, latest: i64) -> usize {
        match self.ranges() {
            [.., last] if last.tick <= latest => self.len(),
            ranges => ranges.partition_point(|range| range.tick <= latest),
        }
    }

    /// Removes the earliest range that reaches `horizon`, and all before it.
    pub fn pop_open(&mut self, horizon: i128) -> Option<OpenRange> {
        let is_open = |range: &OpenRange| i128::from(range.reach) >= horizon;
        self.head += self.ranges().iter().position(is_open)? + 1;
        self.waiting -= 1;
        Some(self.slots[self.head - 1])
    }

    /// Drops the ranges that do not reach `horizon`, and gives back the room that a burst has left.
    pub fn purge(&mut self, horizon: i128, bytes: &mut usize) {
        let mut kept = 0;
        for place in self.head..self.end {
            self.slots[kept] = self.slots[place];
            kept += usize::from(i128::from(self.slots[kept].reach) >= horizon);
        }
        (self.head, self.end, self.waiting) = (0, kept, kept);
        if self.slots.len() > 4 * kept.max(GROUP) {
            self.move_to_room_for(2 * kept, bytes);
        }
    }
}
