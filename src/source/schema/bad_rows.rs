//! `bad_rows`: what becomes of a row of text, or a message, that cannot be read.
//!
//! Without the option it is an error. With it, the row goes to a file and is counted, and the reading goes on.
//! Lines are only ever appended, each in one write, so several inputs can share the file.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::{Result, exec_datafusion_err, exec_err};
use serde::Serialize;

use super::guess::{Guess, Guesses};
use crate::source::options::read_options::ReadOptions;
use crate::spec::counted;

/// One line of the file.
#[derive(Serialize)]
pub(crate) struct BadRow<'a> {
    pub input: &'a str,
    /// Such as `line 7`.
    pub place: &'a str,
    /// The whole message, which starts with the input and the place.
    pub cause: &'a str,
    pub raw: &'a str,
}

#[derive(Debug)]
pub(crate) struct BadRows {
    /// With its name.
    file: Option<(File, String)>,
    is_offered: bool,
    count: Arc<AtomicUsize>,
    guesses: Guesses,
}

impl BadRows {
    pub fn new(options: &ReadOptions, guesses: &Guesses) -> Result<Self> {
        let open = |name: &String| {
            let file = File::options().append(true).create(true).open(name);
            let file =
                file.map_err(|error| exec_datafusion_err!("cannot write {name}: {error}"))?;
            Ok::<_, datafusion::common::DataFusionError>((file, name.clone()))
        };
        Ok(Self {
            file: options.bad_rows.as_ref().map(open).transpose()?,
            is_offered: !options.is_resumable,
            count: guesses.bad_rows(),
            guesses: guesses.clone(),
        })
    }

    pub fn are_set_aside(&self) -> bool {
        self.file.is_some()
    }

    /// What to add to the error for a message that does not parse.
    #[cfg(feature = "kafka")]
    pub fn advice_for_messages(&self) -> &'static str {
        match self.is_offered {
            true => "; `bad_rows` sets such messages aside, and `kafka_skip_bad` drops them",
            false => "; `kafka_skip_bad` drops such messages, and counts them",
        }
    }

    /// # Errors
    ///
    /// With the row's cause, unless such rows are set aside.
    pub fn take(&self, row: BadRow) -> Result<()> {
        let Some((file, name)) = &self.file else {
            let advice = if self.is_offered {
                "; `bad_rows` sets such rows aside"
            } else {
                ""
            };
            return exec_err!("{}{advice}", row.cause);
        };
        let cause = row
            .cause
            .split_once(row.place)
            .map_or(row.cause, |(_, rest)| {
                rest.trim_start_matches([',', ':', ' '])
            });
        let mut line =
            serde_json::to_vec(&BadRow { cause, ..row }).map_err(std::io::Error::from)?;
        line.push(b'\n');
        (&*file)
            .write_all(&line)
            .map_err(|error| exec_datafusion_err!("cannot write {name}: {error}"))?;

        let count = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let finding = format!(
            "{} that cannot be read, set aside in {name}",
            counted(count, "row")
        );
        self.guesses.tell(
            row.input,
            Guess::note(
                "bad rows",
                finding,
                "each has its place and its cause there",
            ),
        );
        Ok(())
    }
}
