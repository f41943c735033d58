//! The rows of B in time order, with those of each key linked.
//!
//! The links lead from the last row before a window to its first, and on through the window. Each key also knows how
//! many of its rows have their status. Those are always its first ones, since the windows only move on.

use std::hint::select_unpredictable;

use super::edge::{Edge, InLine, Passed, RowOfB};
use super::rounds::WindowCounts;
use super::serials::{Serial, Serials, pieces};
use crate::joiner::event::{KeyId, cover_keys};

#[derive(Debug, Clone, Copy, Default)]
struct Chain {
    /// The serial after its newest row, or 0 if it has had none.
    end: Serial,
    /// Its first row that has not left, if there is one.
    first: Serial,
    /// How many it has had.
    rows: usize,
    /// So many of them have their status.
    settled: usize,
}

#[derive(Debug, Default)]
pub(super) struct Chains {
    pub rows: Serials<RowOfB>,
    by_key: Vec<Chain>,
    /// The rows from here on are not linked yet.
    linked: Serial,
    /// The rows before this have left the widest window.
    left: Serial,
    pub counts: WindowCounts,
}

impl Chains {
    pub fn cover(&mut self, keys: usize) {
        cover_keys(&mut self.by_key, keys);
    }

    /// Links the rows that have been added.
    pub fn link(&mut self) {
        let first_kept = self.rows.first().max(self.left);
        for serial in self.linked..self.rows.end() {
            let row = &mut self.rows[serial];
            let chain = &mut self.by_key[row.key as usize];
            chain.rows += 1;
            row.rank = chain.rows;
            // A row with none before it links to itself, until the next one comes.
            let before =
                select_unpredictable(chain.end > first_kept, chain.end.wrapping_sub(1), serial);
            self.rows[before].to_later = (serial - before) as u32;
            chain.first = select_unpredictable(chain.end > self.left, chain.first, serial);
            chain.end = serial + 1;
        }
        self.linked = self.rows.end();
    }

    /// The next row of the same key, if there is one.
    #[inline]
    pub fn later_than(&self, serial: Serial) -> Serial {
        serial + Serial::from(self.rows[serial].to_later)
    }

    /// A key's first row after those that an edge has passed, if there is one.
    #[inline]
    pub fn first_after(&self, passed: Passed, key: KeyId) -> Serial {
        let is_linked = (passed.rows > 0) & (passed.last >= self.left);
        let later = self.later_than(select_unpredictable(
            is_linked,
            passed.last,
            self.rows.end(),
        ));
        select_unpredictable(is_linked, later, self.by_key[key as usize].first)
    }

    pub fn settled(&self, key: KeyId) -> usize {
        self.by_key[key as usize].settled
    }

    /// For a restored row that is about to be linked: it stands for so many rows, and so many of those have their status.
    pub fn expect(&mut self, key: KeyId, rows: usize, settled: usize) {
        let chain = &mut self.by_key[key as usize];
        (chain.rows, chain.settled) = (chain.rows + rows - 1, chain.settled + settled);
    }

    /// These rows of A have these windows, each of which ends with the rows of its key that an edge had passed.
    pub fn count_windows(
        &mut self,
        asking: &[InLine],
        sizes: impl Iterator<Item = usize>,
        passed: &[Passed],
    ) {
        let (by_key, mut counts) = (&mut self.by_key[..], self.counts);
        for ((a, rows), until) in asking.iter().zip(sizes).zip(passed) {
            if a.set_aside.is_none() {
                let settled = &mut by_key[a.key as usize].settled;
                let new = until.rows.saturating_sub(*settled);
                *settled += new;
                counts.matched += new.min(rows);
                counts.unmatched += new.saturating_sub(rows);
                counts.pairs += rows;
            }
        }
        self.counts = counts;
    }

    /// Lets the rows leave that the widest frame's lower edge has passed. Each key's last of them may yet prevail.
    pub fn leave(&mut self, edge: &Edge, keeps_last: bool) {
        for piece in pieces(self.left..edge.next) {
            for (serial, row) in piece.clone().zip(self.rows.piece(piece)) {
                let chain = &mut self.by_key[row.key as usize];
                let passed = edge.by_key[row.key].rows - usize::from(keeps_last);
                self.counts.unmatched += passed.saturating_sub(chain.settled);
                chain.settled = chain.settled.max(passed);
                chain.first = serial + Serial::from(row.to_later);
            }
        }
        self.left = edge.next;
    }

    pub fn heap_bytes(&self) -> usize {
        self.rows.heap_bytes() + size_of_val(self.by_key.as_slice())
    }
}
