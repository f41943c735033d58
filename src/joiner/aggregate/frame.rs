//! One window that slides over the rows of B, for all keys at once.
//!
//! Time is cut into blocks as long as the window, so a window is the end of a block that is
//! *sealed* and the start of the next, which is still open:
//!
//! ```text
//!     block k           block k + 1
//! ├───────────────────┼───────────────────┤
//!         ╰──── window ───────╯
//!         left      sealed    entered          serials, which only grow
//! ```
//!
//! An aggregate that knows each row's summary up to the end of its block, and from the start of it,
//! gets any window from two of them. Neither holds a row from outside the window.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::rounds::WindowCounts;
use super::serials::{Serial, Serials};
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::rule::cover_keys;

/// It stands where an `Option` would cost a branch.
pub(crate) const NO_SERIAL: Serial = Serial::MAX;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RowOfB {
    pub tick: i64,
    pub row: RowRef,
    pub key: KeyId,
    /// It was given its status before it was restored.
    pub was_seen: bool,
    /// The next row of its key, once that has entered.
    pub later: Serial,
}

/// A row's key, and whether it is that key's first row in its block.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct InBlock {
    pub key: KeyId,
    pub is_first: bool,
}

/// The rows of one key that a row of A sees.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub key: KeyId,
    /// With any prevailing row.
    pub rows: usize,
    /// The row before its start that it holds too, or `NO_SERIAL`.
    pub prevailing: Serial,
    /// Of the rows within its bounds, if there are any.
    pub(super) first: Serial,
    pub(super) last: Serial,
    starts_sealed: bool,
    ends_open: bool,
}

impl Window {
    pub(super) const EMPTY: Self = Self {
        key: 0,
        rows: 0,
        prevailing: NO_SERIAL,
        first: 0,
        last: 0,
        starts_sealed: false,
        ends_open: false,
    };

    /// Its first row if that is in the sealed block, else `NO_SERIAL`. It is that too if the prevailing row is in the
    /// same block, whose summary to the end of the block then has them all.
    #[inline]
    pub fn first_sealed(&self) -> Serial {
        select_unpredictable(self.starts_sealed, self.first, NO_SERIAL)
    }

    /// Its last row if that is in the open block, else `NO_SERIAL`. Without a lower bound, all time is one open block.
    #[inline]
    pub fn last_open(&self) -> Serial {
        select_unpredictable(self.ends_open, self.last, NO_SERIAL)
    }

    pub(super) fn rows_within_bounds(&self) -> usize {
        self.rows - usize::from(self.prevailing != NO_SERIAL)
    }
}

/// One key's rows in the window.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Inside {
    pub rows: usize,
    /// So many of the last have not been in the window of any row of A.
    pub unseen: usize,
    first: Serial,
    last: Serial,
}

/// The row of a key that has left last, and so was in force at the window's start.
#[derive(Debug, Clone, Copy)]
pub(super) struct InForce {
    serial: Serial,
    /// It has no status yet.
    pub is_unseen: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Progress {
    pub left: Serial,
    sealed: Serial,
    pub entered: Serial,
}

#[derive(Debug)]
pub(crate) struct Frame {
    /// `None` for all earlier rows.
    lower: Option<i128>,
    upper: i128,
    /// The widest frame links the rows, which enter it first. Its counts are the join's.
    is_widest: bool,
    pub(super) keys: Vec<Inside>,
    /// For each key, if windows hold the prevailing row.
    pub(super) in_force: Option<Vec<Option<InForce>>>,
    /// For each row that has entered.
    pub in_blocks: Serials<InBlock>,
    /// The first tick after the block of the last row that entered.
    block_end: i128,
    pub(super) now: Progress,
    at_round_start: Progress,
    /// One for each row of A that this round returns.
    pub decided: Vec<Window>,
    pub(super) counts: WindowCounts,
}

impl Frame {
    pub(super) fn new(lower: Option<i128>, upper: i128, is_widest: bool, prevailing: bool) -> Self {
        Self {
            lower,
            upper,
            is_widest,
            keys: Vec::new(),
            in_force: lower.filter(|_| prevailing).map(|_| Vec::new()),
            in_blocks: Serials::default(),
            block_end: i128::MIN,
            now: Progress::default(),
            at_round_start: Progress::default(),
            decided: Vec::new(),
            counts: WindowCounts::default(),
        }
    }

    pub fn holds_prevailing(&self) -> bool {
        self.in_force.is_some()
    }

    /// The rows that have entered in this round.
    pub fn entered(&self) -> Range<Serial> {
        self.at_round_start.entered..self.now.entered
    }

    /// The rows of the blocks that were sealed in this round.
    pub fn sealed(&self) -> Range<Serial> {
        self.at_round_start.sealed..self.now.sealed
    }

