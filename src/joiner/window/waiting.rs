//! The window join in general: an arriving row takes a waiting one, with any bounds and in any order.
//!
//! Each key has a sorted timeline for each side, and each side a queue of its rows by time, for expiry. It is several
//! times slower than `one_sided`, and so serves only where that cannot: under a cap, and for rows out of order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::timeline::{Timeline, table_bytes, visit_all};
use crate::joiner::event::{END_OF_TIME, Event, KeyId, RowRef, Stamp, cover_keys};
use crate::joiner::outcomes::Outcomes;
use crate::joiner::rule::{Rule, earliest_after, tick_range};
use crate::spec::{Bounds, PerSide, Policy, Side, Status};

/// How the rows come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RowOrder {
    ByTime,
    /// The window then decides what is late.
    Any,
}

/// One side's rows by time. A row that has matched stays listed until its turn or the next purge.
#[derive(Debug, Default)]
struct Expiry {
    in_order: VecDeque<(Stamp, KeyId)>,
    out_of_order: BinaryHeap<Reverse<(Stamp, KeyId)>>,
}

impl Expiry {
    fn push(&mut self, entry: (Stamp, KeyId)) {
        match self.in_order.back() {
            Some(last) if *last > entry => self.out_of_order.push(Reverse(entry)),
            _ => self.in_order.push_back(entry),
        }
    }

    fn pop_before(&mut self, time: i128) -> Option<(Stamp, KeyId)> {
        let due = |(stamp, _): &(Stamp, KeyId)| i128::from(stamp.tick) < time;
        let queued = self.in_order.front().copied().filter(due);
        match self.out_of_order.peek().map(|entry| entry.0).filter(due) {
            Some(heaped) if queued.is_none_or(|queued| heaped < queued) => {
                self.out_of_order.pop().map(|e| e.0)
            }
            _ => queued.and_then(|_| self.in_order.pop_front()),
        }
    }

    fn len(&self) -> usize {
        self.in_order.len() + self.out_of_order.len()
    }
}

#[derive(Debug)]
pub(crate) struct Waiting {
    /// For a row of each side, the bounds of `partner's time - own time`.
    partners: PerSide<Bounds>,
    policy: Policy,
    cap: usize,
    /// How far behind the clock a row may come. `None` when rows come in time order.
    disorder: Option<i128>,
    now: i128,
    /// On each side, rows earlier than this can no longer match.
    oldest: PerSide<i128>,
    timelines: Vec<PerSide<Timeline>>,
    expiry: PerSide<Expiry>,
    arrivals: u64,
    rows: usize,
}

impl Waiting {
    pub fn new(bounds: Bounds, policy: Policy, cap: Option<usize>, order: RowOrder) -> Self {
        Self {
            partners: PerSide::from_fn(|side| bounds.seen_from(side)),
            policy,
            cap: cap.unwrap_or(usize::MAX),
            disorder: (order == RowOrder::Any).then(|| bounds.widest()),
            now: -END_OF_TIME,
            oldest: PerSide::both(-END_OF_TIME),
            timelines: Vec::new(),
            expiry: Default::default(),
            arrivals: 0,
            rows: 0,
        }
    }

    /// How many rows have had to wait.
    pub fn arrivals(&self) -> usize {
        self.arrivals as usize
    }

    /// No row that is still to come is before `earliest`, by side.
    #[inline]
    fn move_on(&mut self, earliest: PerSide<i128>) {
        for side in Side::BOTH {
            self.oldest[side] = earliest[side.other()] - self.partners[side].upper;
            if self.disorder.is_some() {
                self.oldest[side] = self.oldest[side].max(earliest[side]);
            }
        }
    }

    #[inline]
    fn move_clock(&mut self, time: i128) {
        if time > self.now {
            self.now = time;
            self.move_on(PerSide::both(time - self.disorder.unwrap_or(0)));
        }
    }

    /// Drops the rows that can no longer match. Each is the first of its timeline when its turn comes.
    fn expire(&mut self, out: &mut Outcomes) {
        for side in Side::BOTH {
            while let Some((stamp, key)) = self.expiry[side].pop_before(self.oldest[side]) {
                if let Some(row) = self.timelines[key as usize][side]
                    .pop_first_if(|first| first.arrival == stamp.arrival)
                {
                    self.rows -= 1;
                    out.expire(side, row);
                }
            }
        }
    }

    #[inline]
    fn take_partner(
        &mut self,
        Event {
            side, key, tick, ..
        }: Event,
    ) -> Option<RowRef> {
        let candidates = &mut self.timelines[key as usize][side.other()];
        let Bounds { lower, upper } = self.partners[side];
        let from = (i128::from(tick) + lower).max(self.oldest[side.other()]);
        let range = tick_range(from, i128::from(tick) + upper)?;
        let partner = match self.policy {
            Policy::OldestWaiting => candidates.take_earliest(range)?,
            _ => candidates.take_nearest(tick, range)?,
        };
        self.rows -= 1;
        Some(partner)
    }

    #[inline]
    fn wait(
        &mut self,
        Event {
            side,
            key,
            tick,
            row,
        }: Event,
        out: &mut Outcomes,
    ) {
        let oldest = self.oldest[side];
        if i128::from(tick) < oldest {
            return out.expire(side, row);
        }
        self.arrivals += 1;
        self.rows += 1;
        let own = &mut self.timelines[key as usize][side];
        own.insert(Stamp::new(tick, self.arrivals), row);
        self.expiry[side].push((Stamp::new(tick, self.arrivals), key));
        if own.len() > self.cap {
            self.rows -= 1;
            // A row that can no longer match may still be there, and does not count.
            if own
                .pop_first_if(|first| i128::from(first.tick) < oldest)
                .is_none()
                && let Some(earliest) = own.pop_first_if(|_| true)
            {
                out.reject(side, earliest, Status::Overflow);
            }
        }
    }
}

impl Rule for Waiting {
    fn prepare(&mut self, keys: usize, _events: usize, out: &mut Outcomes) {
        self.expire(out);
        cover_keys(&mut self.timelines, keys);
        for (side, expiry) in Side::BOTH.into_iter().zip(self.expiry.iter_mut()) {
            if expiry.len() > 4 * self.rows + 1024 {
                let waits = |(stamp, key): &(Stamp, KeyId)| {
                    self.timelines[*key as usize][side].contains(*stamp)
                };
                expiry.in_order.retain(waits);
                expiry.out_of_order.retain(|entry| waits(&entry.0));
            }
        }
    }

    #[inline]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        match self.disorder {
            Some(_) => self.move_clock(event.tick.into()),
            None => self.move_on(earliest_after(event)),
        }
        // Rows that nobody hears of leave in bulk, between two blocks.
        if out.reports_any() {
            self.expire(out);
        }
        if self
            .disorder
            .is_some_and(|disorder| i128::from(event.tick) < self.now - disorder)
        {
            return out.reject(event.side, event.row, Status::Late);
        }
        match self.take_partner(event) {
            Some(partner) => out.pair(event.side, event.row, partner),
            None => self.wait(event, out),
        }
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.move_clock(time);
        self.expire(out);
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        visit_all(&mut self.timelines, visitor);
    }

    fn waiting(&self) -> usize {
        self.rows
    }

    fn heap_bytes(&self) -> usize {
        let listed = self.expiry.a.len() + self.expiry.b.len();
        table_bytes(&self.timelines, self.rows) + 2 * listed * size_of::<(Stamp, KeyId)>()
    }
}
