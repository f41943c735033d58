//! Gives an associative aggregate for any window in constant time, and never subtracts.
//! [`Windows`] has the picture.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result;

use super::aggregate::Aggregate;
use super::arguments::{Arguments, RowsOfB};
use crate::definition::Call;
use crate::joiner::{KeyId, Serial, Serials, Windows};

/// An aggregate whose value for some rows follows from summaries of their parts.
pub(super) trait Fold: Send + 'static {
    /// The default is that of no rows.
    type Summary: Clone + Default + Send;

    /// One for each row.
    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Self::Summary>>;

    fn combine(&self, earlier: &Self::Summary, later: &Self::Summary) -> Self::Summary;

    fn values(&self, summaries: Vec<Self::Summary>) -> Result<ArrayRef>;

    /// What the summaries point to.
    fn heap_bytes(&self) -> usize {
        0
    }
}

pub(super) struct Sliding<F: Fold> {
    call: Call,
    fold: F,
    /// For each row, the summary from it to the end of its block. Until that is sealed, just its own.
    suffixes: Serials<F::Summary>,
    /// For each row that entered in this round, the summary from the start of its block up to it.
    prefixes: Vec<F::Summary>,
    /// For each key, the prefix of its last row before this round.
    earlier_prefixes: Vec<F::Summary>,
}

impl<F: Fold> Sliding<F> {
    pub fn boxed(call: &Call, fold: F) -> Box<dyn Aggregate> {
        Box::new(Self {
            call: call.clone(),
            fold,
            suffixes: Serials::default(),
            prefixes: Vec::new(),
            earlier_prefixes: Vec::new(),
        })
    }

    #[inline]
    fn prefix(&self, serial: Serial, key: KeyId, round_start: Serial) -> &F::Summary {
        match serial.checked_sub(round_start) {
            Some(place) => &self.prefixes[place as usize],
            None => &self.earlier_prefixes[key as usize],
        }
    }
}

impl<F: Fold> Aggregate for Sliding<F> {
    fn enter(&mut self, rows: &[RecordBatch], windows: &Windows) -> Result<()> {
        let (mut entered, round_start) = (windows.entered(), windows.entered().start);
        self.earlier_prefixes
            .resize(windows.key_limit(), F::Summary::default());
        for rows in rows {
            let summaries = self.fold.summaries(&Arguments::of(&self.call, rows)?)?;
            for (own, serial) in summaries.into_iter().zip(&mut entered) {
                let row = &windows.rows[serial];
                let prefix = match row.earlier() {
                    Some(earlier) => self
                        .fold
                        .combine(self.prefix(earlier, row.key, round_start), &own),
                    None => own.clone(),
                };
                self.prefixes.push(prefix);
                if windows.slides() {
                    self.suffixes.push(own);
                }
            }
        }

        for serial in windows.sealed().rev() {
            if let Some(earlier) = windows.rows[serial].earlier() {
                self.suffixes[earlier] = self
                    .fold
                    .combine(&self.suffixes[earlier], &self.suffixes[serial]);
            }
        }
        Ok(())
    }

    fn values(&mut self, decided: Range<usize>, windows: &Windows, _: RowsOfB) -> Result<ArrayRef> {
        let (nothing, round_start) = (F::Summary::default(), windows.entered().start);
        let summaries = windows.decided[decided].iter().map(|window| {
            let sealed = window.first_sealed().map(|first| &self.suffixes[first]);
            let open = window
                .last_open()
                .map(|last| self.prefix(last, window.key, round_start));
            self.fold
                .combine(sealed.unwrap_or(&nothing), open.unwrap_or(&nothing))
        });
        self.fold.values(summaries.collect())
    }

    fn end_round(&mut self, windows: &Windows) {
        for (prefix, serial) in self.prefixes.drain(..).zip(windows.entered()) {
            self.earlier_prefixes[windows.rows[serial].key as usize] = prefix;
        }
        if windows.slides() {
            self.suffixes.drop_before(windows.first_needed());
        }
    }

    fn heap_bytes(&self) -> usize {
        let prefixes = self.prefixes.capacity() + self.earlier_prefixes.capacity();
        self.suffixes.heap_bytes() + prefixes * size_of::<F::Summary>() + self.fold.heap_bytes()
    }
}
