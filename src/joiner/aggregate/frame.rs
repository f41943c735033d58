//! One window that slides over the rows of B, between two edges.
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

use super::chains::Chains;
use super::edge::{Edge, InLine, Passed, RowOfB, first_after};
use super::serials::{Serial, Serials, pieces};
use crate::joiner::event::{KeyId, cover_keys};
use crate::spec::Bounds;

/// It stands where an `Option` would cost a branch.
pub(crate) const NO_SERIAL: Serial = Serial::MAX;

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

#[derive(Debug, Clone, Copy, Default)]
struct Progress {
    left: Serial,
    sealed: Serial,
    entered: Serial,
}

#[derive(Debug)]
pub(crate) struct Frame {
    bounds: Bounds,
    /// The places of its edges. Without a lower one, it has all earlier rows.
    pub(super) lower_edge: Option<usize>,
    pub(super) upper_edge: usize,
    holds_prevailing: bool,
    /// For each row that has entered.
    pub in_blocks: Serials<InBlock>,
    /// For each key, the serial after its last row that has entered, or 0.
    entered_ends: Vec<Serial>,
    /// The first row of the block that the last row has entered, and the first tick after that block.
    entering: (Serial, i128),
    /// The first tick after the block that is open.
    open_until: i128,
    now: Progress,
    at_round_start: Progress,
    /// One for each row of A that this round returns.
    pub decided: Vec<Window>,
}

impl Frame {
    pub(super) fn new(
        bounds: Bounds,
        lower_edge: Option<usize>,
        upper_edge: usize,
        prevailing: bool,
    ) -> Self {
        let first_block_end = lower_edge.map_or(i128::MAX, |_| i128::MIN);
        Self {
            bounds,
            lower_edge,
            upper_edge,
            holds_prevailing: prevailing && lower_edge.is_some(),
            in_blocks: Serials::default(),
            entered_ends: Vec::new(),
            entering: (0, first_block_end),
            open_until: first_block_end,
            now: Progress::default(),
            at_round_start: Progress::default(),
            decided: Vec::new(),
        }
    }

    pub fn holds_prevailing(&self) -> bool {
        self.holds_prevailing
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
        self.lower_edge.map_or(self.now.entered, |_| self.now.left)
    }

    pub(super) fn cover(&mut self, keys: usize) {
        cover_keys(&mut self.entered_ends, keys);
    }

    /// The ticks of the block that holds a time.
    fn block_around(&self, time: i128) -> Range<i128> {
        let length = self.bounds.upper - self.bounds.lower + 1;
        let start = time - time.rem_euclid(length);
        start..start + length
    }

    /// Catches up with its edges.
    pub(super) fn follow(&mut self, edges: &[Edge], chains: &Chains) {
        let entered = edges[self.upper_edge].next;
        for piece in pieces(self.now.entered..entered) {
            let (mut start, mut rows) = (piece.start, chains.rows.piece(piece));
            while let [first, ..] = rows {
                if i128::from(first.tick) >= self.entering.1 {
                    self.entering = (start, self.block_around(first.tick.into()).end);
                }
                let (block_start, block_end) = self.entering;
                let (own, rest) =
                    rows.split_at(rows.partition_point(|row| i128::from(row.tick) < block_end));
                let ends = &mut self.entered_ends[..];
                self.in_blocks.extend(own.iter().enumerate().map(
                    |(place, &RowOfB { key, .. })| {
                        let end =
                            std::mem::replace(&mut ends[key as usize], start + place as Serial + 1);
                        InBlock {
                            key,
                            is_first: end <= block_start,
                        }
                    },
                ));
                (start, rows) = (start + own.len() as Serial, rest);
            }
        }
        self.now.entered = entered;
        self.now.left = self.lower_edge.map_or(0, |own| edges[own].next);
    }

    /// Seals the blocks that are complete in the window of a row of A at `time`.
    #[inline]
    pub(super) fn seal(&mut self, time: i128, chains: &Chains) {
        let after_window = time + self.bounds.upper + 1;
        if after_window >= self.open_until {
            let open = self.block_around(after_window);
            self.now.sealed = first_after(&chains.rows, self.now.sealed, open.start - 1);
            self.open_until = open.end;
        }
    }

    /// Decides a window for each of the rows that the edges have last gone by, and that it has followed.
    #[inline(never)]
    pub(super) fn decide(&mut self, asking: &[InLine], edges: &[Edge], chains: &Chains) {
        let (until, before) = (
            &edges[self.upper_edge].found,
            self.lower_edge.map(|own| &edges[own].found),
        );
        let (mut decided, mut start) = (std::mem::take(&mut self.decided), 0);
        while let Some(first) = asking.get(start) {
            // The same blocks are sealed for all rows up to the one whose window ends in the next.
            self.seal(first.tick.into(), chains);
            let is_before_next =
                |a: &InLine| i128::from(a.tick) + self.bounds.upper + 1 < self.open_until;
            let end = start + asking[start..].partition_point(is_before_next);
            decided.extend((start..end).map(
                #[inline(always)]
                |place| match asking[place].set_aside {
                    Some(_) => Window::EMPTY,
                    None => self.window(
                        &asking[place],
                        before.map(|own| own[place]).unwrap_or_default(),
                        until[place],
                        chains,
                    ),
                },
            ));
            start = end;
        }
        self.decided = decided;
    }

    #[inline(always)]
    fn window(&self, a: &InLine, before: Passed, until: Passed, chains: &Chains) -> Window {
        let (rows, first) = (until.rows - before.rows, chains.first_after(before, a.key));
        let mut window = Window {
            key: a.key,
            rows,
            prevailing: NO_SERIAL,
            first,
            last: until.last,
            starts_sealed: (rows > 0) & (first < self.now.sealed),
            ends_open: (rows > 0) & (until.last >= self.now.sealed),
        };
        if self.holds_prevailing && before.rows > 0 {
            // A row at the very start is the one in force.
            let start = i128::from(a.tick) + self.bounds.lower;
            if rows == 0 || i128::from(chains.rows[first].tick) > start {
                (window.rows, window.prevailing) = (rows + 1, before.last);
                window.starts_sealed = window.starts_sealed && self.in_blocks[first].is_first;
            }
        }
        window
    }

    pub(super) fn end_round(&mut self) {
        self.in_blocks.drop_before(self.first_needed());
        self.at_round_start = self.now;
        self.decided.clear();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.in_blocks.heap_bytes() + size_of_val(self.entered_ends.as_slice())
    }
}
