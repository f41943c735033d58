//! The inputs that a run has opened, and what there is to say about them.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

use datafusion::common::{DataFusionError, exec_datafusion_err};

use super::spelling::as_flag;
use crate::io::{Guess, OpenedTable, name_of};

#[derive(Default)]
pub(super) struct Inputs(Mutex<Vec<(String, OpenedTable)>>);

impl Inputs {
    fn lock(&self) -> MutexGuard<'_, Vec<(String, OpenedTable)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, location: &str, opened: OpenedTable) {
        self.lock().push((name_of(location).to_owned(), opened));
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
            .filter_map(|(_, opened)| opened.explain_spelled(error, as_flag))
            .collect()
    }

    /// For the summary: the rows that the last query has taken from a pipe, but not used.
    pub fn undelivered(&self) -> Vec<String> {
        let line = |(name, opened): &(String, OpenedTable)| {
            let rows = Some(opened.tally.as_ref()?.take_undelivered()).filter(|rows| *rows > 0)?;
            Some(format!(
                "{name}: {rows} more rows read, and still waiting for their turn"
            ))
        };
        self.lock().iter().filter_map(line).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |(name, opened): &(String, OpenedTable)| {
            let count = Some(opened.skipped.as_ref()?.swap(0, Ordering::Relaxed))
                .filter(|count| *count > 0)?;
            Some(format!(
                "warning: {count} messages of {name} did not parse and were set aside"
            ))
        };
        self.lock().iter().filter_map(warning).collect()
    }

    /// A decoder's error does not say which file it was reading.
    pub fn named_in(&self, error: DataFusionError) -> DataFusionError {
        let root = error.find_root();
        let cause = match root {
            DataFusionError::ExecutionJoin(_) => "its reader has failed".into(),
            _ if root.to_string().contains("Parquet") => root.message(),
            _ => return error,
        };
        let names: Vec<String> = self.lock().iter().map(|(name, _)| name.clone()).collect();
        exec_datafusion_err!(
            "cannot read {}, which may be damaged: {cause}",
            names.join(" or ")
        )
    }
}
