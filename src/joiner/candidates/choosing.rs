//! Proposes every pair within the bounds, and then goes through the rows again with the verdicts.
//!
//! A condition must be evaluated on whole batches, but a rule decides row by row. So each batch takes two passes. The
//! first finds the pairs that fit by key and time, and notes each step. The engine tests and ranks those pairs. The
//! second repeats the steps, with an assigner that sees only the survivors.

use super::assigner::{Arrival, Assigner, Candidate, Open};
use super::open_rows::OpenRow;
use crate::joiner::all_pairs::{AllPairs, Interval, Wanted};
use crate::joiner::event::{END_OF_TIME, Event, KeyId, RowRef};
use crate::joiner::held::{HeldRow, Marks};
use crate::joiner::outcomes::{CountedRow, Outcome, Outcomes, Single};
use crate::joiner::ring::Place;
use crate::joiner::rule::Rule;
use crate::joiner::verdicts::Verdicts;
use crate::spec::{Bounds, PerSide, Side};

/// Which pairs are proposed, and for how long a row stays open.
pub(crate) struct Scope {
    pub bounds: Bounds,
    /// The side that goes first at equal times.
    pub first: Side,
    pub skips_equal_times: bool,
    /// A row of B stays open until all of its candidates have closed.
    pub b_outlasts_a: bool,
}

/// A time, doubled, and one more once the side that goes first can have no further row at it.
type Moment = i128;

impl Scope {
    fn moment(&self, side: Side, time: i128) -> Moment {
        2 * time + Moment::from(side != self.first)
    }

    /// From a row's own moment to the one from which it gains no candidate.
    fn time_open(&self, side: Side) -> Moment {
        let mut reach = self.bounds.seen_from(side).upper;
        if side == Side::B && self.b_outlasts_a {
            reach += self.time_open(Side::A) / 2;
        }
        2 * (reach + i128::from(side == self.first)).max(0)
    }
}

/// What has happened since the last verdicts.
enum Step {
    Row(Side),
    /// Its candidates among the earlier rows have been counted before.
    Restored(Side, Marks),
    Advance(i128),
    SetAside(Single),
    WorkOff,
}

pub(crate) struct Choosing<A: Assigner> {
    scope: Scope,
    time_open: PerSide<Moment>,
    assigner: A,
    open: Open<A::State>,

    /// It knows a row by its place among the open ones.
    finder: AllPairs<Interval>,
    by_place: Vec<Event>,
    found: Outcomes,
    proposed: Vec<Outcome>,
    steps: Vec<Step>,

    /// How far the second pass has come.
    now: Moment,
    arrived: PerSide<Place>,
}

impl<A: Assigner> Choosing<A> {
    pub fn new(scope: Scope, assigner: A) -> Self {
        Self {
            time_open: PerSide::from_fn(|side| scope.time_open(side)),
            assigner,
            open: Open::default(),
            finder: AllPairs::new(Interval::new(scope.bounds), None, Wanted::EveryPair),
            by_place: Vec::new(),
            found: Outcomes::default(),
            proposed: Vec::new(),
            steps: Vec::new(),
            now: -END_OF_TIME,
            arrived: PerSide::default(),
            scope,
        }
    }

    /// Of a row that is open.
    #[inline]
    fn moment_of(&self, side: Side, place: Place) -> Moment {
        self.scope.moment(side, self.open[side][place].tick.into())
    }

    #[inline]
    fn open_row(
        &mut self,
        Event {
            side,
            key,
            tick,
            row,
        }: Event,
        step: Step,
    ) {
        self.steps.push(step);
        self.open[side].push(OpenRow {
            tick,
            row,
            key,
            candidates: 0,
            state: A::State::default(),
        });
    }

    fn propose_found(&mut self, out: &mut Outcomes) {
        for pair in self.found.as_slice() {
            let PerSide { a, b } = PerSide::from_fn(|side| &self.open[side][pair.known_row(side)]);
            if !(self.scope.skips_equal_times && a.tick == b.tick) {
                self.proposed.push(*pair);
                out.pair(Side::A, a.row, b.row);
            }
        }
        self.found.clear();
    }

    /// The next row of `side` comes, with those of the earlier rows that are its candidates.
    #[inline]
    fn arrive(
        &mut self,
        side: Side,
        restored: Option<Marks>,
        candidates: &[Candidate],
        verdicts: Verdicts,
        out: &mut Outcomes,
    ) {
        let place = self.arrived[side];
        if let Some(marks) = restored {
            self.open[side][place].candidates = marks.candidates;
            self.assigner.restore(side, place, marks, &mut self.open);
        }
        // Whether a row is due to close is a coin flip, so they are closed in bulk where nobody can tell.
        let keeps_up = !self.assigner.closes_in_silence(out);
        if !candidates.is_empty() {
            if keeps_up {
                self.close_until(self.moment_of(side, place), out);
            }
            if restored.is_none() {
                self.open[side][place].candidates += candidates.len() as u32;
                for candidate in candidates {
                    self.open[side.other()][candidate.place].candidates += 1;
                }
            }
            let arrival = Arrival {
                side,
                place,
                candidates,
                verdicts,
            };
            self.assigner.meet(arrival, &mut self.open, out);
        }
        self.arrived[side] += 1;
        if keeps_up {
            self.close_until(self.moment_of(side, place), out);
        }
    }

