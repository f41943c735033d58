//! Gives an associative aggregate for any window in constant time, and never subtracts.
//! [`Frame`] has the picture.
//!
//! A window is the end of one block and the start of the next, so its value is a suffix combined with a prefix. A
//! function only has to say how two summaries combine, which is the trait [`Fold`]. A row is summarized once, and each
//! frame then combines those summaries along its own blocks.

use std::hint::select_unpredictable;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::aggregate::{Aggregate, Entering, Wanted};
use super::arguments::{Arguments, RowsOfB};
use super::folds::Fold;
use crate::definition::Call;
use crate::engine::budget::allowance::Allowance;
use crate::joiner::{Frame, InBlock, KeyId, NO_SERIAL, Serial, Serials, Windows, pieces};

pub(super) struct Sliding<F: Fold> {
    call: Call,
    fold: F,
    frames: Vec<OfFrame<F::Summary>>,
    /// While a block is sealed, the summary of each key's later rows in it. Otherwise that of no rows.
    later: Vec<F::Summary>,
}

#[derive(Default)]
struct OfFrame<Summary: Clone + Default> {
    /// For each row, the summary from it to the end of its block. Until that is sealed, just its own.
    suffixes: Serials<Summary>,
    /// Summaries from the start of a block up to a row: see [`Places`].
    prefixes: Vec<Summary>,
    /// For each key, that of its last row.
    latest: Vec<Summary>,
    /// For prevailing rows: the suffix of each key's last row that left in an earlier round.
    in_force: Vec<Summary>,
}

/// Where the prefixes stand: that of each key's last row before this round, then that of no rows,
/// and then that of each row which entered in this round.
#[derive(Clone, Copy)]
struct Places {
    keys: usize,
    round_start: Serial,
}

impl Places {
    fn of(windows: &Windows, frame: &Frame) -> Self {
        Self {
            keys: windows.key_limit(),
            round_start: frame.entered().start,
        }
    }

    /// Which of the three it is, is a coin flip.
    #[inline]
    fn prefix(self, serial: Serial, key: KeyId) -> usize {
        let in_round = (serial.wrapping_sub(self.round_start) as usize).wrapping_add(self.keys + 1);
        let place = select_unpredictable(serial < self.round_start, key as usize, in_round);
        select_unpredictable(serial == NO_SERIAL, self.keys, place)
    }
}

impl<F: Fold> Sliding<F> {
    pub fn new(call: &Call, fold: F, frames: usize) -> Self {
        Self {
            call: call.clone(),
            fold,
            later: Vec::new(),
            frames: (0..frames).map(|_| OfFrame::default()).collect(),
        }
    }
}

impl<F: Fold> Aggregate for Sliding<F> {
    fn enter(
        &mut self,
        rows: Entering,
        _: Serial,
        _: &Windows,
        allowance: &Allowance,
    ) -> Result<()> {
        let bytes_before = self.heap_bytes();
        let summaries = match rows {
            Entering::Rows(rows) => self.fold.summaries(&Arguments::of(&self.call, rows)?)?,
            Entering::Summaries(parts) => self.fold.of_parts(parts)?,
        };
        for own in &mut self.frames {
            own.suffixes.extend(summaries.iter().cloned());
        }
        allowance.take(self.heap_bytes().saturating_sub(bytes_before))
    }

