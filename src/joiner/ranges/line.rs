//! One key's ranges on one side, in a flat list in the order of their starts.
//!
//! A range that is over stays in the list until a scan passes it. The scan moves the survivors towards the back, so the
//! room that it frees is at the front, and ranges behind the scanned stretch are never moved.

use crate::joiner::event::RowRef;

#[derive(Debug, Clone, Copy)]
pub(super) struct OpenRange {
    pub tick: i64,
    /// The latest time at which a partner can start.
    pub reach: i64,
    pub row: RowRef,
    /// Counts all rows in the order in which they came, from 1.
    pub serial: u64,
}

#[derive(Debug, Default)]
pub(super) struct Line {
    slots: Vec<OpenRange>,
    /// The slots before this one are free.
    head: usize,
    /// How many of the ranges are not known to be over.
    pub waiting: usize,
    /// For a join that only asks whether a partner exists: every range up to this serial has one, or is over.
    seen: u64,
}

impl Line {
    #[inline]
    pub fn ranges(&self) -> &[OpenRange] {
        &self.slots[self.head..]
    }

    pub fn ranges_mut(&mut self) -> &mut [OpenRange] {
        &mut self.slots[self.head..]
    }

    pub fn find(&self, serial: u64) -> Option<OpenRange> {
        let ranges = self.ranges();
        let place = ranges.binary_search_by_key(&serial, |range| range.serial);
        place.ok().map(|place| ranges[place])
    }

    /// Returns the bytes by which the line has grown.
    #[inline]
    pub fn push(&mut self, range: OpenRange) -> usize {
        let is_full = self.slots.len() == self.slots.capacity();
        let grown = if is_full { self.make_room() } else { 0 };
        self.slots.push(range);
        self.waiting += 1;
        grown
    }

    #[cold]
    fn make_room(&mut self) -> usize {
        let before = self.heap_bytes();
        self.slots.drain(..std::mem::take(&mut self.head));
        // Most keys of a join with many never have a second range, and a busy one should seldom come here.
        self.slots.reserve_exact(self.slots.len().max(1));
        self.heap_bytes() - before
    }

    /// Shows the ranges that start by `latest`, the last first, with whether each is still open at `now`. Drops those
    /// that are not, and returns how many they were.
    #[inline(always)]
    pub fn scan(&mut self, now: i64, latest: i64, mut show: impl FnMut(RowRef, bool)) -> usize {
        let count = self.count_until(now, latest);
        let ranges = &mut self.slots[self.head..self.head + count];
        let mut free = count;
        for place in (0..count).rev() {
            // Whether a range is over is a coin flip, so each is copied and only some are kept.
            let range = ranges[place];
            let is_open = range.reach >= now;
            show(range.row, is_open);
            ranges[free - 1] = range;
            free -= usize::from(is_open);
        }
        self.head += free;
        free
    }

    /// The same, but it stops after the first open range that an earlier call has shown.
    pub fn scan_unseen(
        &mut self,
        now: i64,
        latest: i64,
        mut show: impl FnMut(RowRef, bool),
    ) -> usize {
        let end = self.head + self.count_until(now, latest);
        let (seen, mut start, mut free) = (self.seen, end, end);
        while start > self.head {
            start -= 1;
            let range = self.slots[start];
            if range.reach >= now {
                show(range.row, true);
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
        if dropped > 0 && start - self.head < self.slots.len() - free {
            self.slots
                .copy_within(self.head..start, self.head + dropped);
            self.head += dropped;
        } else if dropped > 0 {
            self.slots.drain(start..free);
        }
        dropped
    }

    /// No range starts after `now`.
    #[inline(always)]
    fn count_until(&self, now: i64, latest: i64) -> usize {
        match latest >= now {
            true => self.ranges().len(),
            false => self.ranges().partition_point(|range| range.tick <= latest),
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
    pub fn purge(&mut self, horizon: i128) {
        self.slots.drain(..std::mem::take(&mut self.head));
        self.slots
            .retain(|range| i128::from(range.reach) >= horizon);
        self.waiting = self.slots.len();
        if self.slots.capacity() > 4 * self.waiting {
            self.slots.shrink_to(2 * self.waiting);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.slots.capacity() * size_of::<OpenRange>()
    }
}
