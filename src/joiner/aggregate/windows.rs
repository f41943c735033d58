//! The rows of B, and the frames that slide over them.
//!
//! All frames share one ring of rows, which holds just those of the widest. That frame goes first, and says whether a
//! row of A is returned. The others then catch up with the rows that it has returned, one frame after another.
//!
//! A key can keep one row outside the ring: the last that was dropped from it. That is its prevailing row, or without
//! a lower bound its stand-in.

use std::collections::VecDeque;
use std::ops::Range;

use super::frame::{Frame, Inside, NO_SERIAL, RowOfB, Window};
use super::rounds::{Entered, Left, Rounds, WindowCounts, WindowRows};
use super::serials::{Serial, Serials};
use super::settings::WindowSettings;
use crate::joiner::event::{Event, KeyId, RowRef};
use crate::joiner::held::HeldRow;
use crate::joiner::outcomes::Outcome;
use crate::spec::Side;

/// How far back a window goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// To the lower bound of its frame.
    Lower,
    /// To the first row. No row is kept once the aggregates have seen it.
    AllSummarized,
    /// The same, but each key's last row is kept. In a checkpoint it stands in for all of them, and holds the key.
    StandIns,
    /// To the first row, and all are kept.
    AllKept,
}

/// The rows of one key that its stand-in stands for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Summarized {
    pub rows: usize,
    /// Those that no row of A has seen, and that have no status yet.
    pub unseen: usize,
}

/// A row of A that this round returns.
#[derive(Debug, Clone, Copy)]
struct Returned {
    row: RowRef,
    /// `None` if it cannot match.
    key: Option<KeyId>,
    tick: i64,
}

#[derive(Debug)]
pub(crate) struct Windows {
    extent: Extent,
    rows: Serials<RowOfB>,
    pub frames: Vec<Frame>,
    /// Its place among them.
    widest: usize,
    reports_left: bool,
    /// For stand-ins and prevailing rows: each key's last row that was dropped from the ring, with its tick.
    last_dropped: Vec<Option<(i64, RowRef)>>,
    /// So many of the next rows to be restored are stand-ins.
    restoring: VecDeque<Summarized>,
    returned: Vec<Returned>,
}

impl Windows {
    pub fn new(extent: Extent, settings: &WindowSettings) -> Self {
        let all = Vec::from_iter(settings.frames.iter().map(|frame| frame.bounds));
        let widest = (0..all.len()).max_by_key(|own| all[*own].upper - all[*own].lower);
        let frames = (0..all.len()).map(|own| {
            let lower = (extent == Extent::Lower).then_some(all[own].lower);
            Frame::new(
                lower,
                all[own].upper,
                Some(own) == widest,
                settings.prevailing,
            )
        });
        Self {
            extent,
            rows: Serials::default(),
            frames: frames.collect(),
            widest: widest.unwrap_or_default(),
            reports_left: settings.reads.leaving,
            last_dropped: Vec::new(),
            restoring: VecDeque::new(),
            returned: Vec::new(),
        }
    }

    #[inline]
    fn widest(&self) -> &Frame {
        &self.frames[self.widest]
    }

    /// Key ids are below this.
    pub fn key_limit(&self) -> usize {
        self.widest().keys.len()
    }

    /// Of a row that some frame has held in this round.
    #[inline]
    pub fn key_of(&self, serial: Serial) -> KeyId {
        self.rows[serial].key
    }

    /// A key can have a summary, and no row that is kept.
    pub fn has_rows_of(&self, key: usize) -> bool {
        self.widest()
            .keys
            .get(key)
            .is_some_and(|inside| inside.rows > 0)
    }

    /// The keys that have a stand-in, in the order in which those are listed among the held rows.
    pub fn summarized(&self) -> Vec<(KeyId, Summarized)> {
        let of_key = |(_, key, _)| {
            let Inside { rows, unseen, .. } = self.widest().keys[key as usize];
            (key, Summarized { rows, unseen })
        };
        match self.extent {
            Extent::StandIns => self
                .last_dropped_by_time()
                .into_iter()
                .map(of_key)
                .collect(),
            _ => Vec::new(),
        }
    }

