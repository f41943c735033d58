//! One key's waiting rows on one side, in order of time and then of arrival.
//!
//! The general window rule searches it for the nearest or the earliest row within the bounds. No two rows have the same
//! stamp, so every tie has one answer.

use std::collections::{BTreeMap, VecDeque};

use crate::joiner::event::{KeyId, RowRef, Stamp};
use crate::spec::{PerSide, Side};

/// A deque is quickest while changes stay near its ends. Past this many moves, a tree takes over.
const LONGEST_SHIFT: usize = 64;

#[derive(Debug)]
pub(super) enum Timeline {
    Flat(VecDeque<(Stamp, RowRef)>),
    Tree(BTreeMap<Stamp, RowRef>),
}

impl Default for Timeline {
    fn default() -> Self {
        Self::Flat(VecDeque::new())
    }
}

impl Timeline {
    pub fn len(&self) -> usize {
        match self {
            Self::Flat(rows) => rows.len(),
            Self::Tree(rows) => rows.len(),
        }
    }

    #[inline]
    pub fn insert(&mut self, stamp: Stamp, row: RowRef) {
        debug_assert!(!self.contains(stamp), "each row has a stamp of its own");
        match self {
            Self::Flat(rows) if rows.back().is_none_or(|(last, _)| last.tick < stamp.tick) => {
                rows.push_back((stamp, row))
            }
            _ => self.insert_anywhere(stamp, row),
        }
    }

    fn insert_anywhere(&mut self, stamp: Stamp, row: RowRef) {
        if let Self::Flat(rows) = self {
            let at = position(rows, stamp);
            if at.min(rows.len() - at) <= LONGEST_SHIFT {
                return rows.insert(at, (stamp, row));
            }
            *self = Self::Tree(rows.drain(..).collect());
        }
        if let Self::Tree(rows) = self {
            rows.insert(stamp, row);
        }
    }

    fn remove(&mut self, stamp: Stamp) -> Option<RowRef> {
        if let Self::Flat(rows) = self {
            let at = position(rows, stamp);
            if rows.get(at)?.0 != stamp {
                return None;
            }
            if at.min(rows.len() - at) <= LONGEST_SHIFT {
                let (_, row) = rows.remove(at)?;
                shrink(rows);
                return Some(row);
            }
            *self = Self::Tree(rows.drain(..).collect());
        }
        let Self::Tree(rows) = self else { return None };
        let row = rows.remove(&stamp);
        if rows.is_empty() {
            *self = Self::default();
        }
        row
    }

    /// Removes the first row, if `is_wanted` says so of it.
    #[inline]
    pub fn pop_first_if(&mut self, is_wanted: impl Fn(Stamp) -> bool) -> Option<RowRef> {
        match self {
            Self::Flat(rows) => {
                let (_, row) = rows.pop_front_if(|(first, _)| is_wanted(*first))?;
                shrink(rows);
                Some(row)
            }
            Self::Tree(rows) => {
                let first = rows
                    .keys()
                    .next()
                    .copied()
                    .filter(|first| is_wanted(*first));
                self.remove(first?)
            }
        }
    }

    pub fn contains(&self, stamp: Stamp) -> bool {
        self.first_from(stamp) == Some(stamp)
    }

    /// The first row at or after `stamp`.
    fn first_from(&self, stamp: Stamp) -> Option<Stamp> {
        match self {
            Self::Flat(rows) => rows.get(position(rows, stamp)).map(|(found, _)| *found),
            Self::Tree(rows) => rows.range(stamp..).next().map(|(found, _)| *found),
        }
    }

    /// The first row to come of those with the greatest time up to `tick`.
    fn latest_until(&self, tick: i64) -> Option<Stamp> {
        let bound = Stamp::new(tick, u64::MAX);
        let latest = match self {
            Self::Flat(rows) => rows[position(rows, bound).checked_sub(1)?].0,
            Self::Tree(rows) => *rows.range(..bound).next_back()?.0,
        };
        self.first_from(Stamp::start_of(latest.tick))
    }

    /// Removes the earliest row from `from` to `to`.
    #[inline]
    pub fn take_earliest(&mut self, range: (i64, i64)) -> Option<RowRef> {
        self.remove(self.earliest_within(range)?)
    }

    /// Removes the row from `from` to `to` that is nearest to `tick`; then the earlier; then the first to come.
    #[inline]
    pub fn take_nearest(&mut self, tick: i64, (from, to): (i64, i64)) -> Option<RowRef> {
        // Rows mostly come in time order, and then it is the last or none.
        if let Self::Flat(rows) = self {
            let last = rows.back()?.0.tick;
            let is_alone = rows[rows.len().saturating_sub(2)].0.tick < last || rows.len() == 1;
            if is_alone && last <= tick.min(to) {
                let (_, row) = rows.pop_back_if(|_| last >= from)?;
                shrink(rows);
                return Some(row);
            }
        }
        self.remove(self.nearest_within(tick, (from, to))?)
    }

    fn earliest_within(&self, (from, to): (i64, i64)) -> Option<Stamp> {
        self.first_from(Stamp::start_of(from))
            .filter(|found| found.tick <= to)
    }

    fn nearest_within(&self, tick: i64, (from, to): (i64, i64)) -> Option<Stamp> {
        let before = self
            .latest_until(tick.min(to))
            .filter(|found| found.tick >= from);
        match (before, self.earliest_within((tick.max(from), to))) {
            (Some(before), Some(after))
                if after.tick.abs_diff(tick) < before.tick.abs_diff(tick) =>
            {
                Some(after)
            }
            (before, after) => before.or(after),
        }
    }
}

#[inline]
fn shrink(rows: &mut VecDeque<(Stamp, RowRef)>) {
    if rows.capacity() > 8 * rows.len().max(4) {
        rows.shrink_to(2 * rows.len());
    }
}

/// How many rows come before `stamp`. The ends are tried first, as time order only touches those.
fn position(rows: &VecDeque<(Stamp, RowRef)>, stamp: Stamp) -> usize {
    match (rows.front(), rows.back()) {
        (Some((first, _)), Some((last, _))) if *first < stamp && stamp <= *last => {
            rows.partition_point(|(other, _)| *other < stamp)
        }
        (_, Some((last, _))) if *last < stamp => rows.len(),
        _ => 0,
    }
}

/// Shows every row in a table of both sides' timelines by key.
pub(super) fn visit_all(
    table: &mut [PerSide<Timeline>],
    visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef),
) {
    for (key, timelines) in table.iter_mut().enumerate() {
        for (side, timeline) in Side::BOTH.into_iter().zip(timelines.iter_mut()) {
            let mut show =
                |stamp: &Stamp, row: &mut RowRef| visitor(side, key as KeyId, stamp.tick, row);
            match timeline {
                Timeline::Flat(rows) => rows.iter_mut().for_each(|(stamp, row)| show(stamp, row)),
                Timeline::Tree(rows) => rows.iter_mut().for_each(|(stamp, row)| show(stamp, row)),
            }
        }
    }
}

/// An estimate for such a table: a short deque for each key, and rows stored half full.
pub(super) fn table_bytes(table: &[PerSide<Timeline>], rows: usize) -> usize {
    size_of_val(table) + (4 * table.len() + 2 * rows) * size_of::<(Stamp, RowRef)>()
}
