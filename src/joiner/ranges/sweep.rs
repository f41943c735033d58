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

use super::deadlines::Deadlines;
use super::lasts::Lasts;
use super::line::{GROUP, Line, OpenRange};
use crate::joiner::all_pairs::Wanted;
use crate::joiner::event::{Event, KeyId, RowRef, cover_keys};
use crate::joiner::held::Marks;
use crate::joiner::outcomes::Outcomes;
use crate::joiner::rule::{Rule, earliest_after, one_by_one};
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
    /// Each range's key. A range that has overflowed stays in it until the next purge.
    by_reach: Deadlines<KeyId>,
    /// A range with a lower reach is over.
    horizon: i128,
    waiting: usize,
}

impl Ranges {
    /// Takes the ranges that are over out of the heap. The next scan or purge drops them from their lines.
    #[inline]
    fn expire(&mut self, side: Side, horizon: i128, out: &mut Outcomes) {
        self.horizon = self.horizon.max(horizon);
        while let Some((_, serial, key)) = self.by_reach.pop_before(self.horizon) {
            let line = &mut self.lines[key as usize];
            if let Some(range) = line.find(serial) {
                out.expire(side, range.row);
                line.waiting -= 1;
                self.waiting -= 1;
            }
        }
    }

    fn purge(&mut self) {
        let lines = &mut self.lines;
        for line in lines.iter_mut() {
            line.purge(self.horizon, &mut self.line_bytes);
        }
        self.waiting = lines.iter().map(|line| line.waiting).sum();
        if self.by_reach.len() > 2 * self.waiting {
            self.by_reach
                .retain(|serial, key| lines[key as usize].find(serial).is_some());
        }
        self.by_reach.shrink();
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
        let has_heap = self.has_heap(event.side.other(), out);
        let others = &mut self.sides[event.side.other()];
        let line = &mut others.lines[event.key as usize];
        let pairs = out.spare(line.len() + GROUP);
        let scanned = match self.wanted {
            Wanted::EveryPair => line.scan(event, reach, pairs),
            Wanted::AnyPartner => line.scan_unseen(event, reach, pairs),
        };
        out.keep(scanned.pairs, 0);
        others.waiting -= if has_heap { 0 } else { scanned.dropped };
    }

    #[inline(always)]
    fn wait(&mut self, event: Event, reach: i64, out: &mut Outcomes) {
        let Event { side, key, .. } = event;
        self.arrivals += 1;
        let (has_heap, serial) = (self.has_heap(side, out), self.arrivals);
        let own = &mut self.sides[side];
        let line = &mut own.lines[key as usize];
        line.push(OpenRange::new(event, reach, serial), &mut own.line_bytes);
        own.waiting += 1;
        if has_heap {
            line.waiting += 1;
            own.by_reach.push(reach, serial, key);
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

    /// The plain case, in which nothing happens when a range is over.
    fn push_all(&mut self, events: &[Event], enough: usize, out: &mut Outcomes) -> usize {
        if out.reports_any() || self.cap.is_some() || self.wanted == Wanted::AnyPartner {
            return one_by_one(events, enough, out, |event, out| self.push(event, out));
        }
        // The last row's scan may pass every waiting row.
        let wanted = enough.saturating_sub(out.len()).max(1);
        let pairs = out.spare(wanted + self.waiting() + events.len() + GROUP);
        let (mut found, mut taken) = (0, 0);
        while taken < events.len() && found < wanted {
            let event @ Event { side, key, .. } = events[taken];
            taken += 1;
            let Some(reach) = self.reach_of(event) else {
                continue;
            };
            let others = &mut self.sides[side.other()];
            let scanned = others.lines[key as usize].scan(event, reach, &mut pairs[found..]);
            others.waiting -= scanned.dropped;
            found += scanned.pairs;

            let (own, serial) = (&mut self.sides[side], self.arrivals + taken as u64);
            own.lines[key as usize].push(OpenRange::new(event, reach, serial), &mut own.line_bytes);
            own.waiting += 1;
        }
        self.arrivals += taken as u64;
        out.keep(found, 0);
        self.expire(earliest_after(events[taken - 1]), out);
        taken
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
                + ranges.by_reach.heap_bytes()
        };
        self.sides.iter().map(bytes).sum()
    }
}
