//! One bound of the windows, as it moves over the rows of B for all keys at once.
//!
//! An edge notes the last row of each key that it has passed. A window is what lies between two edges, so its size is
//! the difference of two ranks. Frames that have the same bound share its edge.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::serials::{Serial, Serials, pieces};
use crate::joiner::event::{KeyId, RowRef, saturated};
use crate::joiner::latest::Latest;
use crate::joiner::merge::walk;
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

impl InLine {
    #[inline]
    pub fn new(key: KeyId, tick: i64, row: RowRef) -> Self {
        Self {
            tick,
            row,
            key,
            set_aside: None,
        }
    }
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
    /// For each of those, the last tick that it passes.
    limits: Vec<i64>,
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
            limits: Vec::new(),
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
        (self.found).resize(self.found.len().max(asking.len()), Passed::default());
        // For a row whose bound is before the first tick that there is, the edge has passed nothing.
        let mut asked =
            asking.partition_point(|a| i128::from(a.tick) + self.offset < i64::MIN.into());
        self.found[..asked].fill(Passed::default());
        self.limits.clear();
        match i64::try_from(self.offset) {
            Ok(offset) => self
                .limits
                .extend(asking.iter().map(|a| a.tick.saturating_add(offset))),
            Err(_) => self.limits.extend(
                asking
                    .iter()
                    .map(|a| saturated(i128::from(a.tick) + self.offset)),
            ),
        }

        for piece in pieces(self.next..rows.end()) {
            if asked == asking.len() {
                break;
            }
            asked += self.pass_piece(asked..asking.len(), asking, rows.piece(piece));
        }
        for (found, a) in self.found[asked..].iter_mut().zip(&asking[asked..]) {
            *found = self.by_key[a.key];
        }
    }

    /// Passes some of the next rows, until they or the rows of A run out. Returns how many of those it has gone by.
    #[inline(never)]
    fn pass_piece(&mut self, wanted: Range<usize>, asking: &[InLine], rows: &[RowOfB]) -> usize {
        let (limits, found) = (
            &self.limits[wanted.clone()],
            &mut self.found[wanted.clone()],
        );
        let (asking, by_key, start) = (&asking[wanted], self.by_key.with_spare(), self.next);
        let spare = by_key.len() - 1;
        // Each step does the work of both sides, as in the backward temporal join.
        let (asked, passed) = walk(
            limits,
            rows,
            |b| b.tick,
            |limit, b| b <= limit,
            #[inline(always)]
            |i, j, is_b| {
                found[i] = by_key[asking[i].key as usize];
                let (rows, last) = (&rows[j], start + j as Serial);
                by_key[select_unpredictable(is_b, rows.key as usize, spare)] = Passed {
                    rows: rows.rank,
                    last,
                };
            },
        );
        self.next += passed as Serial;
        asked
    }

    pub fn heap_bytes(&self) -> usize {
        self.by_key.heap_bytes() + self.found.capacity() * size_of::<Passed>()
    }
}
