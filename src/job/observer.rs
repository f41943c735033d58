//! How a running job tells its front end what a person should hear.
//!
//! A job prints nothing but its result. The command implements [`Observer`] with lines on standard error, and a test
//! can implement it with a list.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::summary::Summary;
use crate::source::Guess;

/// The job calls it from any of its threads.
pub(crate) trait Observer: Send + Sync {
    /// A guess about an input. The same one may come again, with a higher count in it.
    fn guess(&self, guess: &Guess);

    /// A line of text, which names options in backticks.
    fn tell(&self, level: Level, text: &str);

    /// A plan is about to be executed. Its joins can be watched for progress.
    fn watch(&self, _plan: &Arc<dyn ExecutionPlan>) {}

    /// Calls `write`, which writes to standard output.
    fn around_output(&self, write: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        write()
    }

    /// The result of a script, for a job that keeps its rows. There is at least one batch.
    fn rows(&self, _batches: Vec<RecordBatch>) {}

    /// A query has ended, or a live one has failed.
    fn summary(&self, summary: &Summary);
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Level {
    /// Something worth knowing, which a quiet run leaves out.
    Note,
    /// Something that may make the result other than was meant.
    Warning,
    /// What may have led to the error that follows.
    Cause,
    /// Why a run that has not failed has done less than was expected.
    Outcome,
}