    fn catch_up(&mut self, windows: &Windows, allowance: &Allowance) -> Result<()> {
        let (bytes_before, fold, nothing) = (self.heap_bytes(), &self.fold, F::Summary::default());
        let keys = windows.key_limit();
        self.later.resize(keys, nothing.clone());
        // Each pass goes through the rows in their order, and keeps what it needs of the others by key. A wide window
        // does not fit the cache, so a link from row to row would wait for memory each time.
        for (own, frame) in self.frames.iter_mut().zip(&windows.frames) {
            own.latest.resize(keys, nothing.clone());
            own.prefixes.resize(keys + 1, nothing.clone());
            for piece in pieces(frame.entered()) {
                let rows = frame
                    .in_blocks
                    .piece(piece.clone())
                    .iter()
                    .zip(own.suffixes.piece(piece));
                own.prefixes
                    .extend(rows.map(|(&InBlock { key, is_first }, summary)| {
                        let latest = &mut own.latest[key as usize];
                        let prefix =
                            fold.combine(select_unpredictable(is_first, &nothing, latest), summary);
                        *latest = prefix.clone();
                        prefix
                    }));
            }
            for piece in pieces(frame.sealed()).rev() {
                let rows = frame
                    .in_blocks
                    .piece(piece.clone())
                    .iter()
                    .zip(own.suffixes.piece_mut(piece));
                for (&InBlock { key, is_first }, summary) in rows.rev() {
                    let later = &mut self.later[key as usize];
                    *summary = fold.combine(summary, later);
                    *later = select_unpredictable(is_first, &nothing, summary).clone();
                }
            }
        }
        allowance.take(self.heap_bytes().saturating_sub(bytes_before))
    }

    fn values(&mut self, wanted: &Wanted, windows: &Windows, _: RowsOfB) -> Result<ArrayRef> {
        let (own, frame) = (&self.frames[wanted.frame], &windows.frames[wanted.frame]);
        let (nothing, places) = (F::Summary::default(), Places::of(windows, frame));
        let decided = &frame.decided[wanted.windows.clone()];
        let mut summaries = Vec::from_iter(decided.iter().map(|window| {
            let first = window.first_sealed();
            let suffix = &own.suffixes[first.min(own.suffixes.end())];
            let sealed = select_unpredictable(first == NO_SERIAL, &nothing, suffix);
            let open = &own.prefixes[places.prefix(window.last_open(), window.key)];
            self.fold.combine(sealed, open)
        }));
        if frame.holds_prevailing() {
            for (summary, window) in summaries.iter_mut().zip(decided) {
                let prevailing = match window.prevailing {
                    NO_SERIAL => continue,
                    serial if own.suffixes.holds(serial) => &own.suffixes[serial],
                    _ => &own.in_force[window.key as usize],
                };
                *summary = self.fold.combine(prevailing, summary);
            }
        }
        self.fold.values(summaries, wanted.spans)
    }

    fn end_round(&mut self, windows: &Windows) {
        let keys = windows.key_limit();
        for (own, frame) in self.frames.iter_mut().zip(&windows.frames) {
            if (1..=frame.entered().count()).contains(&keys) {
                own.prefixes[..keys].clone_from_slice(&own.latest);
            } else {
                for key in frame
                    .entered()
                    .map(|serial| frame.in_blocks[serial].key as usize)
                {
                    own.prefixes[key] = own.latest[key].clone();
                }
            }
            own.prefixes.truncate(keys);
            if frame.holds_prevailing() {
                own.in_force.resize(keys, F::Summary::default());
                for serial in frame.left() {
                    own.in_force[windows.key_of(serial) as usize] = own.suffixes[serial].clone();
                }
            }
            own.suffixes.drop_before(frame.first_needed());
        }
    }

    fn summary_types(&self) -> Result<Vec<DataType>> {
        let parts = self.fold.to_parts(Vec::new())?;
        Ok(parts.iter().map(|part| part.data_type().clone()).collect())
    }

    fn summaries(&mut self, keys: &[KeyId]) -> Result<Vec<ArrayRef>> {
        let of_key = |key: &KeyId| self.frames[0].prefixes[*key as usize].clone();
        self.fold.to_parts(keys.iter().map(of_key).collect())
    }

    fn heap_bytes(&self) -> usize {
        let of_frame = |own: &OfFrame<_>| {
            let listed = own.prefixes.capacity() + own.latest.capacity() + own.in_force.capacity();
            own.suffixes.heap_bytes() + listed * size_of::<F::Summary>()
        };
        self.frames.iter().map(of_frame).sum::<usize>()
            + size_of_val(self.later.as_slice())
            + self.fold.heap_bytes()
    }
}
