//! `bad_rows`: what becomes of a row of text, or a message, that cannot be read.
//!
//! Without the option it is an error. With it, the row goes to a file and is counted, and the reading goes on.
//! Lines are only ever appended, each in one write, so several inputs can share the file.

use std::fs::File;
use std::io::Write;

use datafusion::common::Result;
use serde::Serialize;

use super::guess::Guess;
use super::problem::BadRow;
use super::report::Report;
use crate::source::error::ReadError;
use crate::spec::counted;

/// One line of the file.
#[derive(Serialize)]
struct Line<'a> {
    input: &'a str,
    place: String,
    cause: String,
    raw: &'a str,
}

#[derive(Debug)]
pub(crate) struct BadRows {
    /// With its name.
    file: Option<(File, String)>,
    /// Whether an error may suggest the option.
    pub is_offered: bool,
    report: Report,
}

impl BadRows {
    pub fn new(file: Option<&str>, is_offered: bool, report: &Report) -> Result<Self> {
        let open = |name: &str| -> Result<_> {
            let file = File::options().append(true).create(true).open(name);
            let file =
                file.map_err(|error| ReadError::BadRowsUnwritable(name.to_owned(), error))?;
            Ok((file, name.to_owned()))
        };
        let file = file.map(open).transpose()?;
        Ok(Self {
            file,
            is_offered,
            report: report.clone(),
        })
    }

    /// Sets a row aside. `raw` is its text.
    ///
    /// # Errors
    ///
    /// With the row's problem, if there is no file for such rows.
    pub fn take(&self, row: BadRow, raw: &str) -> Result<()> {
        let Some((file, name)) = &self.file else {
            let can_be_set_aside = self.is_offered;
            return Err(ReadError::BadRow {
                row,
                can_be_set_aside,
            }
            .into());
        };
        let line = Line {
            input: &row.input,
            place: row.at.to_string(),
            cause: row.problem.to_string(),
            raw,
        };
        let mut line = serde_json::to_vec(&line).map_err(std::io::Error::from)?;
        line.push(b'\n');
        (&*file)
            .write_all(&line)
            .map_err(|error| ReadError::BadRowsUnwritable(name.clone(), error))?;

        let mut counts = self.report.counts();
        counts.bad_rows += 1;
        let finding = format!(
            "{} that cannot be read, set aside in {name}",
            counted(counts.bad_rows, "row")
        );
        let guess = Guess::note(
            "bad rows",
            finding,
            "each has its place and its cause there",
        );
        self.report.tell(&row.input, guess);
        Ok(())
    }
}
