//! What a session keeps for its time joins.
//!
//! The settings are a DataFusion `ConfigExtension`, so SQL can `SET` them and a cluster sends them along. The
//! late-event handler is code, and so is kept in an extension of its own.

use std::sync::Arc;

use datafusion::common::config::{ConfigExtension, ConfigOptions};
use datafusion::common::{Result, extensions_options};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use serde::{Deserialize, Serialize};

use crate::engine::LateEventHandler;
use crate::exec::TimeJoinExec;
use crate::expression::{ExactValues, ValueRules};

extensions_options! {
    /// The settings under `SET timejoin.*`.
    pub(crate) struct TimeJoinConfig {
        /// Whether ordinary joins on time bounds, ranges or equal date_bins run as time joins.
        pub rewrite_joins: bool, default = false
        /// Whether a time join is partitioned by key: auto, single or partitioned.
        pub partitioning: String, default = "auto".to_owned()
        /// Whether filters on a time join's keys and times also apply to its inputs.
        pub push_filters: bool, default = true
        /// Whether all SQL follows the rules for values, as the options of a time join always do.
        pub exact_values: bool, default = false
        /// The zone of times without one, of calendar functions and of tumbling windows.
        pub timezone: Option<String>, default = None
        /// Whether plans are cut into tasks for a cluster.
        pub cluster: bool, default = false
    }
}

impl ConfigExtension for TimeJoinConfig {
    const PREFIX: &'static str = "timejoin";
}

impl TimeJoinConfig {
    pub fn of(options: &ConfigOptions) -> Self {
        options
            .extensions
            .get::<Self>()
            .cloned()
            .unwrap_or_default()
    }

    /// Whether our corrections of DataFusion's plans apply. Any other plan of a user's own session stays as it is.
    pub fn may_correct(plan: &Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> bool {
        Self::of(options).exact_values || TimeJoinExec::find(plan).is_some()
    }

    pub fn value_rules(&self) -> ValueRules {
        ValueRules {
            timezone: self.timezone.clone(),
            ..ValueRules::default()
        }
    }

    /// A plan that SQL has just given, under the rules for values if the session has them.
    pub fn with_exact_values(plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        match Self::of(options) {
            own if own.exact_values => ExactValues(own.value_rules()).analyze(plan, options),
            _ => Ok(plan),
        }
    }
}

#[derive(Debug)]
pub(crate) struct LateHandlerSlot(pub Arc<dyn LateEventHandler>);

impl LateHandlerSlot {
    pub fn of(config: &SessionConfig) -> Option<Arc<dyn LateEventHandler>> {
        config
            .get_extension::<Self>()
            .map(|slot| Arc::clone(&slot.0))
    }
}

/// Where late and overflowed rows go. A handler wants them whole, so then no input column is pruned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) enum LateHandling {
    Counted,
    HandedOver,
}

impl LateHandling {
    pub fn of(config: &SessionConfig) -> Self {
        LateHandlerSlot::of(config).map_or(Self::Counted, |_| Self::HandedOver)
    }
}

/// It is in the session of a job that saves. Its files count as unbounded, though each run reads them to an end.
#[derive(Debug)]
pub(crate) struct FilesMayGrow;
