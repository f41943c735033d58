//! One bound of the windows, as it moves over the rows of B for all keys at once.
//!
//! An edge notes the last row of each key that it has passed. A window is what lies between two edges, so its size is
//! the difference of two ranks. Frames that have the same bound share its edge.

use std::hint::select_unpredictable;

use super::serials::{Serial, Serials, pieces};
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::latest::Latest;
use crate::spec::Status;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RowOfB {
    pub tick: i64,
    pub row: RowRef,
    pub key: KeyId,
    /// How many rows its key has had with it.
    pub rank: usize,
    /// How many serials on the next row of its key is, once that has come.
    pub to_later: u32,
}

/// A row of A that waits for its windows.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::joiner) struct InLine {
    pub tick: i64,
    pub row: RowRef,
    pub key: KeyId,
    /// Why it cannot match, if it is in line only to keep its place. It then has the first key, and the tick of
    /// the row before it.
    pub set_aside: Option<Status>,
}

/// The rows of one key that an edge has passed.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Passed {
    pub rows: usize,
    /// If there are any.
    pub last: Serial,
}

#[derive(Debug)]
pub(super) struct Edge {
    /// For a row of A, it has passed the rows whose `tB - tA` is at most this.
    offset: i128,
    /// The first row that it has not passed.
    pub next: Serial,
    pub by_key: Latest<Passed>,
    /// For each of the rows of A that it has last gone by, what it had passed of that row's key.
    pub found: Vec<Passed>,
}

/// The first row from `start` on that is later than `time`. It is quick if that is near.
pub(super) fn first_after(rows: &Serials<RowOfB>, start: Serial, time: i128) -> Serial {
    let is_until = |serial: Serial| i128::from(rows[serial].tick) <= time;
    let (mut low, mut high) = (start, start);
    while high < rows.end() && is_until(high) {
        (low, high) = (high + 1, rows.end().min(2 * high + 1 - start));
    }
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = select_unpredictable(is_until(middle), (middle + 1, high), (low, middle));
    }
    low
}

impl Edge {
    pub fn new(offset: i128) -> Self {
        Self {
            offset,
            next: 0,
            by_key: Latest::default(),
            found: Vec::new(),
        }
    }

    pub fn is_at(&self, offset: i128) -> bool {
        self.offset == offset
    }

    /// Moves on to where it stands for a row of A at `time`.
    pub fn move_to(&mut self, time: i128, rows: &Serials<RowOfB>) {
        while self.next < rows.end() && i128::from(rows[self.next].tick) <= time + self.offset {
            self.pass_next(rows);
        }
    }

    pub fn pass_next(&mut self, rows: &Serials<RowOfB>) {
        let (RowOfB { key, rank, .. }, last) = (rows[self.next], self.next);
        self.by_key[key] = Passed { rows: rank, last };
        self.next += 1;
    }

    /// Goes by some rows of A, and fills `found`.
    pub fn go_by(&mut self, asking: &[InLine], rows: &Serials<RowOfB>) {
        let (offset, mut next, mut rest) = (self.offset, self.next, &[][..]);
        let mut pages = pieces(next..rows.end()).map(|piece| rows.piece(piece));
        (self.found).resize(self.found.len().max(asking.len()), Passed::default());
        for (a, found) in asking.iter().zip(&mut self.found) {
            loop {
                let read = |place: usize, b: &RowOfB| {
                    let (rows, last) = (b.rank, next + place as Serial);
                    (b.tick, b.key, Passed { rows, last })
                };
                let passed = self
                    .by_key
                    .pass_until(rest, i128::from(a.tick) + offset, read);
                (rest, next) = (&rest[passed..], next + passed as Serial);
                match rest.is_empty().then(|| pages.next()) {
                    Some(Some(page)) => rest = page,
                    _ => break,
                }
            }
            *found = self.by_key[a.key];
        }
        self.next = next;
    }

    pub fn heap_bytes(&self) -> usize {
        self.by_key.heap_bytes() + self.found.capacity() * size_of::<Passed>()
    }
}
