//! What the rules decide, in the order in which they decide it.
//!
//! An outcome is two handles. For a row that leaves alone, the other handle is one of a few reserved values, which
//! stands for its status. A row's pairs always come before the outcome with which it leaves.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use super::event::RowRef;
use crate::spec::{PerSide, Side, Status};

/// A pair of rows, or one row that has left the join. Then its status stands for the other row.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Outcome([RowRef; 2]);

/// A row that has left the join, and not as part of a pair.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Single {
    pub side: Side,
    pub row: RowRef,
    pub status: Status,
}

/// A row, and how many candidates it has had.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CountedRow {
    pub row: RowRef,
    pub candidates: u32,
}

const FIRST_STATUS: RowRef = RowRef::MAX - 8;
pub(super) const UNMATCHED: RowRef = FIRST_STATUS + Status::Unmatched as RowRef;

impl Outcome {
    pub fn alone(side: Side, row: RowRef, status: Status) -> Self {
        Self::of(side, row, FIRST_STATUS + status as RowRef)
    }

    #[inline]
    pub(super) fn of(side: Side, row: RowRef, other: RowRef) -> Self {
        let is_a = side == Side::A;
        Self([
            select_unpredictable(is_a, row, other),
            select_unpredictable(is_a, other, row),
        ])
    }

    /// The same in place, for a loop in which the side stays. Given a choice to make there, the compiler would make it
    /// once before the loop, with a branch that is a coin flip.
    #[inline(always)]
    pub(super) fn set(&mut self, side: Side, row: RowRef, other: RowRef) {
        self.0[side as usize] = row;
        self.0[1 - side as usize] = other;
    }

    #[inline(always)]
    pub(super) fn set_row(&mut self, side: Side, row: RowRef) {
        self.0[side as usize] = row;
    }

    #[inline]
    pub fn row(self, side: Side) -> Option<RowRef> {
        Some(self.0[side as usize]).filter(|row| *row < FIRST_STATUS)
    }

    /// The row of `side`, for an outcome that is known to have one.
    #[inline]
    pub fn known_row(self, side: Side) -> RowRef {
        self.0[side as usize]
    }

    #[inline]
    pub fn is_pair(self) -> bool {
        self.0[0].max(self.0[1]) < FIRST_STATUS
    }

