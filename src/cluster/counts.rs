//! The counts of the time joins that have run on the cluster.
//!
//! The operators run in other processes, so the client cannot read their metrics. It fetches them from the scheduler
//! when a query has ended, and leaves them here for the summary.

use std::sync::{Mutex, PoisonError};

use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::{JobStageMetrics, OperatorMetricsSet};

use crate::exec::JoinCounts;
use crate::spec::{JOIN_KINDS, JoinKind};

/// In a session that has this extension, each job leaves its joins here.
#[derive(Debug, Default)]
pub(crate) struct ClusterCounts(Mutex<Vec<(JoinKind, JoinCounts)>>);

impl ClusterCounts {
    pub(super) fn add(&self, stages: Vec<JobStageMetrics>) -> Result<(), BallistaError> {
        for operator in stages
            .into_iter()
            .flat_map(|stage| stage.operators.into_iter().rev())
        {
            let is_shown = |kind: &&JoinKind| {
                operator
                    .operator_desc
                    .starts_with(&format!("TimeJoinExec: join={kind},"))
            };
            if let Some(kind) = JOIN_KINDS.iter().find(is_shown) {
                let counts = JoinCounts::from_metrics(
                    &OperatorMetricsSet {
                        metrics: operator.metrics,
                    }
                    .try_into()?,
                );
                self.0
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push((*kind, counts));
            }
        }
        Ok(())
    }

    pub fn take(&self) -> Vec<(JoinKind, JoinCounts)> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
