//! A few fixed horizons that look backward, which is what most markouts are. It gives the outcomes of `lookups`, in
//! a fraction of the time.
//!
//! Each horizon is a cursor over the recent rows of B, with its own table of the version that holds there:
//!
//! ```text
//! B   ──●──●───●─●────●──●───●──●─●──   now
//!          ▲       ▲            ▲
//!         -1s      0s           5s      the cursors, for the first row in line
//! ```
//!
//! The rows that are ready go past one cursor after another, with no search and no branch on a row's side. The tables
//! grow with the keys times the horizons, and no row of B is reported when it leaves.

use std::hint::select_unpredictable;

use super::lookups::MOST_OUTCOMES;
use crate::joiner::event::{END_OF_TIME, Event, KeyId, RowRef};
use crate::joiner::latest::Latest;
use crate::joiner::outcomes::{Outcome, Outcomes, Single, UNMATCHED};
use crate::joiner::rule::Rule;
use crate::spec::{PerSide, Side, Status};

/// With more, the tables could take more memory than each key's history does.
pub(crate) const MOST_CURSORS: usize = 16;

#[derive(Debug, Clone, Copy)]
struct Row {
    tick: i64,
    row: RowRef,
    key: KeyId,
    /// Why a row of A cannot match, if it is in line only to keep its place.
    set_aside: Option<Status>,
}

#[derive(Debug, Clone, Copy)]
struct Version {
    tick: i64,
    row: RowRef,
}

impl Default for Version {
    fn default() -> Self {
        Self {
            tick: 0,
            row: UNMATCHED,
        }
    }
}

#[derive(Debug)]
struct Cursor {
    /// The least and the greatest `tB - tA` of a pair.
    lower: i128,
    upper: i128,
    /// The place of the first row of B that it has not passed.
    next: usize,
    by_key: Latest<Version>,
}

fn read(_: usize, &Row { tick, row, key, .. }: &Row) -> (i64, KeyId, Version) {
    (tick, key, Version { tick, row })
}

impl Cursor {
    /// Moves on to where a row of A at `time` looks.
    fn move_to(&mut self, time: i128, versions: &[Row]) {
        self.next += (self.by_key).pass_until(&versions[self.next..], time + self.upper, read);
    }

    /// Writes an outcome for each row, at every `step` places. Returns how many of them are no pairs.
    #[inline(never)]
    fn answer<const HAS_TOLERANCE: bool>(
        &mut self,
        asking: &[Row],
        versions: &[Row],
        outcomes: &mut [Outcome],
        step: usize,
    ) -> usize {
        let (lower, upper, mut rest) = (self.lower, self.upper, &versions[self.next..]);
        let (mut by_key, mut singles) = (std::mem::take(&mut self.by_key), 0);
        for (place, a) in asking.iter().enumerate() {
            rest = &rest[by_key.pass_until(rest, i128::from(a.tick) + upper, read)..];
            let version = by_key[a.key];
            let is_near = !HAS_TOLERANCE || i128::from(version.tick) >= i128::from(a.tick) + lower;
            let partner = select_unpredictable(is_near, version.row, UNMATCHED);
            outcomes[place * step] = Outcome::of(Side::A, a.row, partner);
            singles += usize::from(partner == UNMATCHED);
        }
        (self.by_key, self.next) = (by_key, versions.len() - rest.len());
        singles
    }
}

#[derive(Debug)]
pub(crate) struct Cursors {
    /// In the order of the horizons.
    cursors: Vec<Cursor>,
    /// The place among them of the one that is furthest back. Its table alone has the rows that all have passed.
    trailing: usize,
    /// The other tables may have rows that have since been moved.
    are_stale: bool,
    has_tolerance: bool,
    /// The greatest `upper` of them all.
    reach: i128,
    /// No row that is still to come is earlier.
    now: i128,
    /// Each side's recent rows. The line starts at `answered`.
    rows: PerSide<Vec<Row>>,
    answered: usize,
}

impl Cursors {
    /// `horizons` are at least one.
    pub fn new(horizons: &[i128], strict: bool, tolerance: Option<i128>) -> Self {
        let cursors = Vec::from_iter(horizons.iter().map(|horizon| Cursor {
            lower: tolerance.map_or(-END_OF_TIME * 2, |ticks| horizon - ticks),
            upper: horizon - i128::from(strict),
            next: 0,
            by_key: Latest::default(),
        }));
        Self {
            trailing: (0..horizons.len())
                .min_by_key(|own| horizons[*own])
                .unwrap_or_default(),
            are_stale: false,
            has_tolerance: tolerance.is_some(),
            reach: cursors
                .iter()
                .fold(i128::MIN, |reach, own| reach.max(own.upper)),
            cursors,
            now: i64::MIN.into(),
            rows: PerSide::default(),
            answered: 0,
        }
    }

    fn line(&self) -> &[Row] {
        &self.rows.a[self.answered..]
    }

    fn is_ready(&self, a: &Row) -> bool {
        i128::from(a.tick) + self.reach < self.now
    }

