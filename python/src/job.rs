//! Runs a job, which writes its rows to an output and can go on from a checkpoint.

use std::sync::mpsc;
use std::time::Duration;

use datafusion_timejoin::{EventTime, Job, JobInput};
use futures::channel::oneshot;
use pyo3::prelude::*;

use crate::location::Location;
use crate::options::{Counts, listed};
use crate::waiting::wait_or_stop;

/// The keywords of `timejoin.run`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    output: String,
    checkpoint: Option<String>,
    checkpoint_every: Option<f64>,
    late: Option<String>,
    finish: bool,
    follow: bool,
    accept_gap: bool,
    force: bool,
    metrics: Option<String>,
    timezone: Option<String>,
    memory_limit: Option<usize>,
    /// Each table's name, its time and any lateness.
    event_times: Vec<(String, String, Option<String>)>,
}

impl Settings {
    fn applied_to(self, job: Job) -> Job {
        let job = job
            .output(self.output)
            .finish(self.finish)
            .follow(self.follow)
            .accept_gap(self.accept_gap)
            .force(self.force);
        let job = self.checkpoint.into_iter().fold(job, Job::checkpoint);
        let every = self
            .checkpoint_every
            .map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        let job = every.into_iter().fold(job, Job::checkpoint_every);
        let job = self.late.into_iter().fold(job, Job::late);
        let job = self.metrics.into_iter().fold(job, Job::metrics);
        let job = self.timezone.into_iter().fold(job, Job::timezone);
        let job = self.memory_limit.into_iter().fold(job, Job::memory_limit);
        self.event_times
            .into_iter()
            .fold(job, |job, (table, time, lateness)| {
                job.event_time(
                    &table,
                    lateness
                        .into_iter()
                        .fold(EventTime::new(time), EventTime::lateness),
                )
            })
    }
}

/// The pairs, each side's rows by status, the pairs in doubt, the rows that wait, and whether the job is finished.
type Summary = (usize, Counts, Counts, Option<usize>, usize, bool);

/// `tell` gets each line that the job has to say, and whether it is a warning.
#[pyfunction]
pub fn run(
    py: Python<'_>,
    query: String,
    tables: Vec<(String, PyRef<'_, Location>)>,
    settings: Settings,
    tell: Bound<'_, PyAny>,
) -> PyResult<Summary> {
    let tables = tables.iter().map(|(name, table)| {
        (
            name,
            JobInput::new(&table.path, table.options.as_ref().clone()),
        )
    });
    let job = settings.applied_to(Job::sql(query, tables));
    let ((stop, stopped), (lines, said)) = (oneshot::channel(), mpsc::channel());
    let work = async move {
        let say = move |is_warning: bool, line: &str| _ = lines.send((line.to_owned(), is_warning));
        job.run_telling(async { _ = stopped.await }, say, true)
            .await
    };
    let pass_on = || {
        said.try_iter()
            .try_for_each(|line| tell.call1(line).map(drop))
    };
    let summary = wait_or_stop(py, work, pass_on, stop)?;
    let counts = summary.counts;
    Ok((
        counts.pairs,
        listed(counts.a),
        listed(counts.b),
        counts.doubtful_pairs,
        summary.waiting(),
        summary.is_finished,
    ))
}
