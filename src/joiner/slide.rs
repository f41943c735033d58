//! The rule of the aggregating join: the rows of A wait in line, each until no further row of B can
//! fall within its bounds.

use std::collections::VecDeque;

use super::aggregate::{Extent, Window, Windows};
use super::event::{Event, KeyId, RowRef};
use super::outcomes::{Outcomes, Single};
use super::rule::Rule;
use crate::spec::{How, Side, Status};

#[derive(Debug, Clone, Copy)]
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
    now: i128,
    line: VecDeque<RowOfA>,
    windows: Windows,
}

impl Slide {
    pub fn new(extent: Extent, upper: i128, how: How) -> Self {
        Self {
            upper,
            returns_empty_windows: how.keeps_single(Side::A),
            now: i64::MIN.into(),
            line: VecDeque::new(),
            windows: Windows::new(extent, upper),
        }
    }

    /// No row of B that is still to come is before `earliest_b`.
    #[inline]
    fn decide(&mut self, earliest_b: i128, out: &mut Outcomes) {
        let latest = earliest_b - 1 - self.upper;
        let is_due = |a: &mut RowOfA| a.set_aside.is_some() || i128::from(a.tick) <= latest;
        while let Some(a) = self.line.pop_front_if(is_due) {
            let mut window = Window::default();
            if a.set_aside.is_none() {
                self.windows.slide_to(a.tick.into());
                window = self.windows.look(a.key);
            }

            match a.set_aside {
                Some(status) => out.reject(Side::A, a.row, status),
                None if window.rows > 0 => out.matched_alone(a.row),
                None => out.expire(Side::A, a.row),
            }
            if window.rows > 0 || self.returns_empty_windows {
                self.windows.decided.push(window);
            }
        }
    }
}

impl Rule for Slide {
    fn prepare(&mut self, keys: usize, _: usize, out: &mut Outcomes) {
        self.windows.cover(keys);
        self.advance(self.now, out);
    }

    #[inline]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        let Event {
            side,
            key,
            tick,
            row,
        } = event;
        match side {
            Side::A => self.line.push_back(RowOfA {
                tick,
                row,
                key,
                set_aside: None,
            }),
            Side::B => self.windows.add(event),
        }
        self.now = tick.into();
        self.decide(self.now + i128::from(side == Side::A), out);
    }

    fn set_aside(&mut self, Single { side, row, status }: Single, out: &mut Outcomes) {
        if side == Side::B {
            return out.reject(side, row, status);
        }
        self.line.push_back(RowOfA {
            tick: 0,
            row,
            key: 0,
            set_aside: Some(status),
        });
        self.decide(self.now, out);
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.now = self.now.max(time);
        self.decide(self.now, out);
        // So the rows of B leave even while no row of A comes.
        self.windows
            .slide_to(self.now.min(self.now - 1 - self.upper));
    }

    fn windows(&mut self) -> Option<&mut Windows> {
        Some(&mut self.windows)
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef)) {
        for a in &mut self.line {
            visitor(Side::A, a.key, &mut a.row);
        }
        self.windows.visit(visitor);
    }

    fn waiting(&self) -> usize {
        self.line.len() + self.windows.waiting()
    }

    fn heap_bytes(&self) -> usize {
        self.line.capacity() * size_of::<RowOfA>() + self.windows.heap_bytes()
    }
}