    /// The rows that have left in this round.
    pub fn left(&self) -> Range<Serial> {
        self.at_round_start.left..self.now.left
    }

    /// No later round needs the summary of a row before this one.
    pub fn first_needed(&self) -> Serial {
        match self.lower {
            Some(_) => self.now.left,
            None => self.now.entered,
        }
    }

    pub(super) fn cover(&mut self, keys: usize) {
        cover_keys(&mut self.keys, keys);
        if let Some(in_force) = &mut self.in_force {
            cover_keys(in_force, keys);
        }
    }

    /// Moves to the window of a row of A at `time`. Every row of B in it must have been added.
    #[inline(always)]
    pub(super) fn slide_to(&mut self, time: i128, rows: &mut Serials<RowOfB>) {
        let end = time + self.upper;
        while self.now.entered < rows.end() && i128::from(rows[self.now.entered].tick) <= end {
            self.enter(rows);
        }

        let Some(lower) = self.lower else {
            return;
        };
        if end + 1 >= self.block_end {
            self.now.sealed = self.now.entered;
        }
        while self.now.left < self.now.entered
            && i128::from(rows[self.now.left].tick) < time + lower
        {
            self.leave(&rows[self.now.left]);
        }
    }

    /// The window of a key at the time to which it has slid. Its rows then count as matched.
    #[inline(always)]
    pub(super) fn look(&mut self, key: KeyId, time: i128, rows: &Serials<RowOfB>) -> Window {
        let inside = &mut self.keys[key as usize];
        self.counts.matched += std::mem::take(&mut inside.unseen);
        let (has_rows, sealed) = (inside.rows > 0, self.now.sealed);
        let mut window = Window {
            key,
            rows: inside.rows,
            prevailing: NO_SERIAL,
            first: inside.first,
            last: inside.last,
            starts_sealed: has_rows & (inside.first < sealed),
            ends_open: has_rows & (inside.last >= sealed),
        };
        if let (Some(in_force), Some(lower)) = (&mut self.in_force, self.lower)
            && let Some(before) = &mut in_force[key as usize]
        {
            let unseen = usize::from(std::mem::take(&mut before.is_unseen));
            // A row at the very start is the one in force, and no later window starts before it.
            if has_rows && i128::from(rows[window.first].tick) == time + lower {
                self.counts.unmatched += unseen;
            } else {
                self.counts.matched += unseen;
                window.rows += 1;
                window.prevailing = before.serial;
                window.starts_sealed =
                    window.starts_sealed && self.in_blocks[window.first].is_first;
            }
        }
        self.counts.pairs += window.rows;
        window
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, rows: &mut Serials<RowOfB>) {
        let serial = self.now.entered;
        let row = rows[serial];
        if let Some(lower) = self.lower
            && i128::from(row.tick) >= self.block_end
        {
            let length = self.upper - lower + 1;
            self.block_end = (i128::from(row.tick).div_euclid(length) + 1) * length;
            self.now.sealed = serial;
        }

        let inside = &mut self.keys[row.key as usize];
        inside.unseen += usize::from(!row.was_seen);
        let has_rows = inside.rows > 0;
        let (key, is_first) = (row.key, !has_rows | (inside.last < self.now.sealed));
        self.in_blocks.push_if(InBlock { key, is_first }, true);
        inside.first = select_unpredictable(has_rows, inside.first, serial);
        if self.is_widest {
            // Another frame may still hold the row before, even if this one does not. A key's first row links to
            // itself, until the next one comes.
            let held = select_unpredictable(rows.holds(inside.last), inside.last, serial);
            let last = select_unpredictable(rows[held].key == key, held, serial);
            rows[last].later = serial;
        }
        inside.last = serial;
        inside.rows += 1;
        self.now.entered += 1;
    }

    #[inline(always)]
    fn leave(&mut self, row: &RowOfB) {
        let inside = &mut self.keys[row.key as usize];
        let mut is_unseen = inside.unseen == inside.rows;
        inside.unseen -= usize::from(is_unseen);
        inside.rows -= 1;
        inside.first = row.later;
        if let Some(in_force) = &mut self.in_force {
            let serial = self.now.left;
            let replaced = in_force[row.key as usize].replace(InForce { serial, is_unseen });
            is_unseen = replaced.is_some_and(|own| own.is_unseen);
        }
        self.counts.unmatched += usize::from(is_unseen);
        self.now.left += 1;
    }

    pub(super) fn end_round(&mut self) {
        self.in_blocks.drop_before(self.first_needed());
        self.at_round_start = self.now;
        self.decided.clear();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.in_blocks.heap_bytes()
            + size_of_val(self.keys.as_slice())
            + self.in_force.as_deref().map_or(0, size_of_val)
    }
}
