//! The temporal join where a row of A takes several versions: one for each horizon, or two to interpolate between.
//!
//! A row is answered for all of its horizons at once, from its key's [`History`]:
//!
//! ```text
//! line ── B has passed its last horizon ─┬───────────────────────────────▶ ready ─▶ outcomes
//!                                        ╰─▶ parked ── a later version, or ─╯
//!                                                      its deadline
//! ```
//!
//! So it is either wholly waiting or gone, and a checkpoint needs nothing but the rows. Its outcomes stand together,
//! one for each horizon, whether that has a version or not, and even if the row cannot match.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use super::history::History;
use super::lookup::{Lookup, Version};
use super::parked::Parked;
use crate::joiner::event::{Event, KeyId, RowRef, saturated};
use crate::joiner::outcomes::{Outcome, Outcomes, Single, UNMATCHED};
use crate::joiner::rule::{Rule, one_by_one};
use crate::joiner::verdicts::Verdicts;
use crate::spec::{Direction, PerSide, Side};

/// Many rows can be ready at once, each with many horizons. Past so many outcomes, the rest is a backlog.
pub(super) const MOST_OUTCOMES: usize = 1 << 13;

/// The lengths by which each row of A is moved. They may follow a calendar, which the rules do not know.
pub(crate) trait Horizons: Debug + Send + Sync {
    fn count(&self) -> usize;

    /// Fills `times` with the moved time for each.
    fn move_all(&self, tick: i64, times: &mut [i128]);

    /// The latest of those.
    fn last(&self, tick: i64) -> i128;

    /// In ticks, unless one of them follows a calendar.
    fn fixed(&self) -> Option<Vec<i128>>;
}

/// Under a condition: the rows whose versions have been proposed, and those versions.
#[derive(Debug, Default)]
struct Proposed {
    rows: Vec<Asked>,
    versions: Vec<Version>,
}

#[derive(Debug)]
enum Asked {
    /// With the places of its versions.
    Row(Event, Range<usize>),
    SetAside(Single),
}

/// At equal times it must get B before A.
#[derive(Debug)]
pub(crate) struct Lookups {
    lookup: Lookup,
    /// Without any, a row is answered for its own time.
    horizons: Option<Arc<dyn Horizons>>,
    /// No horizon is earlier than this after its row's time.
    least_move: i128,
    /// No row that is still to come is earlier.
    now: i128,
    history: History,
    /// Each row with the last time at which a version must have come before it goes on.
    line: VecDeque<(i64, Event)>,
    parked: Parked,
    ready: VecDeque<Event>,
    /// Rows that cannot match, each with how many of all the ready rows come before it.
    set_aside: VecDeque<(u64, Single)>,
    answered: u64,
    /// `None` without a condition.
    proposed: Option<Proposed>,
    /// Those of one row.
    times: Vec<i128>,
}

impl Lookups {
    pub fn new(
        lookup: Lookup,
        horizons: Option<Arc<dyn Horizons>>,
        least_move: i128,
        has_condition: bool,
    ) -> Self {
        Self {
            lookup,
            times: vec![0; horizons.as_ref().map_or(1, |own| own.count())],
            horizons,
            least_move,
            now: i64::MIN.into(),
            history: History::default(),
            line: VecDeque::new(),
            parked: Parked::default(),
            ready: VecDeque::new(),
            set_aside: VecDeque::new(),
            answered: 0,
            proposed: has_condition.then(Proposed::default),
        }
    }

    /// Under a condition any later version may be refused, so a row waits in line for all that are in reach.
    fn parks(&self) -> bool {
        self.lookup.looks_ahead() && self.proposed.is_none()
    }

    #[inline]
    fn add(&mut self, event: Event) {
        let Event { key, tick, row, .. } = event;
        if event.side == Side::B {
            return self.history.add(key, Version { tick, row });
        }
        let mut last = (self.horizons.as_ref()).map_or(tick.into(), |own| own.last(tick));
        if self.lookup.looks_ahead() && !self.parks() {
            last += self.lookup.tolerance;
        }
        self.line.push_back((saturated(last), event));
    }

