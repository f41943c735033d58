//! The pairs of some windows that meet the condition.
//!
//! They look like a round of a rule's windows, so most ways to compute a call work on them unchanged. There is one
//! frame and one key, each pair enters once, and its serial is its place in the list.

use std::ops::Range;

use datafusion::common::Result;

use crate::engine::aggregates::aggregate::Wanted;
use crate::engine::aggregates::arguments::RowsOfB;
use crate::engine::pair_filter::PairFilter;
use crate::engine::results::batching::Ungathered;
use crate::joiner::{Entered, KeyId, Left, Outcome, Serial, Stretch, Verdicts, WindowRows};
use crate::spec::Side;

pub(in crate::engine::aggregates) struct Pairs {
    /// Those of one window after another.
    pub all: Vec<Outcome>,
    /// Where each window's start among them, and then their number.
    pub starts: Vec<usize>,
    /// As in [`Wanted`].
    pub spans: Vec<Stretch>,
}

impl Pairs {
    /// What a call is to forget once it has its values.
    pub const ALL_LEFT: Left = Left {
        key: 0,
        needed_from: Serial::MAX,
        row: None,
    };

    /// It takes from the allowance what its [`heap_bytes`](Self::heap_bytes) are.
    pub fn of(wanted: &Wanted, windows: &impl WindowRows, rows: RowsOfB) -> Result<Self> {
        let mut pairs = Self {
            all: Vec::new(),
            starts: vec![0; wanted.windows.len() + 1],
            spans: wanted.spans.to_vec(),
        };
        let (mut sizes, mut window, mut rest_of_window) = (wanted.sizes(windows), 0, 0);
        let mut keep_passing = |piece: &mut Vec<Outcome>| {
            let test = |condition: &_| Self::test(condition, piece, rows);
            let passes = rows.condition.map(test).transpose()?;

            let mut done = 0;
            while done < piece.len() {
                while rest_of_window == 0 {
                    (window, rest_of_window) = (window + 1, sizes.next().unwrap_or(usize::MAX));
                }
                let count = rest_of_window.min(piece.len() - done);
                let passing =
                    |all: &Vec<bool>| all[done..][..count].iter().filter(|own| **own).count();
                pairs.starts[window] += passes.as_ref().map_or(count, passing);
                (done, rest_of_window) = (done + count, rest_of_window - count);
            }

            let (passes, bytes_before) = (passes.as_deref(), pairs.heap_bytes());
            Verdicts::unranked(passes).keep_passing(piece);
            pairs.all.append(piece);
            rows.allowance.take(pairs.heap_bytes() - bytes_before)
        };

        // Two plain loops are much faster than one over `wanted.pairs`.
        let mut piece = Vec::with_capacity(rows.batching.most_rows);
        for window in wanted.windows.clone() {
            for pair in windows.rows_in(wanted.frame, window) {
                piece.push(pair);
                if piece.len() == rows.batching.most_rows {
                    keep_passing(&mut piece)?;
                }
            }
        }
        if !piece.is_empty() {
            keep_passing(&mut piece)?;
        }
        (1..pairs.starts.len()).for_each(|own| pairs.starts[own] += pairs.starts[own - 1]);
        Ok(pairs)
    }

    fn test(condition: &PairFilter, pairs: &[Outcome], rows: RowsOfB) -> Result<Vec<bool>> {
        let pairs = Ungathered::pairs(pairs.to_vec());
        let parts = (rows.batching).map_pairs(pairs, rows.stores, |own| condition.test(own))?;
        Ok(parts.concat())
    }

    /// All of its windows.
    pub fn wanted(&self) -> Wanted<'_> {
        Wanted {
            frame: 0,
            windows: 0..self.starts.len() - 1,
            spans: &self.spans,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.all.capacity() * size_of::<Outcome>()
    }

    fn places(&self, window: usize) -> Range<usize> {
        self.starts[window]..self.starts[window + 1]
    }
}

impl WindowRows for Pairs {
    fn entered(&self) -> Range<Serial> {
        0..self.all.len() as Serial
    }

    fn entered_row(&self, serial: Serial) -> Entered {
        let row = self.all[serial as usize].known_row(Side::B);
        Entered {
            key: 0,
            serial,
            row,
        }
    }

    fn size_of(&self, _: usize, window: usize) -> usize {
        self.places(window).len()
    }

    fn rows_in(&self, _: usize, window: usize) -> impl Iterator<Item = Outcome> {
        self.all[self.places(window)].iter().copied()
    }

    fn serials_in(&self, _: usize, window: usize) -> (KeyId, Range<Serial>) {
        let Range { start, end } = self.places(window);
        (0, start as Serial..end as Serial)
    }
}
