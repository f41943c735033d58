//! `bad_rows`: what becomes of a row of text, or a message, that cannot be read.
//!
//! Without the option it is an error. With it, the row goes to a file and is counted, and the reading goes on.
//! A plain run appends it at once. Under a checkpoint it waits for the save that has passed it.

use std::fs::File;
use std::sync::{Arc, Mutex};

use datafusion::common::Result;

use super::guess::Guess;
use super::problem::BadRow;
use super::report::Report;
use super::set_aside::{BadLine, SetAside};
use crate::error::lock;
use crate::source::error::ReadError;
use crate::spec::counted;

#[derive(Debug, Clone)]
enum Route {
    Append(Arc<File>),
    Wait(Arc<Mutex<SetAside>>),
}

#[derive(Debug, Clone)]
pub(crate) struct BadRows {
    /// With the name of the file.
    route: Option<(Route, String)>,
    /// The other side of the join reads the same input, and writes its bad rows.
    only_counts: bool,
    report: Report,
}

impl BadRows {
    pub fn new(
        file: Option<&str>,
        is_saved: bool,
        only_counts: bool,
        report: &Report,
    ) -> Result<Self> {
        let route = |name: &str| -> Result<_> {
            let route = match is_saved {
                true => Route::Wait(Arc::clone(&report.set_aside)),
                false => {
                    let file = File::options().append(true).create(true).open(name);
                    Route::Append(Arc::new(file.map_err(|error| {
                        ReadError::BadRowsUnwritable(name.to_owned(), error)
                    })?))
                }
            };
            Ok((route, name.to_owned()))
        };
        Ok(Self {
            route: file.map(route).transpose()?,
            only_counts,
            report: report.clone(),
        })
    }

    /// For one partition of a topic, whose rows wait for a position of their own.
    #[cfg(feature = "kafka")]
    pub fn apart(&self) -> Self {
        let mut own = self.clone();
        if let Some((Route::Wait(rows), _)) = &mut own.route {
            *rows = Arc::default();
        }
        own
    }

    /// The rows that have begun to wait since the last call.
    pub fn take_waiting(&self) -> SetAside {
        match &self.route {
            Some((Route::Wait(rows), _)) => std::mem::take(&mut lock(rows)),
            _ => SetAside::default(),
        }
    }

    /// Sets a row aside. `raw` is its text.
    ///
    /// # Errors
    ///
    /// With the row's problem, if there is no file for such rows.
    pub fn take(&self, row: BadRow, raw: &str) -> Result<()> {
        let Some((route, name)) = &self.route else {
            return Err(ReadError::BadRow(row).into());
        };
        let line = (!self.only_counts).then(|| BadLine {
            input: row.input.clone(),
            place: row.at.to_string(),
            cause: row.problem.to_string(),
            raw: raw.to_owned(),
        });
        let taken = match route {
            Route::Append(file) => line.map_or(Ok(()), |line| line.write_to(&**file)),
            Route::Wait(rows) => lock(rows).add(line.as_ref()),
        };
        taken.map_err(|error| ReadError::BadRowsUnwritable(name.clone(), error))?;

        let mut counts = self.report.counts();
        counts.bad_rows += 1;
        let finding = format!(
            "{} that cannot be read, set aside in {name}",
            counted(counts.bad_rows, "row")
        );
        self.report.tell(
            &row.input,
            Guess::note(
                "bad rows",
                finding,
                "each has its place and its cause there",
            ),
        );
        Ok(())
    }
}
