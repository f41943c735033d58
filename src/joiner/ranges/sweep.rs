//! The interval join of ranges, as a sweep: an arriving row scans its key's open ranges on the other side.
//!
//! A row's *reach* is the latest time at which a partner can start: its last instant, moved by the bound on its side.
//! Two rows pair if each starts within the other's reach.
//!
//! ```text
//! A   ├─────────────────────┤ reach
//! B      ├──┤      ├────────────┤   ├──┤
//!        pair      pair             none, and its scan drops the row of A
//! ```
//!
//! Each step of a scan gives a pair or frees a row, so the cost does not depend on how long a range is. Keys that never
//! return are purged in bulk. A heap by reach is kept only where it matters just when a row is over: if such rows are
//! reported, or under a cap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lasts::Lasts;
use super::line::{Line, OpenRange};
use crate::joiner::all_pairs::Wanted;
use crate::joiner::event::{Event, KeyId, RowRef};
use crate::joiner::held::Marks;
use crate::joiner::outcomes::{Outcome, Outcomes};
use crate::joiner::rule::{Rule, cover_keys, earliest_after};
use crate::spec::{Bounds, PerSide, Side, Status};

/// A purge is not worth its while for fewer new rows.
const ROWS_BETWEEN_PURGES: usize = 4096;

#[derive(Debug, Default)]
struct Ranges {
    /// From a row's last instant to its reach.
    bound: i128,
    lasts: Lasts,
    /// By key.
    lines: Vec<Line>,
    line_bytes: usize,
    /// Each range's reach, serial and key. A range that has overflowed stays in it until the next purge.
    by_reach: BinaryHeap<Reverse<(i64, u64, KeyId)>>,
    /// A range with a lower reach is over.
    horizon: i128,
    waiting: usize,
}

impl Ranges {
    /// Takes the ranges that are over out of the heap. The next scan or purge drops them from their lines.
    #[inline]
    fn expire(&mut self, side: Side, horizon: i128, out: &mut Outcomes) {
        self.horizon = self.horizon.max(horizon);
        while let Some(&Reverse((reach, serial, key))) = self.by_reach.peek()
            && i128::from(reach) < self.horizon
        {
            self.by_reach.pop();
            let line = &mut self.lines[key as usize];
            if let Some(range) = line.find(serial) {
                line.waiting -= 1;
                self.waiting -= 1;
                out.expire(side, range.row);
            }
        }
    }

    fn purge(&mut self) {
        let lines = &mut self.lines;
        lines.iter_mut().for_each(|line| line.purge(self.horizon));
        self.waiting = lines.iter().map(|line| line.waiting).sum();
        self.line_bytes = lines.iter().map(Line::heap_bytes).sum();
        if self.by_reach.len() > 2 * self.waiting {
            let waits = |serial, key: KeyId| lines[key as usize].find(serial).is_some();
            self.by_reach
                .retain(|&Reverse((_, serial, key))| waits(serial, key));
        }
        self.by_reach.shrink_to(4 * self.by_reach.len() + 1024);
    }
}

#[derive(Debug)]
pub(crate) struct Sweep {
    cap: Option<usize>,
    wanted: Wanted,
    sides: PerSide<Ranges>,
    arrivals: u64,
    /// The next purge is due after so many arrivals in all.
    purge_at: u64,
}

impl Sweep {
    pub fn new(bounds: Bounds, cap: Option<usize>, wanted: Wanted) -> Self {
        Self {
            cap,
            wanted,
            sides: PerSide::from_fn(|side| Ranges {
                bound: bounds.seen_from(side).upper,
                horizon: i64::MIN.into(),
                ..Ranges::default()
            }),
            arrivals: 0,
            purge_at: 0,
        }
    }

    #[inline]
    fn has_heap(&self, side: Side, out: &Outcomes) -> bool {
        out.reports(side) | self.cap.is_some()
    }

    /// `None` if it is before all times.
    #[inline]
    fn reach_of(&self, event: Event) -> Option<i64> {
        let own = &self.sides[event.side];
        let reach = own.lasts.of(event) + own.bound;
        reach.min(i64::MAX.into()).try_into().ok()
    }

