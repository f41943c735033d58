//! What a job says when a query has run, or has failed.

use std::sync::Arc;

use datafusion::common::DataFusionError;
use datafusion::physical_plan::ExecutionPlan;

use super::flags::{is_set, text};
use super::job::Job;
use super::session;
use super::stderr::note;
use super::summary::{self, JoinSummary};
use crate::exec::TimeJoinExec;
use crate::spec::counted;

type Plan = Arc<dyn ExecutionPlan>;

pub(super) fn report(job: &Job, plan: &Plan, rows: usize) {
    report_joins(job, plan);
    if text(job.matches, "cluster").is_some() && !is_set(job.matches, "quiet") {
        note(&counted(rows, "row"));
    }
}

pub(super) fn report_joins(job: &Job, plan: &Plan) {
    let local = TimeJoinExec::all(plan)
        .into_iter()
        .filter(|join| join.has_run())
        .map(JoinSummary::of);
    report_summaries(job, local.chain(session::remote_joins(&job.ctx)).collect());
}

pub(super) fn report_summaries(job: &Job, joins: Vec<JoinSummary>) {
    job.progress.hide();
    // A count in one may have grown since it was first told.
    job.inputs
        .guesses()
        .iter()
        .for_each(|guess| job.teller.tell(guess));
    let counted_in = |join: JoinSummary| join.with_bad_rows(|label| job.inputs.bad_rows(label));
    let joins: Vec<_> = joins.into_iter().map(counted_in).collect();
    if let escaped @ 1.. = job.formulas.take_unasked() {
        job.teller.note(&format!(
            "{} that a spreadsheet would run got a ' in front; --keep-formulas writes them raw",
            counted(escaped, "cell")
        ));
    }
    let lines = match (is_set(job.matches, "quiet"), &job.late) {
        (false, _) => [summary::of(&joins), job.inputs.undelivered()].concat(),
        (true, None) => summary::warnings(&joins),
        (true, Some(_)) => Vec::new(),
    };
    lines
        .into_iter()
        .chain(joins.iter().filter_map(JoinSummary::doubt))
        .chain(job.inputs.warnings())
        .for_each(|line| note(&line));
}

/// Says what the reading of the inputs may have to do with the run's error.
pub(super) fn report_causes(job: &Job, error: &DataFusionError) {
    job.inputs
        .explain(error)
        .iter()
        .for_each(|line| job.warn(&format!("note: {line}")));
}
