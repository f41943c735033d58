//! Windows that do not slide: those of ranges, and those of calendar lengths.
//!
//! The rule closes the windows in the order of their ends, and lets a row of B enter only once it is not past the end of
//! any that is open. So a window is just its key's rows that last until its start, which the [`Forest`] finds. The
//! windows of a row are closed together, when the last of them ends.
//!
//! A row of B is kept for as long as some window of its key, open or still to come, can hold it. A long row of A thus
//! holds on to its own partners, and to no others.

use std::ops::Range;

use slab::Slab;

use super::forest::{Forest, NO_NODE, NodeId, RowOfB, Step};
use super::rounds::{Entered, Left, Rounds, WindowCounts, WindowRows};
use super::serials::Serial;
use super::settings::{Reads, WindowSettings};
use crate::joiner::event::{KeyId, RowRef, saturated};
use crate::joiner::held::HeldRow;
use crate::joiner::outcomes::Outcome;
use crate::spec::Side;

/// So few keys are purged in every round, which gives the rows of a quiet live join their statuses soon.
const FEW_KEYS: usize = 256;
const NO_PLACE: usize = usize::MAX;

/// The first and the last time in a window.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::joiner) struct Span {
    pub from: i64,
    pub to: i64,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::joiner) struct RowOfA {
    pub tick: i64,
    pub row: RowRef,
    pub key: KeyId,
    pub serial: Serial,
}

/// The open rows of a key are linked in the order in which they came.
#[derive(Debug)]
struct Open {
    own: RowOfA,
    earlier: usize,
    later: usize,
}

#[derive(Debug, Clone, Copy)]
struct OfKey {
    root: NodeId,
    first_open: usize,
    last_open: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct Decided {
    row_of_a: RowRef,
    key: KeyId,
    rows: usize,
    span: Span,
    /// The rows from this serial on entered after it was closed.
    before: Serial,
}

#[derive(Debug)]
pub(crate) struct RangeWindows {
    /// No window starts earlier than this after its row's time.
    lower: i128,
    frames: usize,
    prevailing: bool,
    b_has_ends: bool,
    reads: Reads,
    /// No row of A that is still to come is earlier.
    pub(in crate::joiner) now: i128,
    forest: Forest,
    keys: Vec<OfKey>,
    open: Slab<Open>,
    /// For each place among those, one for each frame. `None` for a window that holds no time at all.
    spans: Vec<Option<Span>>,
    next_serial: Serial,
    /// `next_serial` when all keys were last purged.
    purged_at: Serial,
    /// Each row that has entered in this round with its leaf, if those are read.
    entered: Vec<(NodeId, Entered)>,
    /// For each row of A that this round returns, one for each frame.
    decided: Vec<Decided>,
    left: Vec<Left>,
    counts: WindowCounts,
}

impl RangeWindows {
    pub(in crate::joiner) fn new(lower: i128, settings: &WindowSettings) -> Self {
        let reads = settings.reads;
        Self {
            lower,
            frames: settings.frames.len(),
            prevailing: settings.prevailing,
            b_has_ends: settings.b_has_ends,
            spans: Vec::new(),
            left: Vec::new(),
            reads,
            now: i64::MIN.into(),
            forest: Forest::new(reads.entering, reads.leaving),
            keys: Vec::new(),
            open: Slab::new(),
            next_serial: 0,
            purged_at: 0,
            entered: Vec::new(),
            decided: Vec::new(),
            counts: WindowCounts::default(),
        }
    }

    /// Node ids are below this.
    pub fn node_limit(&self) -> usize {
        self.forest.limit()
    }

    /// The leaves of this round's rows from the number `start` on, each with a serial that tells their order.
    pub fn leaves_from(&self, start: Serial) -> impl Iterator<Item = (NodeId, Serial)> {
        let entered = self.entered[start as usize..].iter();
        entered.map(|(leaf, row)| (*leaf, row.serial))
    }

    /// What is to be done once those leaves have their summaries. It has one `Begin` for each window of each returned row.
    pub fn steps(&self) -> &[Step] {
        self.forest.steps.as_deref().unwrap_or_default()
    }

    /// The nodes whose summaries no later round needs.
    pub fn released(&self) -> &[NodeId] {
        &self.forest.released
    }

    pub(in crate::joiner) fn cover(&mut self, keys: usize) {
        let empty = OfKey {
            root: NO_NODE,
            first_open: NO_PLACE,
            last_open: NO_PLACE,
        };
        self.keys.resize(keys.max(self.keys.len()), empty);
    }

