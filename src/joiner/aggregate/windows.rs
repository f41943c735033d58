//! The rows of B, and the window that slides over them for all keys at once.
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
//!
//! The work goes in *rounds*: the window slides, the aggregates catch up, and the round is ended.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::serials::{Serial, Serials};
use crate::joiner::event::{Event, KeyId, RowRef};
use crate::joiner::held::HeldRow;
use crate::spec::Side;

/// It stands where an `Option` would cost a branch.
pub(crate) const NO_SERIAL: Serial = Serial::MAX;

/// How far back a window goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// The least `tB - tA`.
    Lower(i128),
    /// To the first row. No row is kept once the aggregates have seen it.
    AllSummarized,
    /// To the first row, and all are kept.
    AllKept,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RowOfB {
    tick: i64,
    pub row: RowRef,
    pub key: KeyId,
    /// It was counted as matched before it was restored.
    was_seen: bool,
    /// The row before it of the same key and block, or `NO_SERIAL`.
    pub earlier: Serial,
    /// The next row of its key, once that has entered.
    later: Serial,
}

/// The rows of one key that a row of A sees.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub key: KeyId,
    pub rows: usize,
    first: Serial,
    /// Whether `first` is in the sealed block.
    starts_sealed: bool,
    /// Its last row if that is in the open block, else `NO_SERIAL`. Without a lower bound, all time is
    /// one open block.
    pub last_open: Serial,
}

impl Window {
    pub(in crate::joiner) const EMPTY: Self = Self {
        key: 0,
        rows: 0,
        first: 0,
        starts_sealed: false,
        last_open: NO_SERIAL,
    };

    /// Its first row if that is in the sealed block, else `NO_SERIAL`.
    #[inline]
    pub fn first_sealed(&self) -> Serial {
        select_unpredictable(self.starts_sealed, self.first, NO_SERIAL)
    }
}

/// One key's rows in the window.
#[derive(Debug, Clone, Copy, Default)]
struct Inside {
    rows: usize,
    /// So many of the last have not been in the window of any row of A.
    unseen: usize,
    first: Serial,
    last: Serial,
}

#[derive(Debug, Clone, Copy, Default)]
struct Progress {
    left: Serial,
    sealed: Serial,
    entered: Serial,
}

/// What has become known of the rows of B.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WindowCounts {
    /// The sizes of the windows, added up.
    pub pairs: usize,
    pub matched: usize,
    pub unmatched: usize,
}

#[derive(Debug)]
pub(crate) struct Windows {
    extent: Extent,
    upper: i128,
    pub rows: Serials<RowOfB>,
    keys: Vec<Inside>,
    /// The first tick after the block of the last row that entered.
    block_end: i128,
    now: Progress,
    at_round_start: Progress,
    /// One for each row of A that this round returns.
    pub decided: Vec<Window>,
    pub counts: WindowCounts,
}

impl Windows {
    pub fn new(extent: Extent, upper: i128) -> Self {
        Self {
            extent,
            upper,
            rows: Serials::default(),
            keys: Vec::new(),
            block_end: i128::MIN,
            now: Progress::default(),
            at_round_start: Progress::default(),
            decided: Vec::new(),
            counts: WindowCounts::default(),
        }
    }

    pub fn slides(&self) -> bool {
        matches!(self.extent, Extent::Lower(_))
    }

    /// The rows that have entered in this round.
    pub fn entered(&self) -> Range<Serial> {
        self.at_round_start.entered..self.now.entered
    }

    /// The rows of the blocks that were sealed in this round.
    pub fn sealed(&self) -> Range<Serial> {
        self.at_round_start.sealed..self.now.sealed
    }

    /// No later round needs a row before this one.
    pub fn first_needed(&self) -> Serial {
        match self.extent {
            Extent::AllSummarized => self.now.entered,
            _ => self.now.left,
        }
    }

    /// In order. Not for [`Extent::AllSummarized`].
    pub fn rows_in(&self, window: &Window) -> impl Iterator<Item = RowRef> {
        let mut next = window.first;
        (0..window.rows).map(move |_| {
            let row = &self.rows[next];
            next = row.later;
            row.row
        })
    }

    /// Key ids are below this.
    pub fn key_limit(&self) -> usize {
        self.keys.len()
    }

    /// A key can have a summary, and no row that is kept.
    pub fn has_rows_of(&self, key: usize) -> bool {
        self.keys.get(key).is_some_and(|inside| inside.rows > 0)
    }

    pub fn end_round(&mut self) {
        self.now.left = self.first_needed();
        self.rows.drop_before(self.now.left);
        self.at_round_start = self.now;
        self.decided.clear();
        self.counts = WindowCounts::default();
    }

