//! The window join that takes the closest pair first.
//!
//! Taking the closest of all pairs, again and again, gives the same result as taking any pair whose
//! rows are each other's best. Such a pair is final once no row still to come could be better for
//! either. So a row is examined when it comes, when time has passed far enough, and when its
//! neighbour on its own side leaves, which is the only way it can become another row's best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::timeline::{Timeline, table_bytes, visit_all};
use crate::joiner::event::{END_OF_TIME, Event, KeyId, RowRef, Stamp};
use crate::joiner::outcomes::Outcomes;
use crate::joiner::rule::{Rule, cover_keys, tick_range};
use crate::spec::{Bounds, PerSide, Side};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    stamp: Stamp,
    side: Side,
    key: KeyId,
}

#[derive(Debug)]
pub(crate) struct ClosestFirst {
    bounds: Bounds,
    now: i128,
    timelines: Vec<PerSide<Timeline>>,
    alarms: BinaryHeap<Reverse<(i128, Row)>>,
    to_examine: Vec<Row>,
    arrivals: u64,
    rows: usize,
}

impl ClosestFirst {
    pub fn new(bounds: Bounds) -> Self {
        let (timelines, alarms, to_examine) = Default::default();
        Self {
            bounds,
            now: -END_OF_TIME,
            timelines,
            alarms,
            to_examine,
            arrivals: 0,
            rows: 0,
        }
    }

    /// The row's best partner so far, and the time from which no better one can come.
    fn best(&self, Row { stamp, side, key }: Row) -> (Option<Row>, i128) {
        let tick = stamp.tick;
        let Bounds {
            lower: least,
            upper: greatest,
        } = self.bounds.seen_from(side);
        let time = i128::from(tick);
        let candidates = &self.timelines[key as usize][side.other()];
        let best = tick_range(time + least, time + greatest)
            .and_then(|range| candidates.nearest_within(tick, range));
        // A row still to come loses a tie, being later.
        let distance = best.map_or(END_OF_TIME, |best| best.tick.abs_diff(tick).into());
        (
            best.map(|stamp| Row {
                stamp,
                side: side.other(),
                key,
            }),
            time + distance.min(greatest + 1),
        )
    }

    fn examine(&mut self, row: Row, out: &mut Outcomes) {
        let Row { stamp, side, key } = row;
        if !self.timelines[key as usize][side].contains(stamp) {
            return;
        }
        let (partner, mut settled) = self.best(row);
        if let Some(partner) = partner {
            let (partners_best, partner_settled) = self.best(partner);
            if partners_best != Some(row) {
                return;
            }
            settled = settled.max(partner_settled);
        }
        if settled > self.now {
            return self.alarms.push(Reverse((settled, row)));
        }
        match (
            self.remove(row),
            partner.and_then(|partner| self.remove(partner)),
        ) {
            (Some(row), Some(partner)) => out.pair(side, row, partner),
            (Some(row), None) => out.expire(side, row),
            _ => {}
        }
    }

    fn remove(&mut self, Row { stamp, side, key }: Row) -> Option<RowRef> {
        let timeline = &mut self.timelines[key as usize][side];
        let row = timeline.remove(stamp)?;
        let earlier = stamp
            .tick
            .checked_sub(1)
            .and_then(|tick| timeline.latest_until(tick));
        let neighbours = [timeline.first_from(Stamp::start_of(stamp.tick)), earlier];
        self.to_examine
            .extend(
                neighbours
                    .into_iter()
                    .flatten()
                    .map(|stamp| Row { stamp, side, key }),
            );
        self.rows -= 1;
        Some(row)
    }

    fn examine_from(&mut self, row: Row, out: &mut Outcomes) {
        self.examine(row, out);
        while let Some(next) = self.to_examine.pop() {
            self.examine(next, out);
        }
    }
}

impl Rule for ClosestFirst {
    fn prepare(&mut self, keys: usize, _events: usize, _out: &mut Outcomes) {
        cover_keys(&mut self.timelines, keys);
        if self.alarms.len() > 8 * self.rows + 1024 {
            let mut alarms = std::mem::take(&mut self.alarms).into_sorted_vec();
            alarms.dedup();
            alarms.retain(|Reverse((_, Row { stamp, side, key }))| {
                self.timelines[*key as usize][*side].contains(*stamp)
            });
            self.alarms = alarms.into();
        }
    }

    fn push(
        &mut self,
        Event {
            side,
            key,
            tick,
            row,
        }: Event,
        out: &mut Outcomes,
    ) {
        self.advance(tick.into(), out);
        self.arrivals += 1;
        self.rows += 1;
        self.timelines[key as usize][side].insert(Stamp::new(tick, self.arrivals), row);
        self.examine_from(
            Row {
                stamp: Stamp::new(tick, self.arrivals),
                side,
                key,
            },
            out,
        );
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.now = time;
        while let Some(Reverse((_, row))) = self
            .alarms
            .peek()
            .copied()
            .filter(|Reverse((due, _))| *due <= time)
        {
            self.alarms.pop();
            self.examine_from(row, out);
        }
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        visit_all(&mut self.timelines, visitor);
    }

    fn waiting(&self) -> usize {
        self.rows
    }

    fn heap_bytes(&self) -> usize {
        table_bytes(&self.timelines, self.rows) + self.alarms.capacity() * size_of::<(i128, Row)>()
    }
}