    /// `None` for a pair.
    #[inline]
    pub fn single(self) -> Option<Single> {
        let [a, b] = self.0;
        let status = a.max(b).checked_sub(FIRST_STATUS)?;
        Some(Single {
            side: select_unpredictable(a < b, Side::A, Side::B),
            row: a.min(b),
            status: Status::EVERY[status as usize],
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Outcomes {
    /// Longer than `len`, so that a pair can be written before it is known to be one.
    buffer: Vec<Outcome>,
    len: usize,
    singles: usize,
    /// For each outcome, the candidates of its rows. Only a window join among candidates fills it.
    candidates: Vec<PerSide<u32>>,
    /// For each pair of an interpolation, its row of A with the version at the other end of the line.
    next_versions: Vec<Outcome>,
    /// The sides whose rows are reported when their time is up. Rules run faster without.
    reported: PerSide<bool>,
}

impl Outcomes {
    pub fn reporting(reported: PerSide<bool>) -> Self {
        Self {
            reported,
            ..Self::default()
        }
    }

    pub fn as_slice(&self) -> &[Outcome] {
        &self.buffer[..self.len]
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn pop(&mut self) -> Option<Outcome> {
        self.len = self.len.checked_sub(1)?;
        Some(self.buffer[self.len])
    }

    #[inline]
    pub(super) fn reverse_from(&mut self, start: usize) {
        self.buffer[start..self.len].reverse();
    }

    pub(super) fn take_last_pairs(&mut self, count: usize) -> &[Outcome] {
        self.len -= count;
        &self.buffer[self.len..][..count]
    }

    pub fn only_pairs(&self) -> bool {
        self.singles == 0
    }

    /// The pairs, and the others. Which comes next is a coin flip, so each is written to both lists.
    pub fn split(&self) -> (Cow<'_, [Outcome]>, Vec<Outcome>) {
        if self.only_pairs() {
            return (self.as_slice().into(), Vec::new());
        }
        let mut pairs = vec![Outcome::default(); self.len - self.singles + 1];
        let (mut singles, mut found) = (vec![Outcome::default(); self.singles + 1], 0);
        for (before, outcome) in self.as_slice().iter().enumerate() {
            (pairs[found], singles[before - found]) = (*outcome, *outcome);
            found += usize::from(outcome.is_pair());
        }
        pairs.pop();
        singles.pop();
        (pairs.into(), singles)
    }

    pub fn clear(&mut self) {
        self.len = 0;
        self.singles = 0;
        self.candidates.clear();
        self.next_versions.clear();
    }

    pub fn next_versions(&self) -> &[Outcome] {
        &self.next_versions
    }

    #[inline]
    pub(super) fn note_next_version(&mut self, row_of_a: RowRef, version: RowRef) {
        self.next_versions.push(Outcome([row_of_a, version]));
    }

    pub fn candidates(&self) -> &[PerSide<u32>] {
        &self.candidates
    }

    #[inline]
    pub(super) fn reports(&self, side: Side) -> bool {
        self.reported[side]
    }

    #[inline]
    pub(super) fn reports_any(&self) -> bool {
        self.reported.a | self.reported.b
    }

    #[inline]
    pub(super) fn pair(&mut self, side: Side, row: RowRef, partner: RowRef) {
        self.spare(1)[0] = Outcome::of(side, row, partner);
        self.len += 1;
    }

    /// Room for at least `count` pairs. They can be written before it is known whether they are pairs.
    #[inline]
    pub(super) fn spare(&mut self, count: usize) -> &mut [Outcome] {
        if self.len + count > self.buffer.len() {
            self.grow(count);
        }
        &mut self.buffer[self.len..]
    }

    /// Keeps the first `count` of the spare outcomes, of which `singles` are no pairs.
    #[inline]
    pub(super) fn keep(&mut self, count: usize, singles: usize) {
        debug_assert!(singles <= count && self.len + count <= self.buffer.len());
        self.len += count;
        self.singles += singles;
    }

    /// The same where the singles are rows of `side` whose time is up. They are dropped unless those are reported.
    pub(super) fn keep_reported(&mut self, count: usize, singles: usize, side: Side) {
        if singles == 0 || self.reports(side) {
            return self.keep(count, singles);
        }
        let (spare, mut pairs) = (&mut self.buffer[self.len..][..count], 0);
        for place in 0..count {
            let outcome = spare[place];
            spare[pairs] = outcome;
            pairs += usize::from(outcome.is_pair());
        }
        self.keep(pairs, 0);
    }

    /// No further partner can come for this row.
    #[inline]
    pub(super) fn expire(&mut self, side: Side, row: RowRef) {
        if self.reports(side) {
            self.reject(side, row, Status::Unmatched);
        }
    }

    pub(super) fn reject(&mut self, side: Side, row: RowRef, status: Status) {
        self.alone(side, row, status);
    }

    /// In the aggregating join, even a row that has partners leaves without them.
    #[inline]
    pub(super) fn alone(&mut self, side: Side, row: RowRef, status: Status) {
        self.spare(1)[0] = Outcome::alone(side, row, status);
        self.len += 1;
        self.singles += 1;
    }

    pub(super) fn pair_counted(&mut self, side: Side, own: CountedRow, partner: CountedRow) {
        self.pair(side, own.row, partner.row);
        self.count_last(side, own.candidates, partner.candidates);
    }

    #[inline]
    pub(super) fn expire_counted(&mut self, side: Side, own: CountedRow) {
        if self.reports(side) {
            self.reject_counted(side, own, Status::Unmatched);
        }
    }

    pub(super) fn reject_counted(&mut self, side: Side, own: CountedRow, status: Status) {
        self.reject(side, own.row, status);
        self.count_last(side, own.candidates, 0);
    }

    fn count_last(&mut self, side: Side, own: u32, other: u32) {
        let mut counts = PerSide::both(other);
        counts[side] = own;
        self.candidates.push(counts);
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        self.buffer.resize(2 * self.len + count, Outcome::default());
    }
}
