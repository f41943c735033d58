//! The rule of the aggregating join: the rows of A wait in line, each until no further row of B can
//! fall within its bounds.
//!
//! It makes no pairs. For each row of A that it returns, it notes a window of B's rows for each frame, in the same order,
//! and the engine computes the aggregates over those.

use std::hint::select_unpredictable;

use super::aggregate::{Extent, Serials, WindowSettings, Windows};
use super::event::{END_OF_TIME, Event, KeyId, RowRef};
use super::held::{HeldRow, Marks};
use super::outcomes::{Outcomes, Single};
use super::rule::Rule;
use crate::spec::{Side, Status};

#[derive(Debug, Clone, Copy, Default)]
struct RowOfA {
    tick: i64,
    row: RowRef,
    key: KeyId,
    /// Why it cannot match, if it is in line only to keep its place.
    set_aside: Option<Status>,
}

/// At equal times it must get B before A.
#[derive(Debug)]
pub(crate) struct Slide {
    upper: i128,
    returns_empty_windows: bool,
    /// A row that cannot match waits its turn, so that the output is in A's order.
    keeps_places: bool,
    now: i128,
    line: Serials<RowOfA>,
    windows: Windows,
    /// The time of the row of A for which the windows stand.
    slid_to: i128,
}

impl Slide {
    pub fn new(extent: Extent, upper: i128, settings: &WindowSettings, keeps_places: bool) -> Self {
        Self {
            keeps_places,
            upper,
            returns_empty_windows: settings.returns_empty,
            now: i64::MIN.into(),
            line: Serials::default(),
            windows: Windows::new(extent, settings),
            slid_to: -END_OF_TIME,
        }
    }

    #[inline]
    fn add(&mut self, event: Event, was_seen: bool) {
        let Event {
            side,
            key,
            tick,
            row,
        } = event;
        self.line.push_if(
            RowOfA {
                tick,
                row,
                key,
                set_aside: None,
            },
            side == Side::A,
        );
        self.windows.add(event, was_seen);
    }

    fn decide_after(&mut self, last: Event, out: &mut Outcomes) {
        self.now = last.tick.into();
        self.decide(self.now + i128::from(last.side == Side::A), out);
    }

    /// No row of B that is still to come is before `earliest_b`.
    fn decide(&mut self, earliest_b: i128, out: &mut Outcomes) {
        let (latest, mut next) = (earliest_b - 1 - self.upper, self.line.first());
        while next < self.line.end() {
            let a = self.line[next];
            if let Some(status) = a.set_aside {
                self.reject(a.row, status, out);
            } else if i128::from(a.tick) <= latest {
                self.answer(a, out);
            } else {
                break;
            }
            next += 1;
        }
        self.line.drop_before(next);
        self.windows.slide_to(self.slid_to);
    }

    #[inline(always)]
    fn answer(&mut self, a: RowOfA, out: &mut Outcomes) {
        self.slid_to = a.tick.into();
        let is_matched = self
            .windows
            .look(a.key, a.tick, a.row, self.returns_empty_windows);
        if self.returns_empty_windows || is_matched {
            out.alone(
                Side::A,
                a.row,
                select_unpredictable(is_matched, Status::Matched, Status::Unmatched),
            );
        } else {
            out.expire(Side::A, a.row);
        }
    }

    fn reject(&mut self, row: RowRef, status: Status, out: &mut Outcomes) {
        out.reject(Side::A, row, status);
        if self.returns_empty_windows {
            self.windows.add_empty(row);
        }
    }
}

impl Rule for Slide {
    fn prepare(&mut self, keys: usize, _: usize, out: &mut Outcomes) {
        self.windows.cover(keys);
        self.advance(self.now, out);
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.push_all(&[event], 0, out);
    }

    fn restore(&mut self, event: Event, marks: Marks, out: &mut Outcomes) {
        self.add(event, marks.is_matched);
        if event.side == Side::B {
            self.windows.enter_if_stand_in(event.key);
        }
        self.decide_after(event, out);
    }

    fn push_all(&mut self, events: &[Event], _: usize, out: &mut Outcomes) -> usize {
        events.iter().for_each(|event| self.add(*event, false));
        if let Some(last) = events.last() {
            self.decide_after(*last, out);
        }
        events.len()
    }

    fn set_aside(&mut self, Single { side, row, status }: Single, out: &mut Outcomes) {
        if side == Side::B {
            return out.reject(side, row, status);
        }
        if !self.keeps_places {
            self.reject(row, status, out);
            return self.windows.slide_to(self.slid_to);
        }
        self.line.push_if(
            RowOfA {
                tick: 0,
                row,
                key: 0,
                set_aside: Some(status),
            },
            true,
        );
        self.decide(self.now, out);
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.now = self.now.max(time);
        self.decide(self.now, out);
        // So the rows of B leave even while no row of A comes.
        self.slid_to = (self.slid_to).max(self.now.min(self.now - 1 - self.upper));
        self.windows.slide_to(self.slid_to);
    }

    fn windows(&mut self) -> Option<&mut Windows> {
        Some(&mut self.windows)
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        for serial in self.line.first()..self.line.end() {
            let a = &mut self.line[serial];
            visitor(Side::A, a.key, a.tick, &mut a.row);
        }
        self.windows.visit(visitor);
    }

    fn list_held(&mut self, held: &mut Vec<HeldRow>) {
        let line = (self.line.first()..self.line.end()).map(|serial| self.line[serial]);
        held.extend(line.map(|a| HeldRow::new(Side::A, a.tick, a.row)));
        self.windows.list_held(held);
    }

    fn waiting(&self) -> usize {
        (self.line.end() - self.line.first()) as usize + self.windows.waiting()
    }

    fn heap_bytes(&self) -> usize {
        self.line.heap_bytes() + self.windows.heap_bytes()
    }
}
