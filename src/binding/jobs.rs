//! The calls that run just as a command does: a join with an output, `sql`, `gaps` and `inspect`.
//!
//! Each has a listener in place of standard error. SQL without an output keeps its rows there too.

use std::sync::Arc;

use datafusion::common::Result;

use super::call::{JoinCall, keeping_rows};
use super::listener::Listener;
use super::options::{Keywords, read_options};
use crate::exec::Interrupt;
use crate::job::{
    self, Job, JobInput, JobSummary, JoinSummary, NamedTables, Query, Script, ScriptTable,
};
use crate::spec::{JoinKind, NamedOptions, in_backticks, with_options};

/// The names that a script reads as tables.
pub fn tables_read_by(script: &str) -> Vec<String> {
    NamedTables::in_script(script)
        .read
        .into_iter()
        .map(|name| name.value)
        .collect()
}

/// Each table has its name, its input, and any `event_time` and `lateness`. `reading` is for the files that the script
/// itself names.
///
/// # Errors
///
/// If a value is wrong, or two options clash.
pub fn sql_job(
    text: String,
    tables: Vec<(String, JobInput, Keywords)>,
    reading: &Keywords,
    flags: &Keywords,
) -> Result<Job> {
    let table = |(name, input, times): (String, JobInput, Keywords)| ScriptTable {
        event_time: times.owned("event_time"),
        lateness: times.owned("lateness"),
        ..ScriptTable::new(name, input)
    };
    let script = Script {
        text,
        tables: tables.into_iter().map(table).collect(),
        reading: read_options(reading)?.into(),
    };
    let job = Job::named(Query::Script(script), flags)?;
    Ok(if flags.text("output").is_some() {
        job
    } else {
        keeping_rows(job)
    })
}

/// The number of threads that was asked for, which is for the caller's runtime to have.
pub fn threads_of(job: &Job) -> Option<usize> {
    job.resources.threads
}

/// Runs it to its end, to its next pause, or until `stop` is ready.
///
/// # Errors
///
/// As [`Job::run_until`] does.
pub async fn run_job(
    job: Job,
    stop: impl Future<Output = ()>,
    listener: Arc<Listener>,
) -> Result<JobSummary> {
    let interrupt = Interrupt::default();
    let running = job.run_for(Arc::clone(&listener) as _, &interrupt);
    let summary = interrupt.raised_by(stop, running).await?;
    // A job that is finished, or has not begun, runs no join.
    if job.saves() && !listener.has_report() {
        listener.add_report(&JoinSummary::of_counts(JoinKind::Window, summary.counts));
    }
    Ok(summary)
}

/// What `timejoin gaps` finds.
pub struct Gaps {
    /// The suggested `lower` and `upper`.
    pub bounds: Option<[String; 2]>,
    /// The report, as the command prints it.
    pub text: String,
    /// The same as a picture.
    pub svg: String,
}

impl JoinCall {
    /// For a window join without bounds.
    ///
    /// # Errors
    ///
    /// As the join would fail, and if an input has no end.
    pub async fn gaps(&self, inputs: [JobInput; 2], listener: Arc<Listener>) -> Result<Gaps> {
        let job = keeping_rows(self.job(inputs)?);
        let report = job.gaps(listener, &Interrupt::default()).await?;
        Ok(Gaps {
            bounds: report.bounds(),
            text: with_options(&report.to_string(), str::to_owned),
            svg: report.to_svg(),
        })
    }
}

/// What `timejoin inspect` prints.
///
/// # Errors
///
/// If the input cannot be read.
pub async fn inspect(
    input: JobInput,
    time: Option<String>,
    listener: Arc<Listener>,
) -> Result<String> {
    job::inspect(
        input,
        time.as_deref(),
        in_backticks,
        listener,
        &Interrupt::default(),
    )
    .await
}
