//! The call that runs a job.
//!
//! It sets up the run, and hands it to `join` or to `script`. If that fails, the observer first hears how the reading
//! of the inputs may have led to it.

use std::sync::Arc;

use datafusion::common::Result;

use super::join::run_join;
use super::script::run_script;
use crate::exec::Interrupt;
use crate::job::definition::{Job, Query};
use crate::job::observer::Observer;
use crate::job::run::Run;

impl Job {
    /// Runs it to its end or, under a checkpoint, to its next pause.
    ///
    /// Once `interrupt` is raised, a live job or one with a checkpoint ends in good order, and any other fails.
    ///
    /// # Errors
    ///
    /// With a `Plan` error at the root for a mistake in the job itself, and any other for bad data or a failed run.
    /// A job over files has then changed no output.
    pub async fn run(&self, observer: Arc<dyn Observer>, interrupt: &Interrupt) -> Result<()> {
        debug_assert!(self.checkpoint.is_none() || matches!(self.query, Query::Join(_)));
        let run = Run::new(self, observer, interrupt).await?;
        let ran = match &self.query {
            Query::Join(join) => run_join(&run, join).await,
            Query::Script(script) => run_script(&run, script).await,
        };
        ran.inspect_err(|error| run.explain(error))
    }
}