    pub(in crate::joiner) fn cover(&mut self, keys: usize) {
        self.keys
            .resize(keys.max(self.keys.len()), Inside::default());
    }

    /// It does nothing with a row of A.
    #[inline]
    pub(in crate::joiner) fn add(&mut self, event: Event, was_seen: bool) {
        let Event {
            side,
            key,
            tick,
            row,
        } = event;
        let row = RowOfB {
            tick,
            row,
            key,
            was_seen,
            earlier: NO_SERIAL,
            later: NO_SERIAL,
        };
        self.rows.push_if(row, side == Side::B);
    }

    /// Moves to the window of a row of A at `time`. Every row of B in it must have been added.
    #[inline(always)]
    pub(in crate::joiner) fn slide_to(&mut self, time: i128) {
        let end = time + self.upper;
        while self.now.entered < self.rows.end()
            && i128::from(self.rows[self.now.entered].tick) <= end
        {
            self.enter();
        }

        let Extent::Lower(lower) = self.extent else {
            return;
        };
        if end + 1 >= self.block_end {
            self.now.sealed = self.now.entered;
        }
        while self.now.left < self.now.entered
            && i128::from(self.rows[self.now.left].tick) < time + lower
        {
            self.leave();
        }
    }

    /// The window of a key, whose rows then count as matched.
    #[inline]
    pub(in crate::joiner) fn look(&mut self, key: KeyId) -> Window {
        let inside = &mut self.keys[key as usize];
        self.counts.pairs += inside.rows;
        self.counts.matched += std::mem::take(&mut inside.unseen);
        let (has_rows, sealed) = (inside.rows > 0, self.now.sealed);
        Window {
            key,
            rows: inside.rows,
            first: inside.first,
            starts_sealed: has_rows & (inside.first < sealed),
            last_open: select_unpredictable(
                has_rows & (inside.last >= sealed),
                inside.last,
                NO_SERIAL,
            ),
        }
    }

    pub(in crate::joiner) fn visit(
        &mut self,
        visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef),
    ) {
        for serial in self.now.left..self.rows.end() {
            let row = &mut self.rows[serial];
            visitor(Side::B, row.key, row.tick, &mut row.row);
        }
    }

    pub(in crate::joiner) fn list_held(&self, held: &mut Vec<HeldRow>) {
        let mut seen: Vec<_> = self
            .keys
            .iter()
            .map(|inside| inside.rows - inside.unseen)
            .collect();
        for serial in self.now.left..self.rows.end() {
            let row = &self.rows[serial];
            let mut listed = HeldRow::new(Side::B, row.tick, row.row);
            let seen = &mut seen[row.key as usize];
            listed.marks.is_matched = *seen > 0 || row.was_seen;
            *seen = seen.saturating_sub(1);
            held.push(listed);
        }
    }

    pub(in crate::joiner) fn waiting(&self) -> usize {
        (self.rows.end() - self.first_needed()) as usize
    }

    pub(in crate::joiner) fn heap_bytes(&self) -> usize {
        self.rows.heap_bytes() + size_of_val(self.keys.as_slice())
    }

    #[inline(always)]
    fn enter(&mut self) {
        let serial = self.now.entered;
        let row = &mut self.rows[serial];
        if let Extent::Lower(lower) = self.extent
            && i128::from(row.tick) >= self.block_end
        {
            let length = self.upper - lower + 1;
            self.block_end = (i128::from(row.tick).div_euclid(length) + 1) * length;
            self.now.sealed = serial;
        }

        let inside = &mut self.keys[row.key as usize];
        inside.unseen += usize::from(!row.was_seen);
        let has_rows = inside.rows > 0;
        row.earlier = select_unpredictable(
            has_rows & (inside.last >= self.now.sealed),
            inside.last,
            NO_SERIAL,
        );
        inside.first = select_unpredictable(has_rows, inside.first, serial);
        // A key's first row links to itself, until the next one comes.
        let last =
            select_unpredictable(has_rows & self.rows.holds(inside.last), inside.last, serial);
        self.rows[last].later = serial;
        inside.last = serial;
        inside.rows += 1;
        self.now.entered += 1;
    }

    #[inline]
    fn leave(&mut self) {
        let row = &self.rows[self.now.left];
        let inside = &mut self.keys[row.key as usize];
        let is_unseen = usize::from(inside.unseen == inside.rows);
        self.counts.unmatched += is_unseen;
        inside.unseen -= is_unseen;
        inside.rows -= 1;
        inside.first = row.later;
        self.now.left += 1;
    }
}
