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

use std::collections::VecDeque;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::rounds::{Rounds, WindowCounts};
use super::serials::{Serial, Serials};
use crate::joiner::event::{Event, KeyId, RowRef};
use crate::joiner::held::HeldRow;
use crate::joiner::outcomes::Outcome;
use crate::spec::{Side, Status};

/// It stands where an `Option` would cost a branch.
pub(crate) const NO_SERIAL: Serial = Serial::MAX;

/// How far back a window goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// The least `tB - tA`.
    Lower(i128),
    /// To the first row. No row is kept once the aggregates have seen it.
    AllSummarized,
    /// The same, but each key's last row is kept. In a checkpoint it stands in for all of them, and holds the key.
    StandIns,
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

/// The rows of one key that its stand-in stands for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Summarized {
    pub rows: usize,
    /// Those that no row of A has seen, and that have no status yet.
    pub unseen: usize,
}

#[derive(Debug)]
pub(crate) struct Windows {
    extent: Extent,
    upper: i128,
    pub rows: Serials<RowOfB>,
    keys: Vec<Inside>,
    /// For [`Extent::StandIns`]: each key's last row of the earlier rounds, with its tick.
    stand_ins: Vec<Option<(i64, RowRef)>>,
    /// So many of the next rows to be restored are stand-ins.
    restoring: VecDeque<Summarized>,
    /// The first tick after the block of the last row that entered.
    block_end: i128,
    now: Progress,
    at_round_start: Progress,
    /// One for each row of A that this round returns.
    pub decided: Vec<Window>,
    counts: WindowCounts,
}

impl Windows {
    pub fn new(extent: Extent, upper: i128) -> Self {
        Self {
            extent,
            upper,
            rows: Serials::default(),
            keys: Vec::new(),
            stand_ins: Vec::new(),
            restoring: VecDeque::new(),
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

    /// The rows of the blocks that were sealed in this round.
    pub fn sealed(&self) -> Range<Serial> {
        self.at_round_start.sealed..self.now.sealed
    }

    /// No later round needs a row before this one.
    pub fn first_needed(&self) -> Serial {
        match self.extent {
            Extent::AllSummarized | Extent::StandIns => self.now.entered,
            _ => self.now.left,
        }
    }

    /// Key ids are below this.
    pub fn key_limit(&self) -> usize {
        self.keys.len()
    }

    /// A key can have a summary, and no row that is kept.
    pub fn has_rows_of(&self, key: usize) -> bool {
        self.keys.get(key).is_some_and(|inside| inside.rows > 0)
    }

    /// The keys that have a stand-in, in the order in which those are listed among the held rows.
    pub fn summarized(&self) -> Vec<(KeyId, Summarized)> {
        let of_key = |(_, key, _)| {
            let Inside { rows, unseen, .. } = self.keys[key as usize];
            (key, Summarized { rows, unseen })
        };
        self.stand_ins_by_time().into_iter().map(of_key).collect()
    }

    fn stand_ins_by_time(&self) -> Vec<(i64, KeyId, RowRef)> {
        let keys = (0..).zip(&self.stand_ins);
        let mut all =
            Vec::from_iter(keys.filter_map(|(key, own)| own.map(|(tick, row)| (tick, key, row))));
        all.sort_unstable();
        all
    }

    /// The first rows of B that are restored will be the stand-ins for these.
    pub fn expect_stand_ins(&mut self, summarized: &[Summarized]) {
        self.restoring.extend(summarized);
    }

    /// After a restored row of B is added. A stand-in had entered before the checkpoint, and so enters at once.
    pub(in crate::joiner) fn enter_if_stand_in(&mut self, key: KeyId) {
        if let Some(Summarized { rows, unseen }) = self.restoring.pop_front() {
            self.enter();
            let inside = &mut self.keys[key as usize];
            inside.rows += rows - 1;
            inside.unseen += unseen;
        }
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
        for (key, stand_in) in (0..).zip(&mut self.stand_ins) {
            if let Some((tick, row)) = stand_in {
                visitor(Side::B, key, *tick, row);
            }
        }
        for serial in self.now.left..self.rows.end() {
            let row = &mut self.rows[serial];
            visitor(Side::B, row.key, row.tick, &mut row.row);
        }
    }

    pub(in crate::joiner) fn list_held(&self, held: &mut Vec<HeldRow>) {
        for (tick, _, row) in self.stand_ins_by_time() {
            // Its status is counted among those of the rows that it stands for.
            let mut stand_in = HeldRow::new(Side::B, tick, row);
            stand_in.marks.is_matched = true;
            held.push(stand_in);
        }
        let mut seen: Vec<_> = self
            .keys
            .iter()
            .map(|inside| inside.rows - inside.unseen)
            .collect();
        for serial in self.now.left..self.rows.end() {
            let row = &self.rows[serial];
            let mut listed = HeldRow::new(Side::B, row.tick, row.row);
            let seen = &mut seen[row.key as usize];
            listed.marks.is_matched = (*seen > 0 && serial < self.now.entered) || row.was_seen;
            *seen = seen.saturating_sub(1);
            held.push(listed);
        }
    }

    pub(in crate::joiner) fn waiting(&self) -> usize {
        (self.rows.end() - self.first_needed()) as usize
    }

    pub(in crate::joiner) fn heap_bytes(&self) -> usize {
        self.rows.heap_bytes()
            + size_of_val(self.keys.as_slice())
            + size_of_val(self.stand_ins.as_slice())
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

impl Rounds for Windows {
    fn entered(&self) -> Range<Serial> {
        self.at_round_start.entered..self.now.entered
    }

    #[inline]
    fn entered_row(&self, serial: Serial) -> RowRef {
        self.rows[serial].row
    }

    fn decided(&self) -> usize {
        self.decided.len()
    }

    fn size_of(&self, window: usize) -> usize {
        self.decided[window].rows
    }

    fn rows_in(&self, window: usize) -> impl Iterator<Item = Outcome> {
        let mut next = self.decided[window].first;
        (0..self.size_of(window)).map(move |_| {
            let row = &self.rows[next];
            next = row.later;
            Outcome::alone(Side::B, row.row, Status::Matched)
        })
    }

    fn take_counts(&mut self) -> WindowCounts {
        std::mem::take(&mut self.counts)
    }

    fn end_round(&mut self) {
        if self.extent == Extent::StandIns {
            self.stand_ins.resize(self.keys.len(), None);
            for serial in self.entered() {
                let RowOfB { tick, row, key, .. } = self.rows[serial];
                self.stand_ins[key as usize] = Some((tick, row));
            }
        }
        self.now.left = self.first_needed();
        self.rows.drop_before(self.now.left);
        self.at_round_start = self.now;
        self.decided.clear();
    }
}