    /// Takes the span of each frame. Returns the place by which the windows are closed.
    #[inline]
    pub(in crate::joiner) fn open(
        &mut self,
        own: RowOfA,
        spans: impl Iterator<Item = Option<Span>>,
    ) -> usize {
        let start = self.open.vacant_key() * self.frames;
        self.spans
            .resize(self.spans.len().max(start + self.frames), None);
        for (place, span) in (start..).zip(spans) {
            self.spans[place] = span;
        }

        let of_key = &mut self.keys[own.key as usize];
        let earlier = of_key.last_open;
        of_key.last_open = self.open.insert(Open {
            own,
            earlier,
            later: NO_PLACE,
        });
        match self.open.get_mut(earlier) {
            Some(earlier) => earlier.later = of_key.last_open,
            None => of_key.first_open = of_key.last_open,
        }
        of_key.last_open
    }

    /// The rows must come in the order of their serials.
    #[inline]
    pub(in crate::joiner) fn enter(&mut self, key: KeyId, row: RowOfB) {
        let earliest = self.earliest_needed(key);
        self.next_serial = row.serial + 1;
        // Otherwise the windows of this round are still to be listed.
        if !self.reads.rows && !self.reads.leaving {
            self.drop_before(key, earliest);
        }
        if row.last < earliest && !self.prevailing && !self.reads.leaving {
            self.counts.unmatched += usize::from(!row.is_seen);
            return;
        }
        let leaf = self.forest.insert(&mut self.keys[key as usize].root, row);
        if self.reads.entering {
            let RowOfB { serial, row, .. } = row;
            self.entered.push((leaf, Entered { key, serial, row }));
        }
    }

    /// Returns the row of A, and whether any of its windows has rows. If none has, it is returned only if `keeps_empty`.
    #[inline]
    pub(in crate::joiner) fn close(&mut self, place: usize, keeps_empty: bool) -> (RowRef, bool) {
        let Open {
            own,
            earlier,
            later,
        } = self.open.remove(place);
        let of_key = &mut self.keys[own.key as usize];
        match self.open.get_mut(earlier) {
            Some(earlier) => earlier.later = later,
            None => of_key.first_open = later,
        }
        match self.open.get_mut(later) {
            Some(later) => later.earlier = earlier,
            None => of_key.last_open = earlier,
        }

        let (root, places) = (of_key.root, place * self.frames..(place + 1) * self.frames);
        let has_rows = |span: &Span| {
            self.forest.lasts_until(root, span.from) || (self.prevailing && root != NO_NODE)
        };
        let spans = self.spans[places.clone()].iter().flatten();
        if !spans.clone().any(has_rows) {
            if keeps_empty {
                self.add_empty();
            }
            return (own.row, false);
        }
        let (end, mut widest) = (spans.map(|span| span.to).max(), 0);
        for place in places {
            self.forest.begin_window();
            let span = self.spans[place];
            let rows = span.map_or(0, |span| self.look(root, span, Some(span.to) == end));
            widest = widest.max(rows);
            self.decided.push(Decided {
                row_of_a: own.row,
                key: own.key,
                rows,
                span: span.unwrap_or_default(),
                before: self.next_serial,
            });
        }
        self.counts.pairs += widest;
        (own.row, true)
    }

    /// Gives the window that has begun its rows, and returns how many they are.
    #[inline]
    fn look(&mut self, root: NodeId, span: Span, ends_last: bool) -> usize {
        // The tries cannot leave out the ranges that start too late, so the aggregates go through these one by one.
        if self.b_has_ends && !ends_last {
            return self.list(root, span, Serial::MAX).len();
        }
        let has_prevailing = self.prevailing_row(root, span).is_some();
        if has_prevailing {
            self.counts.matched += self.forest.look_at_last(root, span.from) as usize;
        }
        let last = if self.b_has_ends { i64::MAX } else { span.to };
        let (rows, unseen) = self.forest.look(root, span.from, last);
        self.counts.matched += unseen as usize;
        rows as usize + usize::from(has_prevailing)
    }

    /// The row before a window's start that it holds too.
    #[inline]
    fn prevailing_row(&self, root: NodeId, span: Span) -> Option<RowOfB> {
        let in_force = self
            .prevailing
            .then(|| self.forest.last_until(root, span.from));
        in_force.flatten().filter(|row| row.tick < span.from)
    }

    fn list(&self, root: NodeId, span: Span, before: Serial) -> Vec<RowOfB> {
        let mut rows = self.forest.list(root, span.from, before);
        rows.retain(|row| row.tick <= span.to);
        rows.splice(..0, self.prevailing_row(root, span));
        rows
    }

    /// The windows of a row that is returned without partners.
    #[inline]
    pub(in crate::joiner) fn add_empty(&mut self) {
        for _ in 0..self.frames {
            self.forest.begin_window();
            self.decided.push(Decided::default());
        }
    }

    pub(in crate::joiner) fn visit(
        &mut self,
        visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef),
    ) {
        for (_, Open { own, .. }) in &mut self.open {
            visitor(Side::A, own.key, own.tick, &mut own.row);
        }
        for (key, of_key) in (0..).zip(&self.keys) {
            self.forest
                .visit(of_key.root, |tick, row| visitor(Side::B, key, tick, row));
        }
    }

