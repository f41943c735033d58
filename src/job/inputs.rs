//! The inputs that a run has opened, and what there is to say about them when a query ends or fails.
//!
//! An input goes on guessing and counting while it is read. The run keeps each one here, so that the summary can
//! include the rows that never reached a join, and an error can name the file.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use arrow::error::ArrowError;
use datafusion::common::DataFusionError;

use crate::error::lock;
use crate::source::{Counts, Guess, OpenedTable, cannot_read, name_of};
use crate::spec::Side;

#[derive(Default)]
pub(crate) struct OpenInputs {
    /// Each with its name in messages.
    opened: Mutex<Vec<(String, OpenedTable)>>,
    /// Each under the label that it has as a side of a join, such as `A (clicks.csv)`.
    sides: Mutex<HashMap<String, OpenedTable>>,
}

impl OpenInputs {
    pub fn add(&self, location: &str, opened: &OpenedTable) {
        let mut all = lock(&self.opened);
        // An input that is opened again goes on with the same report.
        all.retain(|(_, earlier)| !earlier.report.is(&opened.report));
        all.push((name_of(location).to_owned(), opened.clone()));
    }

    /// Wherever this table is that side of a join, the rows that it has set aside count as invalid.
    pub fn count_bad_rows(&self, side: Side, table: &str, opened: &OpenedTable) {
        lock(&self.sides).insert(side.label(table), opened.clone());
    }

    pub fn bad_rows(&self, label: &str) -> usize {
        lock(&self.sides)
            .get(label)
            .map_or(0, OpenedTable::bad_rows)
    }

    pub fn guesses(&self) -> Vec<Guess> {
        lock(&self.opened)
            .iter()
            .flat_map(|(_, opened)| opened.guesses())
            .collect()
    }

    /// For each topic, its name and the lag of each partition.
    pub fn lags(&self) -> Vec<(String, Vec<u64>)> {
        let of_input = |(name, opened): &(String, OpenedTable)| {
            (
                name.rsplit('/').next().unwrap_or(name).to_owned(),
                opened.source.lags(),
            )
        };
        lock(&self.opened).iter().map(of_input).collect()
    }

    /// Takes a count from each input, and gives those that are not zero.
    pub fn take_counts(&self, take: impl Fn(&mut Counts) -> usize) -> Vec<(String, usize)> {
        let count = |(name, opened): &(String, OpenedTable)| {
            (name.clone(), take(&mut opened.report.counts()))
        };
        lock(&self.opened)
            .iter()
            .map(count)
            .filter(|(_, count)| *count > 0)
            .collect()
    }

    /// How their reading may have led to the error.
    pub fn explain(&self, error: &DataFusionError) -> BTreeSet<String> {
        lock(&self.opened)
            .iter()
            .filter_map(|(_, opened)| opened.explain(error))
            .collect()
    }

    /// A decoder's error does not say which file it was reading.
    pub fn named_in(&self, error: DataFusionError) -> DataFusionError {
        let root = error.find_root();
        let cause = match root {
            DataFusionError::ExecutionJoin(_) => "its reader has failed".into(),
            DataFusionError::ParquetError(_) => root.message(),
            DataFusionError::ArrowError(cause, _)
                if matches!(**cause, ArrowError::ParquetError(_)) =>
            {
                root.message()
            }
            _ => return error,
        };
        let names = Vec::from_iter(lock(&self.opened).iter().map(|(name, _)| name.clone()));
        cannot_read(
            &format!("{}, which may be damaged", names.join(" or ")),
            cause,
        )
    }
}
