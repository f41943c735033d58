//! The backward temporal join: each key keeps its current version, and a row of A takes it.
//!
//! `strict` needs no code here: it decides which side goes first at equal times.

use std::hint::select_unpredictable;

use super::versions::{Version, Versions};
use crate::joiner::event::{Event, KeyId, NO_ROW, RowRef, Stamp};
use crate::joiner::outcomes::{Outcome, Outcomes, UNMATCHED};
use crate::joiner::rule::{Rule, one_by_one, warm};
use crate::spec::Side;

#[derive(Debug)]
pub(crate) struct Backward {
    tolerance: u64,
    now: i128,
    versions: Versions,
    arrivals: u64,
}

impl Backward {
    pub fn new(tolerance: Option<i128>) -> Self {
        let limit = tolerance
            .and_then(|ticks| ticks.try_into().ok())
            .unwrap_or(u64::MAX);
        Self {
            tolerance: limit,
            now: i64::MIN.into(),
            versions: Versions::new(tolerance),
            arrivals: 0,
        }
    }

    #[inline]
    fn holds(tolerance: u64, version: Version, tick: i64) -> bool {
        (version.row != NO_ROW) & (tick.wrapping_sub(version.stamp.tick) as u64 <= tolerance)
    }
}

impl Rule for Backward {
    fn prepare(&mut self, keys: usize, _events: usize, _out: &mut Outcomes) {
        self.versions.cover(keys);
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
        if side == Side::B {
            self.arrivals += 1;
            if let Some(old) = self.versions.set(
                key,
                Version {
                    stamp: Stamp::new(tick, self.arrivals),
                    row,
                },
                out,
            ) {
                out.expire(Side::B, old.row);
            }
            return;
        }
        match self
            .versions
            .get(key)
            .filter(|version| Self::holds(self.tolerance, *version, tick))
        {
            Some(version) => out.pair(Side::A, row, version.row),
            None => out.expire(Side::A, row),
        }
    }

    /// Takes no branch on a row's side, which is a coin flip.
    fn push_all(&mut self, events: &[Event], enough: usize, out: &mut Outcomes) -> usize {
        if out.reports(Side::B) {
            return one_by_one(events, enough, out, |event, out| self.push(event, out));
        }
        warm(&self.versions.by_key, events, |version| version.row);
        let (tolerance, reports_a) = (self.tolerance, out.reports(Side::A));
        let (versions, outcomes) = (&mut self.versions.by_key[..], out.spare(events.len()));
        let (mut kept, mut pairs, mut new_keys) = (0, 0, 0);
        for &Event {
            side,
            key,
            tick,
            row,
        } in events
        {
            let (is_a, held) = (side == Side::A, &mut versions[key as usize]);
            let (version, holds) = (*held, Self::holds(tolerance, *held, tick));
            held.stamp.tick = select_unpredictable(is_a, version.stamp.tick, tick);
            held.row = select_unpredictable(is_a, version.row, row);
            new_keys += usize::from(!is_a & (version.row == NO_ROW));
            outcomes[kept] = Outcome::of(
                Side::A,
                row,
                select_unpredictable(holds, version.row, UNMATCHED),
            );
            kept += usize::from(is_a & (holds | reports_a));
            pairs += usize::from(is_a & holds);
        }
        out.keep(kept, kept - pairs);
        self.versions.rows += new_keys;
        self.now = events.last().map_or(self.now, |last| last.tick.into());
        events.len()
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.now = time;
        self.versions.expire(time, out);
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        self.versions.visit(self.now, visitor);
    }

    fn waiting(&self) -> usize {
        self.versions.rows
    }

    fn heap_bytes(&self) -> usize {
        self.versions.heap_bytes()
    }
}
