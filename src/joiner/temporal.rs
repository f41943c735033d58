//! The backward temporal join: each key keeps its current version, and a row of A takes it.
//!
//! `strict` needs no code here: it decides which side goes first at equal times.

use super::matcher::{Event, KeyId, Matcher, NO_ROW, RowRef};
use super::outcomes::Outcomes;
use super::versions::{Version, Versions};
use crate::spec::Side;

#[derive(Debug)]
pub(super) struct Backward {
    tolerance: u64,
    now: i128,
    versions: Versions,
    arrivals: u64,
}

impl Backward {
    pub fn new(tolerance: Option<i128>) -> Self {
        let limit = tolerance.and_then(|ticks| ticks.try_into().ok()).unwrap_or(u64::MAX);
        Self { tolerance: limit, now: i64::MIN.into(), versions: Versions::new(tolerance), arrivals: 0 }
    }

    #[inline(always)]
    fn holds(&self, version: Version, tick: i64) -> bool {
        (version.row != NO_ROW) & (tick.wrapping_sub(version.stamp.0) as u64 <= self.tolerance)
    }

    fn push_and_report(&mut self, Event { side, key, tick, row }: Event, out: &mut Outcomes) {
        self.versions.expire(self.now, out);
        if side == Side::B {
            self.arrivals += 1;
            if let Some(old) = self.versions.set(key, Version { stamp: (tick, self.arrivals), row }, out) {
                out.expire(Side::B, old.row);
            }
            return;
        }
        match self.versions.get(key).filter(|version| self.holds(*version, tick)) {
            Some(version) => out.pair(Side::A, row, version.row),
            None => out.expire(Side::A, row),
        }
    }
}

impl Matcher for Backward {
    fn prepare(&mut self, keys: usize, _events: usize, _out: &mut Outcomes) {
        self.versions.cover(keys);
    }

    #[inline(always)]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        let Event { side, key, tick, row } = event;
        self.now = tick.into();
        if out.reports(Side::B) {
            return self.push_and_report(event, out);
        }
        let is_a = side == Side::A;
        let version = self.versions.set_if(!is_a, key, Version { stamp: (tick, 0), row });
        let holds = self.holds(version, tick);
        out.pair_if(is_a & holds, Side::A, row, version.row);
        if out.reports(Side::A) & is_a & !holds {
            out.expire(Side::A, row);
        }
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.now = time;
        self.versions.expire(time, out);
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef)) {
        self.versions.visit(self.now, visitor);
    }

    fn waiting(&self) -> usize {
        self.versions.rows
    }

    fn heap_bytes(&self) -> usize {
        self.versions.heap_bytes()
    }
}
