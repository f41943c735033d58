//! How a running join is brought to a halt, so that its job can plan it anew for wider types.
//!
//! ```text
//! source ── Replan::error ──▶ join ── ask ──▶ every live source ends with that error too
//!                              ╰── reads them to those ends, takes a snapshot, and ends
//! ```
//!
//! Every row that a source has given is then in the snapshot. So even a pipe, which cannot be read twice, can go on
//! under the next plan. A job puts a fresh [`Replan`] into its session before it plans.

use std::sync::Arc;

use datafusion::common::DataFusionError;
use datafusion::execution::config::SessionConfig;

use crate::error::{find, typed};
use crate::exec::interrupt::Interrupt;

#[derive(Debug, thiserror::Error)]
#[error("an input has stopped for a new plan")]
struct StoppedForNewPlan;

#[derive(Debug, Default)]
pub(crate) struct Replan(Interrupt);

impl Replan {
    /// In a session that has none, it is one that nobody will ask for.
    pub fn of(config: &SessionConfig) -> Arc<Self> {
        config.get_extension().unwrap_or_default()
    }

    /// What a source ends with, after the last row that this plan can take from it.
    pub fn error() -> DataFusionError {
        typed(StoppedForNewPlan, DataFusionError::Internal)
    }

    pub fn caused(error: &DataFusionError) -> bool {
        find::<StoppedForNewPlan>(error).is_some()
    }

    pub fn ask(&self) {
        self.0.raise();
    }

    pub fn is_asked(&self) -> bool {
        self.0.is_raised()
    }

    /// Waits until it is asked for, and returns the error to end with.
    pub async fn asked(&self) -> DataFusionError {
        self.0.raised().await;
        Self::error()
    }
}
