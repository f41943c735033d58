//! The inputs that a run has opened, and what there is to say about them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow::error::ArrowError;
use datafusion::common::{DataFusionError, exec_datafusion_err};

use super::spelling::as_flag;
use crate::source::{Guess, OpenedTable, name_of};
use crate::spec::{Side, counted, with_options};

#[derive(Default)]
pub(super) struct Inputs {
    opened: Mutex<Vec<(String, OpenedTable)>>,
    /// Each under the label that it has as a side of a join, such as `A (clicks.csv)`.
    sides: Mutex<HashMap<String, OpenedTable>>,
}

impl Inputs {
    fn lock(&self) -> MutexGuard<'_, Vec<(String, OpenedTable)>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, location: &str, opened: OpenedTable) {
        self.lock().push((name_of(location).to_owned(), opened));
    }

    /// Wherever this table is that side of a join, the rows that it has set aside count as invalid.
    pub fn count_bad_rows(&self, side: Side, table: &str, opened: &OpenedTable) {
        let mut sides = self.sides.lock().unwrap_or_else(PoisonError::into_inner);
        sides.insert(side.label(table), opened.clone());
    }

    pub fn bad_rows(&self, label: &str) -> usize {
        let sides = self.sides.lock().unwrap_or_else(PoisonError::into_inner);
        sides.get(label).map_or(0, OpenedTable::bad_rows)
    }

    pub fn guesses(&self) -> Vec<Guess> {
        self.lock()
            .iter()
            .flat_map(|(_, opened)| opened.guesses())
            .collect()
    }

    /// How their reading may have led to the error.
    pub fn explain(&self, error: &DataFusionError) -> BTreeSet<String> {
        self.lock()
            .iter()
            .filter_map(|(_, opened)| Some(with_options(&opened.explain(error)?, as_flag)))
            .collect()
    }

    /// For the summary: the rows that the last query has taken from a pipe, but not used.
    pub fn undelivered(&self) -> Vec<String> {
        let line = |(name, opened): &(String, OpenedTable)| {
            let rows = Some(opened.report.counts().take_undelivered()).filter(|rows| *rows > 0)?;
            Some(format!(
                "{name}: {} read, and still waiting for {} turn",
                counted(rows, "more row"),
                if rows == 1 { "its" } else { "their" }
            ))
        };
        self.lock().iter().filter_map(line).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |(name, opened): &(String, OpenedTable)| {
            let count = Some(std::mem::take(&mut opened.report.counts().skipped_messages))
                .filter(|count| *count > 0)?;
            Some(format!(
                "warning: dropped {} of {name} that did not parse",
                counted(count, "message")
            ))
        };
        self.lock().iter().filter_map(warning).collect()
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
        let names: Vec<String> = self.lock().iter().map(|(name, _)| name.clone()).collect();
        exec_datafusion_err!(
            "cannot read {}, which may be damaged: {cause}",
            names.join(" or ")
        )
    }
}