    fn last_dropped_by_time(&self) -> Vec<(i64, KeyId, RowRef)> {
        let keys = (0..).zip(&self.last_dropped);
        let mut all =
            Vec::from_iter(keys.filter_map(|(key, own)| own.map(|(tick, row)| (tick, key, row))));
        all.sort_unstable();
        all
    }

    /// The first rows of B that are restored will be the stand-ins for these.
    pub fn expect_stand_ins(&mut self, summarized: &[Summarized]) {
        self.restoring.extend(summarized);
    }

    /// After a restored row of B is added. A stand-in had entered before the checkpoint, and so enters at once.
    pub(in crate::joiner) fn enter_if_stand_in(&mut self, key: KeyId) {
        if let Some(Summarized { rows, unseen }) = self.restoring.pop_front() {
            let only = &mut self.frames[self.widest];
            only.enter(&mut self.rows);
            let inside = &mut only.keys[key as usize];
            inside.rows += rows - 1;
            inside.unseen += unseen;
        }
    }

    pub(in crate::joiner) fn cover(&mut self, keys: usize) {
        self.frames.iter_mut().for_each(|frame| frame.cover(keys));
    }

    /// It does nothing with a row of A.
    #[inline]
    pub(in crate::joiner) fn add(&mut self, event: Event, was_seen: bool) {
        let Event {
            side,
            key,
            tick,
            row,
        } = event;
        let row = RowOfB {
            tick,
            row,
            key,
            was_seen,
            later: NO_SERIAL,
        };
        self.rows.push_if(row, side == Side::B);
    }

    /// Says whether the widest window of a row of A has rows. If so, or if it `keeps_empty`, the row is returned.
    #[inline(always)]
    pub(in crate::joiner) fn look(
        &mut self,
        key: KeyId,
        tick: i64,
        row: RowRef,
        keeps_empty: bool,
    ) -> bool {
        let widest = &mut self.frames[self.widest];
        widest.slide_to(tick.into(), &mut self.rows);
        let window = widest.look(key, tick.into(), &self.rows);
        if keeps_empty || window.rows > 0 {
            widest.decided.push(window);
            let key = Some(key);
            self.returned.push(Returned { row, key, tick });
        }
        window.rows > 0
    }

    /// For a row of A that cannot match, and is returned.
    pub(in crate::joiner) fn add_empty(&mut self, row: RowRef) {
        self.frames[self.widest].decided.push(Window::EMPTY);
        self.returned.push(Returned {
            row,
            key: None,
            tick: 0,
        });
    }

    /// Gives the returned rows their other windows, and moves all frames on to `time`, which none is past.
    pub(in crate::joiner) fn slide_to(&mut self, time: i128) {
        self.frames[self.widest].slide_to(time, &mut self.rows);
        for frame in &mut self.frames {
            for &Returned { key, tick, .. } in &self.returned[frame.decided.len()..] {
                let window = key.map_or(Window::EMPTY, |key| {
                    frame.slide_to(tick.into(), &mut self.rows);
                    frame.look(key, tick.into(), &self.rows)
                });
                frame.decided.push(window);
            }
            frame.slide_to(time, &mut self.rows);
        }
    }

    /// The rows in the ring from here on are still needed.
    fn first_kept(&self) -> Serial {
        match self.extent {
            Extent::AllKept => self.rows.first(),
            _ => self.widest().first_needed(),
        }
    }

