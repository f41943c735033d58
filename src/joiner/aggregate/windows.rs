//! The rows of B, and the frames that slide over them.
//!
//! All frames share one queue of rows, which holds just those of the widest. That frame says whether a row of A is
//! returned, and gives the rows of B their statuses.
//!
//! A key can keep one row outside the queue: the last that was dropped from it. That is its prevailing row, or without
//! a lower bound its stand-in.

use std::collections::VecDeque;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::chains::Chains;
use super::edge::{Edge, InLine, RowOfB};
use super::frame::{Frame, NO_SERIAL, Window};
use super::rounds::{Entered, Left, Rounds, WindowCounts, WindowRows};
use super::serials::{Serial, pieces};
use super::settings::WindowSettings;
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::held::HeldRow;
use crate::joiner::outcomes::{Outcome, Outcomes};
use crate::spec::{Side, Status};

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

#[derive(Debug)]
pub(crate) struct Windows {
    extent: Extent,
    chains: Chains,
    edges: Vec<Edge>,
    pub frames: Vec<Frame>,
    /// Its place among them.
    widest: usize,
    returns_empty: bool,
    reports_left: bool,
    /// For stand-ins and prevailing rows: each key's last row that was dropped from the queue, with its tick.
    last_dropped: Vec<Option<(i64, RowRef)>>,
    /// So many of the next rows to be restored are stand-ins.
    restoring: VecDeque<Summarized>,
    /// The rows of A that this round returns.
    returned: Vec<RowRef>,
}