    #[inline]
    fn close_until(&mut self, moment: Moment, out: &mut Outcomes) {
        self.now = self.now.max(moment);
        self.assigner.advance(self.now >> 1, &mut self.open, out);
        for side in Side::BOTH {
            let (arrived, latest) = (self.arrived[side], self.now - self.time_open[side]);
            let closes = |place, tick: i64| {
                place < arrived && self.scope.moment(side, tick.into()) <= latest
            };
            while let Some(row) = self.open[side].pop_first_if(closes) {
                self.assigner.close(side, row, &mut self.open, out);
            }
        }
    }
}

impl<A: Assigner> Rule for Choosing<A> {
    fn prepare(&mut self, keys: usize, events: usize, _out: &mut Outcomes) {
        self.finder.prepare(keys, events, &mut self.found);
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.push_all(&[event], 0, out);
    }

    fn push_all(&mut self, events: &[Event], enough: usize, out: &mut Outcomes) -> usize {
        let mut places = self.open.each_ref().map(|rows| rows.next_place());
        self.by_place.clear();
        self.by_place.extend(events.iter().map(|event| {
            let row = places[event.side];
            places[event.side] += 1;
            Event { row, ..*event }
        }));
        let wanted = enough.saturating_sub(out.len());
        let taken = self
            .finder
            .push_all(&self.by_place, wanted, &mut self.found);

        for event in &events[..taken] {
            self.open_row(*event, Step::Row(event.side));
        }
        self.propose_found(out);
        taken
    }

    fn restore(&mut self, event: Event, marks: Marks, out: &mut Outcomes) {
        let by_place = Event {
            row: self.open[event.side].next_place(),
            ..event
        };
        match A::MEETS_AGAIN {
            true => self.finder.push(by_place, &mut self.found),
            false => self.finder.restore(by_place, marks, &mut self.found),
        }
        self.open_row(event, Step::Restored(event.side, marks));
        self.propose_found(out);
    }

    fn list_held(&mut self, held: &mut Vec<HeldRow>) {
        self.assigner.list_held(&self.open, held);
    }

    fn set_aside(&mut self, single: Single, _out: &mut Outcomes) {
        self.steps.push(Step::SetAside(single));
    }

    fn advance(&mut self, time: i128, _out: &mut Outcomes) {
        self.finder.advance(time, &mut self.found);
        self.steps.push(Step::Advance(time));
    }

    fn has_backlog(&self) -> bool {
        self.assigner.has_backlog()
    }

    fn work_off(&mut self, _out: &mut Outcomes) {
        self.steps.push(Step::WorkOff);
    }

    fn choose(&mut self, verdicts: Verdicts, out: &mut Outcomes) {
        out.clear();
        let mut pairs = std::mem::take(&mut self.proposed);
        let mut steps = std::mem::take(&mut self.steps);
        verdicts.keep_passing(&mut pairs);

        let (mut next, mut candidates) = (0, Vec::new());
        for step in steps.drain(..) {
            match step {
                Step::Row(side) | Step::Restored(side, _) => {
                    // A pair was found when the later of its rows came.
                    let (own, other) = (self.arrived[side], self.arrived[side.other()]);
                    let is_new = |pair: &&Outcome| {
                        (pair.known_row(side) == own) & (pair.known_row(side.other()) < other)
                    };
                    candidates.clear();
                    while let Some(pair) = pairs.get(next).filter(is_new) {
                        candidates.push(Candidate {
                            place: pair.known_row(side.other()),
                            number: next,
                        });
                        next += 1;
                    }
                    let restored = match step {
                        Step::Restored(_, marks) => Some(marks),
                        _ => None,
                    };
                    self.arrive(side, restored, &candidates, verdicts, out);
                }
                Step::Advance(time) => {
                    self.close_until(self.scope.moment(self.scope.first, time), out)
                }
                Step::SetAside(Single { side, row, status }) => {
                    let row = CountedRow { row, candidates: 0 };
                    self.assigner.set_aside(side, row, status, out);
                }
                Step::WorkOff => self.assigner.work_off(out),
            }
        }

        if self.assigner.closes_in_silence(out) {
            let last = |side: Side| {
                let place = self.arrived[side].checked_sub(1)?;
                self.open[side]
                    .is_open(place)
                    .then(|| self.moment_of(side, place))
            };
            let latest = Side::BOTH.into_iter().filter_map(last).max();
            self.close_until(latest.unwrap_or(self.now), out);
        }

        pairs.clear();
        (self.proposed, self.steps) = (pairs, steps);
        self.open.iter_mut().for_each(|rows| rows.shrink());
    }

    fn was_hasty(&self) -> bool {
        self.assigner.was_hasty()
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        for side in Side::BOTH {
            for open in self.open[side].iter_mut() {
                visitor(side, open.key, open.tick, &mut open.row);
            }
        }
        self.assigner.visit(&mut self.open, visitor);
    }

    fn waiting(&self) -> usize {
        self.open.a.len() + self.open.b.len() + self.assigner.waiting()
    }

    fn heap_bytes(&self) -> usize {
        let open = self.open.a.heap_bytes() + self.open.b.heap_bytes();
        open + self.finder.heap_bytes() + self.assigner.heap_bytes()
    }
}