    #[inline]
    fn move_times(&mut self, tick: i64) {
        match &self.horizons {
            Some(horizons) => horizons.move_all(tick, &mut self.times),
            None => self.times[0] = tick.into(),
        }
    }

    /// Finds the rows that are ready, if no row of B that is still to come is before `earliest_b`.
    fn settle(&mut self, earliest_b: i128) {
        self.parked.release_until(earliest_b, &mut self.ready);
        while let Some((_, a)) = (self.line).pop_front_if(|own| i128::from(own.0) < earliest_b) {
            match self.deadline_of(a).filter(|time| *time > earliest_b) {
                Some(time) => self.parked.add(a, time),
                None => self.ready.push_back(a),
            }
        }
    }

    #[inline]
    fn deadline_of(&mut self, a: Event) -> Option<i128> {
        if !self.parks() {
            return None;
        }
        self.move_times(a.tick);
        let (versions, times) = (self.history.of(a.key), self.times.iter());
        (times.filter_map(|time| self.lookup.deadline(versions, *time))).max()
    }

    /// After the rows up to `last` have been added.
    fn go_on(&mut self, last: Event, out: &mut Outcomes) {
        self.now = last.tick.into();
        self.settle(self.now + i128::from(last.side == Side::A));
        self.work_off(out);
    }

    /// Without horizons the output may have rows of B, whose place in it must not depend on a backlog.
    fn has_room(&self, out: &Outcomes) -> bool {
        let asked = self.proposed.as_ref().map_or(0, |own| own.rows.len());
        let so_far = out.len() + asked * self.times.len();
        self.horizons.is_none() || so_far == 0 || so_far + self.times.len() <= MOST_OUTCOMES
    }

    fn reject(&self, Single { side, row, status }: Single, out: &mut Outcomes) {
        let count = PerSide::new(self.times.len(), 1)[side];
        (0..count).for_each(|_| out.reject(side, row, status));
    }

    /// For the row whose times have been moved last.
    #[inline]
    fn answer(&self, row: RowRef, versions: &[Version], out: &mut Outcomes) {
        let mut unmatched = 0;
        for (place, time) in self.times.iter().enumerate() {
            let found = self.lookup.find(versions, *time);
            let partner = found.map_or(UNMATCHED, |found| found.version);
            out.spare(self.times.len())[place] = Outcome::of(Side::A, row, partner);
            unmatched += usize::from(found.is_none());
            if let Some(found) = found.filter(|_| self.lookup.interpolates) {
                out.note_next_version(row, found.next);
            }
        }
        out.keep(self.times.len(), unmatched);
    }

    /// Proposes each version that any of the row's times could take, once.
    fn propose(&mut self, a: Event, out: &mut Outcomes) {
        let Some(proposed) = &mut self.proposed else {
            return;
        };
        let (versions, start) = (self.history.of(a.key), proposed.versions.len());
        let reaches = self.times.iter();
        let mut reaches = Vec::from_iter(reaches.map(|time| self.lookup.in_reach(versions, *time)));
        reaches.sort_unstable_by_key(|places| places.start);
        let mut done = 0;
        for places in reaches {
            for version in versions
                .iter()
                .take(places.end)
                .skip(done.max(places.start))
            {
                proposed.versions.push(*version);
                out.pair(Side::A, a.row, version.row);
            }
            done = done.max(places.end);
        }
        let places = start..proposed.versions.len();
        proposed.rows.push(Asked::Row(a, places));
    }

    /// Drops the versions that no row can take any more. A row that is ready may still need any.
    fn trim(&mut self, out: &mut Outcomes) {
        if !self.ready.is_empty() {
            return;
        }
        let first_in_line = self.line.front().map_or(self.now, |(_, a)| a.tick.into());
        let looks_back = match self.lookup.direction {
            Direction::Forward => 0,
            _ => self.lookup.tolerance,
        };
        // Under a condition any version in reach may be taken, and not just the last.
        let (all_within, last_within) = match self.proposed {
            Some(_) => (looks_back, 0),
            None => (0, looks_back),
        };
        let earliest = |key| {
            let first = self.parked.first_of(key);
            first.map_or(first_in_line, |a| a.tick.into()) + self.least_move - all_within
        };
        let dropped = |row| out.expire(Side::B, row);
        self.history.trim(earliest, last_within, dropped);
    }
}

