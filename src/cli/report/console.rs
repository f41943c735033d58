//! The command's [`Observer`]: it prints what a job has to say on standard error, above the progress line.
//!
//! `--quiet` leaves out notes and the summary, and never a warning.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::progress::Progress;
use super::spelling::{Spelling, as_flag};
use super::stderr::note;
use super::summary;
use crate::error::lock;
use crate::job::{Level, Observer, Summary};
use crate::source::Guess;
use crate::spec::counted;

pub(crate) struct Console {
    pub progress: Progress,
    spelling: Spelling,
    is_quiet: bool,
    /// A note or a guess is printed once, though a file may be opened for both sides.
    told: Mutex<HashSet<String>>,
}

impl Console {
    pub fn new(spelling: Spelling, is_quiet: bool) -> Self {
        Self {
            progress: Progress::start(is_quiet),
            spelling,
            is_quiet,
            told: Mutex::default(),
        }
    }

    fn print_once(&self, line: String, is_warning: bool) {
        if lock(&self.told).insert(line.clone()) && (is_warning || !self.is_quiet) {
            self.progress.print(&line);
        }
    }
}

impl Observer for Console {
    fn guess(&self, guess: &Guess) {
        self.print_once(guess.as_line(as_flag), guess.is_warning());
    }

    fn tell(&self, level: Level, text: &str) {
        let text = self.spelling.respell(text);
        match level {
            Level::Note => self.print_once(format!("note: {text}"), false),
            Level::Warning => self.progress.print(&format!("warning: {text}")),
            Level::Cause => self.progress.print(&format!("note: {text}")),
            Level::Outcome => self.progress.print(&text),
        }
    }

    fn watch(&self, plan: &Arc<dyn ExecutionPlan>) {
        self.progress.watch(plan);
    }

    fn around_output(&self, write: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.progress.around_output(write)
    }

    fn summary(&self, summary: &Summary) {
        self.progress.hide();
        if summary.escaped_cells > 0 {
            let cells = counted(summary.escaped_cells, "cell");
            self.tell(Level::Note, &format!("{cells} that a spreadsheet would run got a ' in front; --keep-formulas writes them raw"));
        }
        summary::lines(summary, self.is_quiet)
            .iter()
            .for_each(|line| note(line));
    }
}
