//! The rule of the aggregating join: the rows of A wait in line, each until no further row of B can
//! fall within its bounds.
//!
//! It makes no pairs. For each row of A that it returns, it notes a window of B's rows for each frame, in the same order,
//! and the engine computes the aggregates over those.

use super::aggregate::{Extent, InLine, Serials, WindowSettings, Windows, pieces};
use super::event::{Event, KeyId, RowRef};
use super::held::{HeldRow, Marks};
use super::merge::Columns;
use super::outcomes::{Outcomes, Single};
use super::rule::Rule;
use crate::spec::{PerSide, Side};

/// At equal times it must get B before A.
#[derive(Debug)]
pub(crate) struct Slide {
    upper: i128,
    /// A row that cannot match waits its turn, so that the output is in A's order.
    keeps_places: bool,
    now: i128,
    line: Serials<InLine>,
    windows: Windows,
}

impl Slide {
    pub fn new(extent: Extent, upper: i128, settings: &WindowSettings, keeps_places: bool) -> Self {
        Self {
            keeps_places,
            upper,
            now: i64::MIN.into(),
            line: Serials::default(),
            windows: Windows::new(extent, settings),
        }
    }

    fn add(
        &mut self,
        Event {
            side,
            key,
            tick,
            row,
        }: Event,
    ) {
        match side {
            Side::A => self.line.push(InLine::new(key, tick, row)),
            Side::B => self.windows.add([(key, tick, row)].into_iter()),
        }
    }

    /// The last row that has come is of this side and tick.
    fn decide_after(&mut self, side: Side, tick: i64, out: &mut Outcomes) {
        self.now = tick.into();
        self.decide(self.now + i128::from(side == Side::A), out);
    }

    /// No row of B that is still to come is before `earliest_b`.
    fn decide(&mut self, earliest_b: i128, out: &mut Outcomes) {
        for piece in pieces(self.line.first()..self.line.end()) {
            let rows = self.line.piece(piece.clone());
            let ready = rows.partition_point(|a| i128::from(a.tick) + self.upper < earliest_b);
            self.windows.answer(&rows[..ready], out);
            self.line.drop_before(piece.start + ready as u64);
            if self.line.first() < piece.end {
                break;
            }
        }
    }
}

impl Rule for Slide {
    fn prepare(&mut self, keys: usize, _: usize, out: &mut Outcomes) {
        self.windows.cover(keys);
        self.advance(self.now, out);
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.add(event);
        self.decide_after(event.side, event.tick, out);
    }

    fn restore(&mut self, event: Event, marks: Marks, out: &mut Outcomes) {
        self.add(event);
        if event.side == Side::B {
            self.windows.note_restored(event.key, marks.is_matched);
        }
        self.decide_after(event.side, event.tick, out);
    }

    fn reads_columns(&self, _: &Outcomes) -> bool {
        true
    }

    fn push_columns(&mut self, rows: PerSide<Columns>, _: Side, out: &mut Outcomes) {
        self.line.extend(
            rows.a
                .iter()
                .map(|(key, tick, row)| InLine::new(key, tick, row)),
        );
        self.windows.add(rows.b.iter());
        match (rows.a.ticks.last(), rows.b.ticks.last()) {
            (Some(&a), b) if b <= Some(&a) => self.decide_after(Side::A, a, out),
            (_, Some(&b)) => self.decide_after(Side::B, b, out),
            _ => {}
        }
    }

    fn set_aside(&mut self, Single { side, row, status }: Single, out: &mut Outcomes) {
        if side == Side::B {
            return out.reject(side, row, status);
        }
        match (self.line.first()..self.line.end()).next_back() {
            Some(last) if self.keeps_places => {
                let (tick, set_aside) = (self.line[last].tick, Some(status));
                self.line.push(InLine {
                    tick,
                    row,
                    key: 0,
                    set_aside,
                });
            }
            _ => self.windows.reject(row, status, out),
        }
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
