//! The rule of the aggregating join where windows do not slide, since rows have ends or a bound is a calendar length.
//!
//! A row of A waits until no further row of B can start within its window. So the rows leave in the order in which their
//! windows end, and a long one holds back no other. The rows of B wait in a queue, and enter [`RangeWindows`] once every
//! window that ends before their start is closed.

use std::collections::VecDeque;

use super::deadlines::{Deadlines, Due};
use super::lasts::Lasts;
use crate::joiner::aggregate::{RangeWindows, RowOfA, RowOfB, Serial, Span, WindowSettings};
use crate::joiner::event::{Event, KeyId, RowRef, saturated};
use crate::joiner::exact_bounds::Stretch;
use crate::joiner::held::{HeldRow, Marks};
use crate::joiner::outcomes::{Outcomes, Single};
use crate::joiner::rule::Rule;
use crate::spec::{Bounds, PerSide, Side, Status};

/// At equal times it must get B before A.
#[derive(Debug)]
pub(crate) struct Aggregating {
    settings: WindowSettings,
    /// No row's last window ends earlier than this after its row's time.
    least_upper: i128,
    lasts: PerSide<Lasts>,
    arrivals: PerSide<Serial>,
    /// The place of each open window, by its end.
    closing: Deadlines<usize>,
    /// Room for the work of one call.
    due: Due<usize>,
    by_side: PerSide<Vec<Event>>,
    queue: VecDeque<(KeyId, RowOfB)>,
    windows: RangeWindows,
}

impl Aggregating {
    pub fn new(bounds: Bounds, least_upper: i128, settings: WindowSettings) -> Self {
        Self {
            least_upper,
            lasts: PerSide::default(),
            arrivals: PerSide::default(),
            closing: Deadlines::default(),
            due: Due::default(),
            by_side: PerSide::default(),
            queue: VecDeque::new(),
            windows: RangeWindows::new(bounds.lower, &settings),
            settings,
        }
    }

    /// Takes rows in time order, and decides what they allow.
    fn take(&mut self, events: &[Event], is_seen: bool, out: &mut Outcomes) {
        let Some(last) = events.last() else {
            return;
        };
        self.windows.now = last.tick.into();
        let latest = self.latest_to_close(self.windows.now + i128::from(last.side == Side::A));

        // The side of a row is a coin flip, so each is written to both lists and only kept in one.
        let mut sides = std::mem::take(&mut self.by_side);
        sides
            .iter_mut()
            .for_each(|own| own.resize(own.len().max(events.len()), *last));
        let mut of_a = 0;
        for (before, event) in events.iter().enumerate() {
            (sides.a[of_a], sides.b[before - of_a]) = (*event, *event);
            of_a += usize::from(event.side == Side::A);
        }
        sides.a[..of_a]
            .iter()
            .for_each(|event| self.open(*event, latest));
        let of_b = sides.b[..events.len() - of_a].iter().zip(self.arrivals.b..);
        self.queue.extend(of_b.map(|(&event, serial)| {
            let last = saturated(self.lasts.b.of(event));
            let Event { key, tick, row, .. } = event;
            (
                key,
                RowOfB {
                    tick,
                    last,
                    row,
                    serial,
                    is_seen,
                },
            )
        }));
        self.arrivals.b += (events.len() - of_a) as Serial;
        self.by_side = sides;
        self.close_until(latest, out);
    }

    /// Opens the windows of a row of A. Those that end by `latest` are about to be closed.
    #[inline]
    fn open(&mut self, event: Event, latest: i128) {
        let Event { key, tick, row, .. } = event;
        let (last, serial) = (self.lasts.a.of(event), self.arrivals.a);
        self.arrivals.a += 1;
        let (own, mut end) = (
            Stretch {
                first: tick.into(),
                last,
            },
            i128::MIN,
        );
        // An open range lasts until a time that is past all ticks, and the last row of all prevails there. No other
        // range has the greatest tick as its last.
        let reaches_past_ticks = self.settings.b_has_ends || self.settings.prevailing;
        let spans = self.settings.frames.iter().map(|frame| {
            let Stretch { first, last } = frame.around(own);
            end = end.max(last);
            let holds_time = first <= last
                && last >= i64::MIN.into()
                && (first <= i64::MAX.into() || reaches_past_ticks);
            holds_time.then(|| Span {
                from: saturated(first),
                to: saturated(last),
            })
        });
        let place = self.windows.open(
            RowOfA {
                tick,
                row,
                key,
                serial,
            },
            spans,
        );
        match saturated(end) {
            end if i128::from(end) <= latest => self.due.push(end, serial, place),
            end => self.closing.push(end, serial, place),
        }
    }

    /// The latest end of a window that can be closed, if no row of B that is still to come is before `earliest_b`.
    fn latest_to_close(&self, earliest_b: i128) -> i128 {
        // A window that is still to come must not find rows that are past its end.
        (earliest_b - 1).min(self.windows.now + self.least_upper)
    }

    fn close_until(&mut self, latest: i128, out: &mut Outcomes) {
        let mut due = std::mem::take(&mut self.due);
        while let Some((end, serial, place)) = self.closing.pop_before(latest + 1) {
            due.push(end, serial, place);
        }
        for (end, place) in due.drain() {
            self.enter_until(end.into());
            match self.windows.close(place, self.settings.returns_empty) {
                (row, true) => out.alone(Side::A, row, Status::Matched),
                (row, false) => out.expire(Side::A, row),
            }
        }
        self.due = due;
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
        self.take(&[event], false, out);
    }

    fn push_all(&mut self, events: &[Event], _: usize, out: &mut Outcomes) -> usize {
        self.take(events, false, out);
        events.len()
    }

    fn restore(&mut self, event: Event, marks: Marks, out: &mut Outcomes) {
        self.take(&[event], marks.is_matched, out);
    }

    fn set_aside(&mut self, Single { side, row, status }: Single, out: &mut Outcomes) {
        out.reject(side, row, status);
        if side == Side::A && self.settings.returns_empty {
            self.windows.add_empty();
        }
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.windows.now = self.windows.now.max(time);
        self.close_until(self.latest_to_close(self.windows.now), out);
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
            + self.closing.heap_bytes()
            + self.due.heap_bytes()
            + self.queue.capacity() * size_of::<(KeyId, RowOfB)>()
    }
}
