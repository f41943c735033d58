//! Keeps what a run has to say until Python asks for it.
//!
//! A job speaks from any of its threads, but a warning must be raised on the caller's. So this is the observer of every
//! run from Python, and the caller empties it now and then.

use std::sync::Mutex;

use arrow::array::RecordBatch;
use datafusion::common::DataFusionError;

use super::errors::message_of;
use crate::error::lock;
use crate::exec::{JoinCounts, TimeJoinExec};
use crate::job::{JoinSummary, Level, Observer, Summary, warn_of_strays};
use crate::source::Guess;

const RUNS_BACKWARDS: &str = "B runs backwards in time, and has equal times for a key, of which the last row counts as \
    the newest. If it has its newest row first, reverse the frame, or for a path give `newest_first`";

/// What became of one join's rows.
#[derive(Clone, Default)]
pub struct JoinReport {
    /// The pairs, and each side's rows by status.
    pub counts: JoinCounts,
    /// With `stats`, each bar's least gap and its pairs.
    pub gaps: Option<Vec<(String, u64)>>,
    /// As the command prints it.
    pub text: String,
}

impl JoinReport {
    pub(super) fn of(summary: &JoinSummary) -> Self {
        Self {
            counts: summary.counts,
            gaps: summary.gaps.clone(),
            text: summary.in_words(),
        }
    }
}

/// Hears one run.
#[derive(Default)]
pub struct Listener {
    lines: Mutex<Vec<(String, bool)>>,
    /// They come just before an error, and become part of it.
    causes: Mutex<Vec<String>>,
    reports: Mutex<Vec<JoinReport>>,
    rows: Mutex<Vec<RecordBatch>>,
}

impl Listener {
    /// The lines since the last call, each with whether it is a warning.
    pub fn take_lines(&self) -> Vec<(String, bool)> {
        std::mem::take(&mut lock(&self.lines))
    }

    /// One for each join that has ended.
    pub fn take_reports(&self) -> Vec<JoinReport> {
        std::mem::take(&mut lock(&self.reports))
    }

    /// The result of a script that keeps its rows. It has no batch if the last statement gives none.
    pub fn take_rows(&self) -> Vec<RecordBatch> {
        std::mem::take(&mut lock(&self.rows))
    }

    /// The error, with what the reading of the inputs may have to do with it.
    pub fn explained(&self, error: DataFusionError) -> DataFusionError {
        let causes = std::mem::take(&mut *lock(&self.causes)).join("\n");
        match causes.is_empty() {
            true => error,
            false => DataFusionError::Plan(format!("{}\n{causes}", message_of(&error))),
        }
    }

    pub(super) fn warn(&self, text: &str) {
        self.tell(Level::Warning, text);
    }

    /// For a join that has run outside a job.
    pub(super) fn join_has_ended(&self, join: Option<&TimeJoinExec>, summary: &JoinSummary) {
        warn_of_strays(join.as_slice(), |text| self.warn(text));
        self.add_report(summary);
    }

    pub(super) fn add_report(&self, summary: &JoinSummary) {
        if summary.counts.b_runs_backwards {
            self.warn(RUNS_BACKWARDS);
        }
        lock(&self.reports).push(JoinReport::of(summary));
    }

    pub(super) fn has_report(&self) -> bool {
        !lock(&self.reports).is_empty()
    }
}

impl Observer for Listener {
    fn guess(&self, guess: &Guess) {
        lock(&self.lines).push((guess.to_string(), guess.is_warning()));
    }

    fn tell(&self, level: Level, text: &str) {
        match level {
            Level::Cause => lock(&self.causes).push(text.to_owned()),
            _ => lock(&self.lines).push((text.to_owned(), level == Level::Warning)),
        }
    }

    fn rows(&self, batches: Vec<RecordBatch>) {
        *lock(&self.rows) = batches;
    }

    fn summary(&self, summary: &Summary) {
        summary
            .warnings_of_losses()
            .for_each(|text| self.warn(&text));
        summary.joins.iter().for_each(|join| self.add_report(join));
    }
}