impl Rule for Lookups {
    fn prepare(&mut self, keys: usize, _: usize, _: &mut Outcomes) {
        self.history.cover(keys);
        if self.parks() {
            self.parked.cover(keys);
        }
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.add(event);
        if self.parks() && event.side == Side::B {
            self.parked.release_key(event.key, &mut self.ready);
        }
        self.go_on(event, out);
    }

    /// Rows that are never parked leave in their order, whenever that is. So the line is looked at only once.
    fn push_all(&mut self, events: &[Event], enough: usize, out: &mut Outcomes) -> usize {
        if self.parks() {
            return one_by_one(events, enough, out, |event, out| self.push(event, out));
        }
        events.iter().for_each(|event| self.add(*event));
        if let Some(last) = events.last() {
            self.go_on(*last, out);
        }
        events.len()
    }

    fn set_aside(&mut self, single: Single, out: &mut Outcomes) {
        let place = self.answered + self.ready.len() as u64;
        self.set_aside.push_back((place, single));
        self.work_off(out);
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.now = self.now.max(time);
        self.settle(self.now);
        self.work_off(out);
        if self.proposed.is_none() && out.reports(Side::B) && self.history.is_quick_to_trim() {
            self.trim(out);
        }
    }

    fn has_backlog(&self) -> bool {
        !self.ready.is_empty() || !self.set_aside.is_empty()
    }

    fn work_off(&mut self, out: &mut Outcomes) {
        while self.has_room(out) {
            let answered = self.answered;
            if let Some((_, single)) = self.set_aside.pop_front_if(|own| own.0 == answered) {
                match &mut self.proposed {
                    Some(proposed) => proposed.rows.push(Asked::SetAside(single)),
                    None => self.reject(single, out),
                }
                continue;
            }
            let Some(a) = self.ready.pop_front() else {
                break;
            };
            self.answered += 1;
            self.move_times(a.tick);
            match self.proposed {
                Some(_) => self.propose(a, out),
                None => self.answer(a.row, self.history.of(a.key), out),
            }
        }
        if self.proposed.is_none() && self.history.is_overgrown() {
            self.trim(out);
        }
    }

    fn choose(&mut self, verdicts: Verdicts, out: &mut Outcomes) {
        out.clear();
        let proposed = self.proposed.replace(Proposed::default());
        let (proposed, mut candidates) = (proposed.unwrap_or_default(), Vec::new());
        for asked in proposed.rows {
            let (a, places) = match asked {
                Asked::Row(a, places) => (a, places),
                Asked::SetAside(single) => {
                    self.reject(single, out);
                    continue;
                }
            };
            let passing = places.filter(|place| verdicts.passes.is_none_or(|all| all[*place]));
            candidates.clear();
            candidates.extend(passing.map(|place| proposed.versions[place]));
            self.move_times(a.tick);
            self.answer(a.row, &candidates, out);
        }
        if self.history.is_overgrown() || out.reports(Side::B) && self.history.is_quick_to_trim() {
            self.trim(out);
        }
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        let in_line = self.line.iter_mut().map(|(_, a)| a);
        for a in (self.ready.iter_mut().chain(self.parked.iter_mut())).chain(in_line) {
            visitor(Side::A, a.key, a.tick, &mut a.row);
        }
        self.history.visit(visitor);
    }

    fn waiting(&self) -> usize {
        self.line.len() + self.parked.rows + self.ready.len() + self.history.rows
    }

    fn heap_bytes(&self) -> usize {
        self.line.capacity() * size_of::<(i64, Event)>()
            + self.ready.capacity() * size_of::<Event>()
            + self.parked.heap_bytes()
            + self.history.heap_bytes()
    }
}
