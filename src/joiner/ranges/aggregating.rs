//! The rule of the aggregating join where windows do not slide, since rows have ends or a bound is a calendar length.
//!
//! A row of A waits until no further row of B can start within its window. So the rows leave in the order in which their
//! windows end, and a long one holds back no other. The rows of B wait in a queue, and enter [`RangeWindows`] once every
//! window that ends before their start is closed.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use super::lasts::Lasts;
use crate::joiner::aggregate::{RangeWindows, Reads, RowOfA, RowOfB, Serial};
use crate::joiner::event::{Event, KeyId, RowRef};
use crate::joiner::exact_bounds::{ExactBounds, Stretch};
use crate::joiner::held::{HeldRow, Marks};
use crate::joiner::outcomes::{Outcomes, Single};
use crate::joiner::rule::Rule;
use crate::spec::{Bounds, How, PerSide, Side, Status};

pub(crate) struct Aggregated {
    pub how: How,
    pub b_has_ends: bool,
    pub reads: Reads,
    pub exact_bounds: Option<Arc<dyn ExactBounds>>,
}

/// At equal times it must get B before A.
#[derive(Debug)]
pub(crate) struct Aggregating {
    bounds: Bounds,
    exact_bounds: Option<Arc<dyn ExactBounds>>,
    /// No window ends earlier than this after its row's time.
    least_upper: i128,
    b_has_ends: bool,
    returns_empty_windows: bool,
    lasts: PerSide<Lasts>,
    arrivals: PerSide<Serial>,
    /// The end, the serial and the place of each open window.
    closing: BinaryHeap<Reverse<(i64, Serial, usize)>>,
    queue: VecDeque<(KeyId, RowOfB)>,
    windows: RangeWindows,
}

fn saturated(time: i128) -> i64 {
    time.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Aggregating {
    pub fn new(bounds: Bounds, least_upper: i128, settings: Aggregated) -> Self {
        Self {
            bounds,
            exact_bounds: settings.exact_bounds,
            least_upper,
            b_has_ends: settings.b_has_ends,
            returns_empty_windows: settings.how.keeps_single(Side::A),
            lasts: PerSide::default(),
            arrivals: PerSide::default(),
            closing: BinaryHeap::new(),
            queue: VecDeque::new(),
            windows: RangeWindows::new(bounds.lower, settings.reads),
        }
    }

    #[inline]
    fn add(&mut self, event: Event, is_seen: bool) {
        let Event {
            side,
            key,
            tick,
            row,
        } = event;
        let (last, serial) = (self.lasts[side].of(event), self.arrivals[side]);
        self.arrivals[side] += 1;
        if side == Side::B {
            let own = RowOfB {
                tick,
                last: saturated(last),
                row,
                serial,
                is_seen,
            };
            return self.queue.push_back((key, own));
        }

        let first = i128::from(tick);
        let (from, to) = match &self.exact_bounds {
            Some(bounds) => {
                let window = bounds.around(Stretch { first, last });
                (window.first, window.last)
            }
            None => (first + self.bounds.lower, last + self.bounds.upper),
        };
        // Only an open range lasts until a time that is past all ticks, and no other range has the greatest as its last.
        let holds_time =
            from <= to && to >= i64::MIN.into() && (from <= i64::MAX.into() || self.b_has_ends);
        let place = self.windows.open(RowOfA {
            tick,
            row,
            key,
            serial,
            from: holds_time.then(|| saturated(from)),
        });
        self.closing.push(Reverse((saturated(to), serial, place)));
    }

    fn decide_after(&mut self, last: Event, out: &mut Outcomes) {
        self.windows.now = last.tick.into();
        self.decide(self.windows.now + i128::from(last.side == Side::A), out);
    }

    /// No row of B that is still to come is before `earliest_b`.
    fn decide(&mut self, earliest_b: i128, out: &mut Outcomes) {
        // A window that is still to come must not find rows that are past its end.
        let latest = (earliest_b - 1).min(self.windows.now + self.least_upper);
        while let Some(&Reverse((end, _, place))) = self.closing.peek()
            && i128::from(end) <= latest
        {
            self.closing.pop();
            self.enter_until(end.into());
            match self.windows.close(place, self.returns_empty_windows) {
                (row, true) => out.alone(Side::A, row, Status::Matched),
                (row, false) => out.expire(Side::A, row),
            }
        }
        self.enter_until(latest);
    }

    #[inline]
    fn enter_until(&mut self, time: i128) {
        while let Some((key, row)) = self.queue.pop_front_if(|(_, b)| i128::from(b.tick) <= time) {
            self.windows.enter(key, row);
        }
    }
}

impl Rule for Aggregating {
    fn prepare(&mut self, keys: usize, _: usize, _: &mut Outcomes) {
        self.windows.cover(keys);
    }

    fn expect_ranges(&mut self, side: Side, first_row: RowRef, ticks: Vec<i128>) {
        self.lasts[side] = Lasts { first_row, ticks };
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.push_all(&[event], 0, out);
    }

    fn push_all(&mut self, events: &[Event], _: usize, out: &mut Outcomes) -> usize {
        events.iter().for_each(|event| self.add(*event, false));
        if let Some(last) = events.last() {
            self.decide_after(*last, out);
        }
        events.len()
    }

    fn restore(&mut self, event: Event, marks: Marks, out: &mut Outcomes) {
        self.add(event, marks.is_matched);
        self.decide_after(event, out);
    }

    fn set_aside(&mut self, Single { side, row, status }: Single, out: &mut Outcomes) {
        out.reject(side, row, status);
        if side == Side::A && self.returns_empty_windows {
            self.windows.add_empty();
        }
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.windows.now = self.windows.now.max(time);
        self.decide(self.windows.now, out);
    }

    fn range_windows(&mut self) -> Option<&mut RangeWindows> {
        Some(&mut self.windows)
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        self.windows.visit(visitor);
        for (key, b) in &mut self.queue {
            visitor(Side::B, *key, b.tick, &mut b.row);
        }
    }

    fn list_held(&mut self, held: &mut Vec<HeldRow>) {
        self.windows.list_held(held);
        held.extend(self.queue.iter().map(|(_, b)| b.held()));
    }

    fn waiting(&self) -> usize {
        self.windows.waiting() + self.queue.len()
    }

    fn heap_bytes(&self) -> usize {
        self.windows.heap_bytes()
            + self.closing.capacity() * size_of::<(i64, Serial, usize)>()
            + self.queue.capacity() * size_of::<(KeyId, RowOfB)>()
    }
}
