//! Gives an associative aggregate for any window in constant time, and never subtracts.
//! [`Windows`] has the picture.
//!
//! A window is the end of one block and the start of the next, so its value is a suffix combined with a prefix. A
//! function only has to say how two summaries combine, which is the trait [`Fold`].

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::aggregate::Aggregate;
use super::aggregate::Entering;
use super::arguments::{Arguments, RowsOfB};
use super::folds::Fold;
use crate::definition::Call;
use crate::engine::budget::allowance::Allowance;
use crate::joiner::{KeyId, NO_SERIAL, Rounds, Serial, Serials, Windows};

pub(super) struct Sliding<F: Fold> {
    call: Call,
    fold: F,
    /// For each row, the summary from it to the end of its block. Until that is sealed, just its own.
    suffixes: Serials<F::Summary>,
    /// Summaries from the start of a block up to a row: see [`Places`].
    prefixes: Vec<F::Summary>,
}

/// Where the prefixes stand: that of each key's last row before this round, then that of no rows,
/// and then that of each row which entered in this round.
#[derive(Clone, Copy)]
struct Places {
    keys: usize,
    round_start: Serial,
}

impl Places {
    fn of(windows: &Windows) -> Self {
        Self {
            keys: windows.key_limit(),
            round_start: windows.entered().start,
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
    pub fn boxed(call: &Call, fold: F) -> Box<dyn Aggregate> {
        Box::new(Self {
            call: call.clone(),
            fold,
            suffixes: Serials::default(),
            prefixes: Vec::new(),
        })
    }

    /// Makes room for the prefixes that stand before those of this round's rows.
    fn cover(&mut self, places: Places) {
        let length = self.prefixes.len().max(places.keys + 1);
        self.prefixes.resize(length, F::Summary::default());
    }
}

impl<F: Fold> Aggregate for Sliding<F> {
    fn enter(
        &mut self,
        rows: Entering,
        start: Serial,
        windows: &Windows,
        allowance: &Allowance,
    ) -> Result<()> {
        let (bytes_before, places) = (self.heap_bytes(), Places::of(windows));
        self.cover(places);
        let Self {
            call,
            fold,
            suffixes,
            prefixes,
        } = self;

        let summaries = match rows {
            Entering::Rows(rows) => fold.summaries(&Arguments::of(call, rows)?)?,
            Entering::Summaries(parts) => fold.of_parts(parts)?,
        };
        let first_place = prefixes.len();
        prefixes.extend_from_slice(&summaries);
        for (place, serial) in (first_place..prefixes.len()).zip(start..) {
            let row = &windows.rows[serial];
            prefixes[place] = fold.combine(
                &prefixes[places.prefix(row.earlier, row.key)],
                &prefixes[place],
            );
        }
        match windows.slides() {
            true => suffixes.extend(summaries),
            false => drop(summaries),
        }
        allowance.take(self.heap_bytes().saturating_sub(bytes_before))
    }

    fn catch_up(&mut self, windows: &Windows) -> Result<()> {
        self.cover(Places::of(windows));
        let Self { fold, suffixes, .. } = self;
        for serial in windows.sealed().rev() {
            let earlier = windows.rows[serial].earlier;
            if earlier != NO_SERIAL {
                suffixes[earlier] = fold.combine(&suffixes[earlier], &suffixes[serial]);
            }
        }
        Ok(())
    }

    fn values(&mut self, decided: Range<usize>, windows: &Windows, _: RowsOfB) -> Result<ArrayRef> {
        let (nothing, places) = (F::Summary::default(), Places::of(windows));
        let summaries = windows.decided[decided].iter().map(|window| {
            let first = window.first_sealed();
            let sealed = select_unpredictable(first == NO_SERIAL, &nothing, &self.suffixes[first]);
            self.fold.combine(
                sealed,
                &self.prefixes[places.prefix(window.last_open, window.key)],
            )
        });
        self.fold.values(summaries.collect())
    }

    fn end_round(&mut self, windows: &Windows) {
        let keys = windows.key_limit();
        for (place, serial) in (keys + 1..).zip(windows.entered()) {
            self.prefixes.swap(windows.rows[serial].key as usize, place);
        }
        self.prefixes.truncate(keys);
        if windows.slides() {
            self.suffixes.drop_before(windows.first_needed());
        }
    }

    fn summary_types(&self) -> Result<Vec<DataType>> {
        let parts = self.fold.to_parts(Vec::new())?;
        Ok(parts.iter().map(|part| part.data_type().clone()).collect())
    }

    fn summaries(&mut self, keys: &[KeyId]) -> Result<Vec<ArrayRef>> {
        self.fold.to_parts(
            keys.iter()
                .map(|key| self.prefixes[*key as usize].clone())
                .collect(),
        )
    }

    fn heap_bytes(&self) -> usize {
        self.suffixes.heap_bytes()
            + self.prefixes.capacity() * size_of::<F::Summary>()
            + self.fold.heap_bytes()
    }
}