    #[inline(always)]
    fn pair_with_waiting(&mut self, event: Event, reach: i64, out: &mut Outcomes) {
        let Event {
            side, tick, row, ..
        } = event;
        let has_heap = self.has_heap(side.other(), out);
        let others = &mut self.sides[side.other()];
        let line = &mut others.lines[event.key as usize];
        let (pairs, mut found) = (out.spare(line.ranges().len()), 0);
        let pair = |partner, is_open| {
            pairs[found] = Outcome::of(side, row, partner);
            found += usize::from(is_open);
        };
        let dropped = match self.wanted {
            Wanted::EveryPair => line.scan(tick, reach, pair),
            Wanted::AnyPartner => line.scan_unseen(tick, reach, pair),
        };
        out.keep(found, 0);
        others.waiting -= if has_heap { 0 } else { dropped };
    }

    #[inline(always)]
    fn wait(&mut self, event: Event, reach: i64, out: &mut Outcomes) {
        let Event {
            side,
            key,
            tick,
            row,
        } = event;
        self.arrivals += 1;
        let (has_heap, serial) = (self.has_heap(side, out), self.arrivals);
        let own = &mut self.sides[side];
        let line = &mut own.lines[key as usize];
        own.line_bytes += line.push(OpenRange {
            tick,
            reach,
            row,
            serial,
        });
        own.waiting += 1;
        if has_heap {
            own.by_reach.push(Reverse((reach, serial, key)));
        }
        if self.cap.is_some_and(|cap| line.waiting > cap)
            && let Some(earliest) = line.pop_open(own.horizon)
        {
            own.waiting -= 1;
            out.reject(side, earliest.row, Status::Overflow);
        }
    }

    /// No row of a side that is still to come starts before its `earliest`.
    #[inline]
    fn expire(&mut self, earliest: PerSide<i128>, out: &mut Outcomes) {
        self.sides.a.expire(Side::A, earliest.b, out);
        self.sides.b.expire(Side::B, earliest.a, out);
    }

    /// It goes through every key and every row, so the next waits until as many more have come.
    fn purge(&mut self) {
        self.sides.iter_mut().for_each(Ranges::purge);
        let work = self.waiting() + self.sides.a.lines.len();
        self.purge_at = self.arrivals + work.max(ROWS_BETWEEN_PURGES) as u64;
    }
}

impl Rule for Sweep {
    fn prepare(&mut self, keys: usize, _: usize, _: &mut Outcomes) {
        for ranges in self.sides.iter_mut() {
            cover_keys(&mut ranges.lines, keys);
        }
        if self.arrivals >= self.purge_at {
            self.purge();
        }
    }

    fn expect_ranges(&mut self, side: Side, first_row: RowRef, ticks: Vec<i128>) {
        self.sides[side].lasts = Lasts { first_row, ticks };
    }

    #[inline(always)]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.expire(earliest_after(event), out);
        let Some(reach) = self.reach_of(event) else {
            return out.expire(event.side, event.row);
        };
        self.pair_with_waiting(event, reach, out);
        match i128::from(reach) >= self.sides[event.side].horizon {
            true => self.wait(event, reach, out),
            false => out.expire(event.side, event.row),
        }
    }

    fn restore(&mut self, event: Event, _: Marks, out: &mut Outcomes) {
        self.wait(event, self.reach_of(event).unwrap_or(i64::MIN), out);
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.expire(PerSide::both(time), out);
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        self.purge();
        for side in Side::BOTH {
            for (key, line) in (0..).zip(&mut self.sides[side].lines) {
                for range in line.ranges_mut() {
                    visitor(side, key, range.tick, &mut range.row);
                }
            }
        }
    }

    fn waiting(&self) -> usize {
        self.sides.a.waiting + self.sides.b.waiting
    }

    fn heap_bytes(&self) -> usize {
        let bytes = |ranges: &Ranges| {
            ranges.line_bytes
                + ranges.lines.capacity() * size_of::<Line>()
                + ranges.by_reach.capacity() * size_of::<(i64, u64, KeyId)>()
        };
        self.sides.iter().map(bytes).sum()
    }
}