impl Windows {
    pub fn new(extent: Extent, settings: &WindowSettings) -> Self {
        let (all, mut edges) = (
            Vec::from_iter(settings.frames.iter().map(|own| own.bounds)),
            Vec::new(),
        );
        let mut edge_at = |offset| {
            let known = edges.iter().position(|own: &Edge| own.is_at(offset));
            known.unwrap_or_else(|| {
                edges.push(Edge::new(offset));
                edges.len() - 1
            })
        };
        let frames = all.iter().map(|&bounds| {
            let lower = (extent == Extent::Lower).then(|| edge_at(bounds.lower - 1));
            Frame::new(bounds, lower, edge_at(bounds.upper), settings.prevailing)
        });
        Self {
            extent,
            chains: Chains::default(),
            frames: frames.collect(),
            edges,
            widest: (0..all.len())
                .max_by_key(|own| all[*own].upper - all[*own].lower)
                .unwrap_or_default(),
            returns_empty: settings.returns_empty,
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
        self.edges[0].by_key.all().len()
    }

    /// Of a row that some frame has held in this round.
    #[inline]
    pub fn key_of(&self, serial: Serial) -> KeyId {
        self.chains.rows[serial].key
    }

    /// Without a lower bound, a key can have a summary, and no row that is kept.
    pub fn has_summary_of(&self, key: usize) -> bool {
        let entered = self.edges[self.widest().upper_edge].by_key.all().get(key);
        self.extent != Extent::Lower && entered.is_some_and(|own| own.rows > 0)
    }

    /// The keys that have a stand-in, in the order in which those are listed among the held rows.
    pub fn summarized(&self) -> Vec<(KeyId, Summarized)> {
        let of_key = |(_, key, _)| {
            let rows = self.edges[self.widest().upper_edge].by_key[key].rows;
            let unseen = rows - self.chains.settled(key);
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
    pub(in crate::joiner) fn note_restored(&mut self, key: KeyId, has_status: bool) {
        let Some(Summarized { rows, unseen }) = self.restoring.pop_front() else {
            return self.chains.expect(key, 1, has_status.into());
        };
        self.chains.expect(key, rows, rows - unseen);
        self.chains.link();
        self.edges[self.frames[self.widest].upper_edge].pass_next(&self.chains.rows);
    }

    /// A row that is set aside looks at the first key, so there always is one.
    pub(in crate::joiner) fn cover(&mut self, keys: usize) {
        self.chains.cover(keys.max(1));
        (self.edges.iter_mut()).for_each(|edge| edge.by_key.cover(keys));
        self.frames.iter_mut().for_each(|frame| frame.cover(keys));
    }

    /// Takes rows of B, each as its key, its tick and its handle.
    #[inline]
    pub(in crate::joiner) fn add(
        &mut self,
        rows: impl ExactSizeIterator<Item = (KeyId, i64, RowRef)>,
    ) {
        self.chains.rows.extend(rows.map(|(key, tick, row)| RowOfB {
            tick,
            row,
            key,
            rank: 0,
            to_later: 0,
        }));
    }

    /// Decides the windows of these rows. Every row of B in them must have been added.
    pub(in crate::joiner) fn answer(&mut self, asking: &[InLine], out: &mut Outcomes) {
        self.chains.link();
        (self.edges.iter_mut()).for_each(|edge| edge.go_by(asking, &self.chains.rows));
        for frame in &mut self.frames {
            frame.follow(&self.edges, &self.chains);
            frame.decide(asking, &self.edges, &self.chains);
        }

        let (widest, start) = (&self.frames[self.widest], self.returned.len());
        let windows = &widest.decided[start..];
        self.chains.count_windows(
            asking,
            windows.iter().map(|own| own.rows),
            &self.edges[widest.upper_edge].found,
        );
        let lists_all = self.returns_empty || out.reports(Side::A);
        let (outcomes, mut kept) = (out.spare(asking.len()), 0);
        for (a, window) in asking.iter().zip(windows) {
            let own = select_unpredictable(window.rows > 0, Status::Matched, Status::Unmatched);
            outcomes[kept] = Outcome::alone(Side::A, a.row, a.set_aside.unwrap_or(own));
            kept += usize::from(lists_all || window.rows > 0 || a.set_aside.is_some());
        }
        out.keep(kept, kept);
        self.returned.extend(asking.iter().map(|a| a.row));
        if !self.returns_empty {
            self.keep_matched(start);
        }
        self.let_leave();
    }

    /// For a row of A that cannot match, and leaves at once.
    pub(in crate::joiner) fn reject(&mut self, row: RowRef, status: Status, out: &mut Outcomes) {
        out.reject(Side::A, row, status);
        if self.returns_empty {
            self.returned.push(row);
            (self.frames.iter_mut()).for_each(|frame| frame.decided.push(Window::EMPTY));
        }
    }

    /// Takes back the rows from this place on whose windows are empty.
    fn keep_matched(&mut self, start: usize) {
        fn keep<T: Copy>(all: &mut Vec<T>, start: usize, are_kept: &[bool]) {
            let mut kept = start;
            for (place, is_kept) in (start..).zip(are_kept) {
                all[kept] = all[place];
                kept += usize::from(*is_kept);
            }
            all.truncate(kept);
        }
        let are_matched = Vec::from_iter(
            self.widest().decided[start..]
                .iter()
                .map(|own| own.rows > 0),
        );
        keep(&mut self.returned, start, &are_matched);
        (self.frames.iter_mut()).for_each(|frame| keep(&mut frame.decided, start, &are_matched));
    }

    /// Moves on to where a row of A at `time` would look, unless it is past that.
    pub(in crate::joiner) fn slide_to(&mut self, time: i128) {
        self.chains.link();
        (self.edges.iter_mut()).for_each(|edge| edge.move_to(time, &self.chains.rows));
        for frame in &mut self.frames {
            frame.follow(&self.edges, &self.chains);
            frame.seal(time, &self.chains);
        }
        self.let_leave();
    }

    fn let_leave(&mut self) {
        let widest = &self.frames[self.widest];
        if let Some(lower) = widest.lower_edge {
            (self.chains).leave(&self.edges[lower], widest.holds_prevailing());
        }
    }

    /// The rows in the queue from here on are still needed.
    fn first_kept(&self) -> Serial {
        match self.extent {
            Extent::AllKept => self.chains.rows.first(),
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
        let rows = &mut self.chains.rows;
        for piece in pieces(rows.first()..rows.end()) {
            for row in rows.piece_mut(piece) {
                visitor(Side::B, row.key, row.tick, &mut row.row);
            }
        }
    }

    /// Between two rounds.
    pub(in crate::joiner) fn list_held(&self, held: &mut Vec<HeldRow>) {
        let has_status = |key: KeyId, rank: usize| rank <= self.chains.settled(key);
        for (tick, key, row) in self.last_dropped_by_time() {
            // The status of a stand-in is counted among those of the rows that it stands for.
            let lower = self.widest().lower_edge.map(|own| &self.edges[own]);
            let mut listed = HeldRow::new(Side::B, tick, row);
            listed.marks.is_matched = lower.is_none_or(|own| has_status(key, own.by_key[key].rows));
            held.push(listed);
        }
        for serial in self.chains.rows.first()..self.chains.rows.end() {
            let RowOfB {
                tick,
                row,
                key,
                rank,
                ..
            } = self.chains.rows[serial];
            let mut listed = HeldRow::new(Side::B, tick, row);
            listed.marks.is_matched = has_status(key, rank);
            held.push(listed);
        }
    }

    pub(in crate::joiner) fn waiting(&self) -> usize {
        (self.chains.rows.end() - self.first_kept()) as usize
    }

    pub(in crate::joiner) fn heap_bytes(&self) -> usize {
        self.chains.heap_bytes()
            + self.edges.iter().map(Edge::heap_bytes).sum::<usize>()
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
        let RowOfB { key, row, .. } = self.chains.rows[serial];
        Entered { key, serial, row }
    }

    #[inline]
    fn size_of(&self, frame: usize, window: usize) -> usize {
        self.frames[frame].decided[window].rows
    }

    fn rows_in(&self, frame: usize, window: usize) -> impl Iterator<Item = Outcome> {
        let (own, row_of_a) = (self.frames[frame].decided[window], self.returned[window]);
        let prevailing = match own.prevailing {
            NO_SERIAL => None,
            serial if self.chains.rows.holds(serial) => Some(self.chains.rows[serial].row),
            _ => self.last_dropped[own.key as usize].map(|(_, row)| row),
        };
        let mut next = own.first;
        let within_bounds = (0..own.rows_within_bounds()).map(move |_| {
            let row = self.chains.rows[next].row;
            next = self.chains.later_than(next);
            row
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
        std::mem::take(&mut self.chains.counts)
    }

    fn end_round(&mut self) -> Vec<Left> {
        let (dropped, prevailing) = (
            self.chains.rows.first()..self.first_kept(),
            self.widest().holds_prevailing(),
        );
        if prevailing || self.extent == Extent::StandIns {
            self.last_dropped.resize(self.key_limit(), None);
            for serial in dropped.clone() {
                let RowOfB { tick, row, key, .. } = self.chains.rows[serial];
                self.last_dropped[key as usize] = Some((tick, row));
            }
        }
        let left = match self.reports_left {
            false => Vec::new(),
            true => Vec::from_iter(self.widest().left().map(|serial| Left {
                key: self.chains.rows[serial].key,
                needed_from: serial + Serial::from(!prevailing),
                row: Some(self.chains.rows[serial].row),
            })),
        };
        self.chains.rows.drop_before(dropped.end);
        self.frames.iter_mut().for_each(Frame::end_round);
        self.returned.clear();
        left
    }
}