    fn refresh(&mut self) {
        if std::mem::take(&mut self.are_stale) {
            let Cursor { next, by_key, .. } = &self.cursors[self.trailing];
            let (start, oldest) = (*next, by_key.clone());
            for cursor in &mut self.cursors {
                cursor.by_key.clone_from(&oldest);
                (cursor.by_key).pass_until(&self.rows.b[start..cursor.next], END_OF_TIME, read);
            }
        }
    }

    /// Drops the rows that are done with, once they are as many as the others.
    fn drop_passed(&mut self) {
        let passed = self.cursors[self.trailing].next;
        if 2 * passed >= self.rows.b.len() {
            self.rows.b.drain(..passed);
            self.cursors.iter_mut().for_each(|own| own.next -= passed);
        }
        if 2 * self.answered >= self.rows.a.len() {
            self.rows.a.drain(..std::mem::take(&mut self.answered));
        }
    }
}

impl Rule for Cursors {
    fn prepare(&mut self, keys: usize, _: usize, _: &mut Outcomes) {
        self.refresh();
        for cursor in &mut self.cursors {
            cursor.by_key.cover(keys);
        }
        // So the rows of B leave even while no row of A comes.
        if self.line().is_empty() {
            for cursor in &mut self.cursors {
                cursor.move_to(self.now, &self.rows.b);
            }
            self.drop_passed();
        }
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.push_all(&[event], 0, out);
    }

    /// The rows that become ready are a backlog, so that each cursor gets many of them at once.
    fn push_all(&mut self, events: &[Event], _: usize, _: &mut Outcomes) -> usize {
        let row_of = |&Event { key, tick, row, .. }: &Event| Row {
            tick,
            row,
            key,
            set_aside: None,
        };
        let Some(last) = events.last() else {
            return 0;
        };
        // The side of a row is a coin flip, so each is written to both lists and only kept in one.
        let PerSide { a, b } = &mut self.rows;
        let (mut of_a, mut of_b) = (a.len(), b.len());
        a.resize(of_a + events.len(), row_of(last));
        b.resize(of_b + events.len(), row_of(last));
        for event in events {
            (a[of_a], b[of_b]) = (row_of(event), row_of(event));
            of_a += usize::from(event.side == Side::A);
            of_b += usize::from(event.side == Side::B);
        }
        a.truncate(of_a);
        b.truncate(of_b);
        self.now = last.tick.into();
        events.len()
    }

    fn set_aside(&mut self, Single { side, row, status }: Single, out: &mut Outcomes) {
        if side == Side::B {
            return out.reject(side, row, status);
        }
        self.rows.a.push(Row {
            tick: self.now as i64,
            row,
            key: 0,
            set_aside: Some(status),
        });
    }

    fn advance(&mut self, time: i128, _: &mut Outcomes) {
        self.now = self.now.max(time);
    }

    fn has_backlog(&self) -> bool {
        self.line().first().is_some_and(|a| self.is_ready(a))
    }

    fn work_off(&mut self, out: &mut Outcomes) {
        self.refresh();
        let horizons = self.cursors.len();
        let count = self
            .line()
            .partition_point(|a| self.is_ready(a))
            .min(MOST_OUTCOMES / horizons);
        let asking = &self.rows.a[self.answered..][..count];
        let outcomes = &mut out.spare(count * horizons)[..count * horizons];
        let answer = match self.has_tolerance {
            true => Cursor::answer::<true>,
            false => Cursor::answer::<false>,
        };
        let cursors = self.cursors.iter_mut().enumerate();
        let mut singles = cursors
            .map(|(place, own)| answer(own, asking, &self.rows.b, &mut outcomes[place..], horizons))
            .sum();
        for (a, own) in asking.iter().zip(outcomes.chunks_mut(horizons)) {
            if let Some(status) = a.set_aside {
                singles += own.iter().filter(|own| own.is_pair()).count();
                own.fill(Outcome::alone(Side::A, a.row, status));
            }
        }
        out.keep(count * horizons, singles);
        self.answered += count;
        self.drop_passed();
    }

    /// A version that is too old for any row is dropped here.
    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        let earliest = self.line().first().map_or(self.now, |a| a.tick.into());
        let trailing = &mut self.cursors[self.trailing];
        for key in 0..trailing.by_key.all().len() as KeyId {
            let version = &mut trailing.by_key[key];
            if i128::from(version.tick) < earliest + trailing.lower {
                *version = Version::default();
            } else if version.row != UNMATCHED {
                visitor(Side::B, key, version.tick, &mut version.row);
            }
        }
        for (side, start) in [(Side::A, self.answered), (Side::B, trailing.next)] {
            for own in &mut self.rows[side][start..] {
                visitor(side, own.key, own.tick, &mut own.row);
            }
        }
        self.are_stale = true;
    }

    /// Without the one version for each key that the tables have.
    fn waiting(&self) -> usize {
        self.line().len() + self.rows.b.len() - self.cursors[self.trailing].next
    }

    fn heap_bytes(&self) -> usize {
        let tables = self.cursors.iter().map(|own| own.by_key.heap_bytes());
        tables.sum::<usize>() + (self.rows.a.capacity() + self.rows.b.capacity()) * size_of::<Row>()
    }
}
