//! The backward temporal join: each key keeps its current version, and a row of A takes it.
//!
//! `strict` needs no code here: it decides which side goes first at equal times.

use std::hint::select_unpredictable;

use super::versions::{Version, Versions};
use crate::joiner::event::{Event, KeyId, NO_ROW, RowRef, Stamp};
use crate::joiner::merge::{Columns, walk};
use crate::joiner::outcomes::{Outcome, Outcomes, UNMATCHED};
use crate::joiner::rule::{Rule, warm};
use crate::spec::{PerSide, Side};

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

    /// Takes in the rows of B, and notes in each outcome the version that `row_at` gives for a row of A, if any.
    ///
    /// Each step does the work of both sides. A row of A is answered again until its turn has come, and a row of B whose
    /// turn has not is written to a spare place.
    #[inline(never)]
    fn answer(
        &mut self,
        PerSide { a, b }: PerSide<Columns>,
        b_is_next: impl Fn(i64, i64) -> bool,
        row_at: impl Fn(&Version, i64) -> RowRef,
        outcomes: &mut [Outcome],
    ) {
        let (a_keys, b_keys) = (&a.keys[..a.ticks.len()], &b.keys[..b.ticks.len()]);
        let spare = self.versions.by_key.len();
        self.versions.by_key.push(Version::default());
        let (versions, outcomes) = (
            &mut self.versions.by_key[..],
            &mut outcomes[..a.ticks.len()],
        );
        let publish = |version: &mut Version, j: usize| {
            (version.stamp.tick, version.row) = (b.ticks[j], b.first_row + j as RowRef);
        };
        let mut answer = |versions: &[Version], i: usize| {
            outcomes[i].set_row(Side::B, row_at(&versions[a_keys[i] as usize], a.ticks[i]));
        };
        let (i, j) = walk(
            a.ticks,
            b.ticks,
            |tick| *tick,
            b_is_next,
            #[inline(always)]
            |i, j, is_b| {
                answer(versions, i);
                publish(
                    &mut versions[select_unpredictable(is_b, b_keys[j] as usize, spare)],
                    j,
                );
            },
        );
        (i..a_keys.len()).for_each(|i| answer(versions, i));
        (j..b_keys.len()).for_each(|j| publish(&mut versions[b_keys[j] as usize], j));
        self.versions.by_key.pop();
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

    fn reads_columns(&self, out: &Outcomes) -> bool {
        !out.reports(Side::B)
    }

    fn push_columns(&mut self, rows: PerSide<Columns>, first: Side, out: &mut Outcomes) {
        warm(
            &self.versions.by_key,
            rows.a.keys.iter().copied(),
            |version| version.row,
        );
        self.versions.expect(rows.b.keys);
        let (asked, tolerance) = (rows.a.keys.len(), self.tolerance);
        let outcomes = &mut out.spare(asked)[..asked];
        // Each case gets a loop of its own, which has less to do.
        let (any, near) = (
            |version: &Version, _| version.row,
            |version: &Version, tick: i64| {
                select_unpredictable(
                    tick.wrapping_sub(version.stamp.tick) as u64 <= tolerance,
                    version.row,
                    NO_ROW,
                )
            },
        );
        match first {
            Side::B if tolerance == u64::MAX => self.answer(rows, |a, b| b <= a, any, outcomes),
            Side::B => self.answer(rows, |a, b| b <= a, near, outcomes),
            Side::A => self.answer(rows, |a, b| b < a, near, outcomes),
        }

        let mut singles = 0;
        for (row, outcome) in (rows.a.first_row..).zip(outcomes) {
            let version = outcome.known_row(Side::B);
            *outcome = Outcome::of(Side::A, row, version.min(UNMATCHED));
            singles += usize::from(version >= UNMATCHED);
        }
        out.keep_reported(asked, singles, Side::A);
        let lasts = rows.iter().filter_map(|own| own.ticks.last());
        self.now = lasts.fold(self.now, |now, last| now.max((*last).into()));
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
