//! The rows that can still gain a candidate, in the order in which they came.
//!
//! Rows close in that same order, so this is a queue. A row's place is its number in it, which pairs and assigners use
//! to refer to the row.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::held::HeldRow;
use crate::joiner::outcomes::CountedRow;
use crate::joiner::ring::Place;
use crate::spec::Side;

pub(crate) struct OpenRow<State> {
    pub tick: i64,
    pub row: RowRef,
    pub key: KeyId,
    /// So far.
    pub candidates: u32,
    /// What the assigner remembers of it.
    pub state: State,
}

impl<State> OpenRow<State> {
    pub fn held(&self, side: Side) -> HeldRow {
        HeldRow::counted(side, self.tick, self.counted())
    }

    pub fn counted(&self) -> CountedRow {
        CountedRow {
            row: self.row,
            candidates: self.candidates,
        }
    }
}

/// Rows that have closed, in the order in which they came.
pub(crate) fn by_place(
    rows: impl Iterator<Item = (Place, HeldRow)>,
) -> impl Iterator<Item = HeldRow> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_unstable_by_key(|(place, _)| *place);
    rows.into_iter().map(|(_, row)| row)
}

/// One side's rows. A row keeps its place for as long as it is open.
#[derive(Default)]
pub(crate) struct OpenRows<State> {
    rows: VecDeque<OpenRow<State>>,
    first: Place,
}

impl<State> OpenRows<State> {
    #[inline]
    pub fn push(&mut self, row: OpenRow<State>) {
        debug_assert!(self.rows.back().is_none_or(|last| last.tick <= row.tick));
        self.rows.push_back(row);
    }

    #[inline]
    pub fn pop_first_if(&mut self, closes: impl Fn(Place, i64) -> bool) -> Option<OpenRow<State>> {
        let row = self.rows.pop_front_if(|row| closes(self.first, row.tick))?;
        self.first += 1;
        Some(row)
    }

    pub fn is_open(&self, place: Place) -> bool {
        place >= self.first
    }

    pub fn next_place(&self) -> Place {
        self.first + self.rows.len() as Place
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &OpenRow<State>> {
        self.rows.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut OpenRow<State>> {
        self.rows.iter_mut()
    }

    /// Gives back the room that a burst has left.
    pub fn shrink(&mut self) {
        if self.rows.capacity() > 8 * self.rows.len() + (1 << 16) {
            self.rows.shrink_to(2 * self.rows.len());
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.rows.capacity() * size_of::<OpenRow<State>>()
    }
}

impl<State> Index<Place> for OpenRows<State> {
    type Output = OpenRow<State>;

    #[inline]
    fn index(&self, place: Place) -> &Self::Output {
        &self.rows[(place - self.first) as usize]
    }
}

impl<State> IndexMut<Place> for OpenRows<State> {
    #[inline]
    fn index_mut(&mut self, place: Place) -> &mut Self::Output {
        &mut self.rows[(place - self.first) as usize]
    }
}
