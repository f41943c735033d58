//! Windows that do not slide: those of ranges, and those of calendar lengths.
//!
//! The rule closes the windows in the order of their ends, and lets a row of B enter only once it is not past the end of
//! any that is open. So a window is just its key's rows that last until its start, which the [`Forest`] finds.
//!
//! A row of B is kept for as long as some window of its key, open or still to come, can hold it. A long row of A thus
//! holds on to its own partners, and to no others.

use std::ops::Range;

use slab::Slab;

use super::forest::{Forest, NO_NODE, NodeId, RowOfB, Step};
use super::rounds::{Rounds, WindowCounts};
use super::serials::Serial;
use crate::joiner::event::{KeyId, RowRef, saturated};
use crate::joiner::held::HeldRow;
use crate::joiner::outcomes::Outcome;
use crate::spec::Side;

/// So few keys are purged in every round, which gives the rows of a quiet live join their statuses soon.
const FEW_KEYS: usize = 256;
const NO_PLACE: usize = usize::MAX;

/// What the aggregates read besides the sizes of the windows.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Reads {
    pub summaries: bool,
    pub rows: bool,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::joiner) struct RowOfA {
    pub tick: i64,
    pub row: RowRef,
    pub key: KeyId,
    pub serial: Serial,
    /// Where its window starts. `None` if that holds no time at all.
    pub from: Option<i64>,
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
    from: i64,
    /// The rows from this serial on entered after it was closed.
    before: Serial,
}

#[derive(Debug)]
pub(crate) struct RangeWindows {
    /// No window starts earlier than this after its row's time.
    lower: i128,
    reads: Reads,
    /// No row of A that is still to come is earlier.
    pub(in crate::joiner) now: i128,
    forest: Forest,
    keys: Vec<OfKey>,
    open: Slab<Open>,
    next_serial: Serial,
    /// `next_serial` when all keys were last purged.
    purged_at: Serial,
    /// The leaf, the handle and the serial of each row that has entered in this round, if summaries are read.
    entered: Vec<(NodeId, RowRef, Serial)>,
    decided: Vec<Decided>,
    counts: WindowCounts,
}

impl RangeWindows {
    pub(in crate::joiner) fn new(lower: i128, reads: Reads) -> Self {
        Self {
            lower,
            reads,
            now: i64::MIN.into(),
            forest: Forest::new(reads.summaries),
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
        entered.map(|(leaf, _, serial)| (*leaf, *serial))
    }

    /// What is to be done once those leaves have their summaries. It has one `Begin` for each decided window.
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

    /// Returns the place by which the window is closed.
    #[inline]
    pub(in crate::joiner) fn open(&mut self, own: RowOfA) -> usize {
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
        let root = &mut self.keys[key as usize].root;
        self.next_serial = row.serial + 1;
        // Otherwise the windows of this round are still to be listed.
        if !self.reads.rows {
            self.counts.unmatched += self.forest.drop_before(root, earliest);
        }
        if row.last < earliest {
            self.counts.unmatched += usize::from(!row.is_seen);
            return;
        }
        let leaf = self.forest.insert(root, row);
        if self.reads.summaries {
            self.entered.push((leaf, row.row, row.serial));
        }
    }

    /// Returns the row of A, and whether its window has rows. An empty one is noted only if `keeps_empty`.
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

        let root = of_key.root;
        let Some(from) = own.from.filter(|from| self.forest.lasts_until(root, *from)) else {
            if keeps_empty {
                self.add_empty();
            }
            return (own.row, false);
        };
        let (rows, unseen) = self.forest.look(root, from);
        self.counts.pairs += rows;
        self.counts.matched += unseen;
        self.decided.push(Decided {
            row_of_a: own.row,
            key: own.key,
            rows,
            from,
            before: self.next_serial,
        });
        (own.row, true)
    }

    /// The window of a row that is returned without partners.
    #[inline]
    pub(in crate::joiner) fn add_empty(&mut self) {
        self.forest.look(NO_NODE, 0);
        self.decided.push(Decided::default());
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
            + self.entered.capacity() * size_of::<(NodeId, RowRef, Serial)>()
            + self.decided.capacity() * size_of::<Decided>()
    }

    /// No window of the key, open or still to come, starts before this.
    #[inline]
    fn earliest_needed(&self, key: KeyId) -> i64 {
        let first_open = self.open.get(self.keys[key as usize].first_open);
        let time = first_open.map_or(self.now, |open| open.own.tick.into());
        saturated(time + self.lower)
    }

    fn purge(&mut self) {
        for key in 0..self.keys.len() {
            let earliest = self.earliest_needed(key as KeyId);
            self.counts.unmatched += self.forest.drop_before(&mut self.keys[key].root, earliest);
        }
        self.purged_at = self.next_serial;
    }
}

impl Rounds for RangeWindows {
    fn entered(&self) -> Range<Serial> {
        0..self.entered.len() as Serial
    }

    #[inline]
    fn entered_row(&self, number: Serial) -> RowRef {
        self.entered[number as usize].1
    }

    fn decided(&self) -> usize {
        self.decided.len()
    }

    #[inline]
    fn size_of(&self, window: usize) -> usize {
        self.decided[window].rows
    }

    /// Each comes as a pair with the row of A.
    fn rows_in(&self, window: usize) -> impl Iterator<Item = Outcome> {
        let own = self.decided[window];
        let rows = match own.rows {
            0 => Vec::new(),
            _ => (self.forest).list(self.keys[own.key as usize].root, own.from, own.before),
        };
        debug_assert_eq!(rows.len(), own.rows);
        rows.into_iter()
            .map(move |b| Outcome::of(Side::A, own.row_of_a, b.row))
    }

    fn take_counts(&mut self) -> WindowCounts {
        std::mem::take(&mut self.counts)
    }

    /// A purge goes through every key, so it waits until as many rows have entered.
    fn end_round(&mut self) {
        self.entered.clear();
        self.decided.clear();
        self.forest.end_round();
        if (self.next_serial - self.purged_at) as usize + FEW_KEYS >= self.keys.len() {
            self.purge();
        }
    }
}
