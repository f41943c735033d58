//! Everything about the operator but its inputs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::definition::{JoinDefinition, PairExpr};
use crate::engine::LateEventHandler;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum PartitionMode {
    /// One partition reads every partition of both inputs.
    Single,
    /// The same on a cluster, where a task gets all of an input only by asking for one partition.
    SingleTask,
    /// Both inputs are hashed by key, and each partition is joined on its own.
    Partitioned,
}

#[derive(Debug, Clone)]
pub(crate) struct OperatorConfig {
    pub definition: JoinDefinition,
    pub pair_filter: Option<PairExpr>,
    pub mode: PartitionMode,
    pub late_handler: Option<Arc<dyn LateEventHandler>>,
    /// Both inputs are filters and projections of the same table.
    pub one_source: bool,
    /// It may have its inputs filtered, and then counts fewer rows.
    pub pushes_filters: bool,
    /// The optimizer refuses a live plan whose state can grow without end, though real keys are few,
    /// or that has a part which emits only at its end. So it is told of neither.
    pub is_being_optimized: bool,
}

impl OperatorConfig {
    pub fn new(definition: JoinDefinition) -> Self {
        Self {
            definition,
            pair_filter: None,
            mode: PartitionMode::Single,
            late_handler: None,
            one_source: false,
            pushes_filters: true,
            is_being_optimized: false,
        }
    }
}