    pub(in crate::joiner) fn visit(
        &mut self,
        visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef),
    ) {
        for (key, last) in (0..).zip(&mut self.last_dropped) {
            if let Some((tick, row)) = last {
                visitor(Side::B, key, *tick, row);
            }
        }
        for serial in self.rows.first()..self.rows.end() {
            let row = &mut self.rows[serial];
            visitor(Side::B, row.key, row.tick, &mut row.row);
        }
    }

    /// Between two rounds.
    pub(in crate::joiner) fn list_held(&self, held: &mut Vec<HeldRow>) {
        let widest = self.widest();
        for (tick, key, row) in self.last_dropped_by_time() {
            // The status of a stand-in is counted among those of the rows that it stands for.
            let in_force = widest.in_force.as_ref().and_then(|all| all[key as usize]);
            let mut listed = HeldRow::new(Side::B, tick, row);
            listed.marks.is_matched = in_force.is_none_or(|own| !own.is_unseen);
            held.push(listed);
        }
        let mut seen = Vec::from_iter(widest.keys.iter().map(|inside| inside.rows - inside.unseen));
        for serial in self.rows.first()..self.rows.end() {
            let row = &self.rows[serial];
            let mut listed = HeldRow::new(Side::B, row.tick, row.row);
            let seen = &mut seen[row.key as usize];
            listed.marks.is_matched = (*seen > 0 && serial < widest.now.entered) || row.was_seen;
            *seen = seen.saturating_sub(1);
            held.push(listed);
        }
    }

    pub(in crate::joiner) fn waiting(&self) -> usize {
        (self.rows.end() - self.first_kept()) as usize
    }

    pub(in crate::joiner) fn heap_bytes(&self) -> usize {
        self.rows.heap_bytes()
            + self.frames.iter().map(Frame::heap_bytes).sum::<usize>()
            + size_of_val(self.last_dropped.as_slice())
    }
}

impl WindowRows for Windows {
    fn entered(&self) -> Range<Serial> {
        self.widest().entered()
    }

    #[inline]
    fn entered_row(&self, serial: Serial) -> Entered {
        let RowOfB { key, row, .. } = self.rows[serial];
        Entered { key, serial, row }
    }

    #[inline]
    fn size_of(&self, frame: usize, window: usize) -> usize {
        self.frames[frame].decided[window].rows
    }

    fn rows_in(&self, frame: usize, window: usize) -> impl Iterator<Item = Outcome> {
        let (own, row_of_a) = (
            self.frames[frame].decided[window],
            self.returned[window].row,
        );
        let prevailing = match own.prevailing {
            NO_SERIAL => None,
            serial if self.rows.holds(serial) => Some(self.rows[serial].row),
            _ => self.last_dropped[own.key as usize].map(|(_, row)| row),
        };
        let mut next = own.first;
        let within_bounds = (0..own.rows_within_bounds()).map(move |_| {
            let row = &self.rows[next];
            next = row.later;
            row.row
        });
        let all = prevailing.into_iter().chain(within_bounds);
        all.map(move |row| Outcome::of(Side::A, row_of_a, row))
    }

    #[inline]
    fn serials_in(&self, frame: usize, window: usize) -> (KeyId, Range<Serial>) {
        let own = &self.frames[frame].decided[window];
        let (first, last) = match own.rows_within_bounds() {
            0 => (own.prevailing, own.prevailing),
            _ => (own.first.min(own.prevailing), own.last),
        };
        (own.key, first..last + 1)
    }
}

impl Rounds for Windows {
    fn decided(&self) -> usize {
        self.returned.len()
    }

    fn take_counts(&mut self) -> WindowCounts {
        std::mem::take(&mut self.frames[self.widest].counts)
    }

    fn end_round(&mut self) -> Vec<Left> {
        let (dropped, prevailing) = (
            self.rows.first()..self.first_kept(),
            self.widest().holds_prevailing(),
        );
        if prevailing || self.extent == Extent::StandIns {
            self.last_dropped.resize(self.key_limit(), None);
            for serial in dropped.clone() {
                let RowOfB { tick, row, key, .. } = self.rows[serial];
                self.last_dropped[key as usize] = Some((tick, row));
            }
        }
        let left = match self.reports_left {
            false => Vec::new(),
            true => Vec::from_iter(self.widest().left().map(|serial| Left {
                key: self.rows[serial].key,
                needed_from: serial + Serial::from(!prevailing),
                row: Some(self.rows[serial].row),
            })),
        };
        self.rows.drop_before(dropped.end);
        self.frames.iter_mut().for_each(Frame::end_round);
        self.returned.clear();
        left
    }
}