    /// Between two rounds.
    pub(in crate::joiner) fn list_held(&mut self, held: &mut Vec<HeldRow>) {
        // The engine takes every row that is not listed, and has no status, for unmatched.
        self.purge();
        self.counts.unmatched = 0;
        self.left.iter_mut().for_each(|left| left.row = None);

        let mut open = Vec::from_iter(self.open.iter().map(|(_, open)| open.own));
        open.sort_unstable_by_key(|own| own.serial);
        held.extend(open.iter().map(|a| HeldRow::new(Side::A, a.tick, a.row)));
        for of_key in &self.keys {
            let rows = self.forest.list(of_key.root, i64::MIN, Serial::MAX);
            held.extend(rows.into_iter().map(RowOfB::held));
        }
    }

    pub(in crate::joiner) fn waiting(&self) -> usize {
        self.open.len() + self.forest.rows
    }

    pub(in crate::joiner) fn heap_bytes(&self) -> usize {
        self.forest.heap_bytes()
            + self.keys.capacity() * size_of::<OfKey>()
            + self.open.capacity() * size_of::<Open>()
            + self.entered.capacity() * size_of::<(NodeId, Entered)>()
            + self.spans.capacity() * size_of::<Option<Span>>()
            + self.decided.capacity() * size_of::<Decided>()
    }

    /// No window of the key, open or still to come, starts before this.
    #[inline]
    fn earliest_needed(&self, key: KeyId) -> i64 {
        let first_open = self.open.get(self.keys[key as usize].first_open);
        let time = first_open.map_or(self.now, |open| open.own.tick.into());
        saturated(time + self.lower)
    }

    /// Drops the rows of a key that no window from `time` on holds.
    #[inline]
    fn drop_before(&mut self, key: KeyId, time: i64) {
        let root = &mut self.keys[key as usize].root;
        let in_force = self.prevailing.then(|| self.forest.last_until(*root, time));
        let time = in_force.flatten().map_or(time, |row| row.tick);
        self.counts.unmatched += self.forest.drop_before(root, time);
        if let Some(dropped) = &mut self.forest.dropped {
            self.left
                .extend(dropped.drain(..).map(|(serial, row)| Left {
                    key,
                    needed_from: serial + 1,
                    row: Some(row),
                }));
        }
    }

    fn purge(&mut self) {
        for key in 0..self.keys.len() as KeyId {
            self.drop_before(key, self.earliest_needed(key));
        }
        self.purged_at = self.next_serial;
    }

    fn decided_at(&self, frame: usize, window: usize) -> &Decided {
        &self.decided[window * self.frames + frame]
    }
}

impl WindowRows for RangeWindows {
    fn entered(&self) -> Range<Serial> {
        0..self.entered.len() as Serial
    }

    #[inline]
    fn entered_row(&self, number: Serial) -> Entered {
        self.entered[number as usize].1
    }

    #[inline]
    fn size_of(&self, frame: usize, window: usize) -> usize {
        self.decided_at(frame, window).rows
    }

    fn rows_in(&self, frame: usize, window: usize) -> impl Iterator<Item = Outcome> {
        let own = *self.decided_at(frame, window);
        let rows = match own.rows {
            0 => Vec::new(),
            _ => self.list(self.keys[own.key as usize].root, own.span, own.before),
        };
        debug_assert_eq!(rows.len(), own.rows);
        rows.into_iter()
            .map(move |b| Outcome::of(Side::A, own.row_of_a, b.row))
    }

    fn serials_in(&self, frame: usize, window: usize) -> (KeyId, Range<Serial>) {
        let Decided { key, span, .. } = *self.decided_at(frame, window);
        let root = self.keys[key as usize].root;
        let after = |time: Option<i64>| {
            let last = time.and_then(|time| self.forest.last_until(root, time));
            last.map_or(0, |row| row.serial + 1)
        };
        let first = match self.prevailing_row(root, span) {
            Some(row) => row.serial,
            None => after(span.from.checked_sub(1)),
        };
        (key, first..after(Some(span.to)))
    }
}

impl Rounds for RangeWindows {
    fn decided(&self) -> usize {
        self.decided.len() / self.frames
    }

    fn take_counts(&mut self) -> WindowCounts {
        std::mem::take(&mut self.counts)
    }

    /// A purge goes through every key, so it waits until as many rows have entered.
    fn end_round(&mut self) -> Vec<Left> {
        self.entered.clear();
        self.decided.clear();
        self.forest.end_round();
        if (self.next_serial - self.purged_at) as usize + FEW_KEYS >= self.keys.len() {
            self.purge();
        }
        std::mem::take(&mut self.left)
    }
}
