//! The call that runs a job.
//!
//! It sets up the run, and hands it to `join` or to `script`. If that fails, the observer first hears how the reading
//! of the inputs may have led to it.

use std::sync::Arc;

use datafusion::common::Result;

use super::join::run_join;
use super::script::run_script;
use crate::error::lock;
use crate::exec::Interrupt;
use crate::job::definition::{Job, Query};
use crate::job::observer::Observer;
use crate::job::run::Run;
use crate::job::summary::JobSummary;

impl Job {
    /// Runs it to its end or, under a checkpoint, to its next pause.
    ///
    /// Once `interrupt` is raised, a live job or one with a checkpoint ends in good order, and any other fails.
    ///
    /// # Errors
    ///
    /// With a `Plan` error at the root for a mistake in the job itself, and any other for bad data or a failed run.
    /// A job over files has then changed no output.
    pub(crate) async fn run_for(
        &self,
        observer: Arc<dyn Observer>,
        interrupt: &Interrupt,
    ) -> Result<JobSummary> {
        let mut job = self.clone();
        if let Query::Script(script) = &mut job.query {
            script.add_quoted_files();
        }
        let run = Run::new(&job, observer, interrupt).await?;
        // These futures are too large for the stack of a caller's thread.
        let ran = match &job.query {
            Query::Join(join) => Box::pin(run_join(&run, join)).await,
            Query::Script(script) => Box::pin(run_script(&run, script)).await,
        };
        ran.inspect_err(|error| run.explain(error))?;
        Ok(*lock(&run.outcome))
    }
}
