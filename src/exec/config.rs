//! Everything about the operator but its inputs.
//!
//! The optimizer rebuilds the operator whenever it changes a child, and this is the part that is carried over. The
//! planner fills it in, and so do the cluster's codec and the constructors for use by hand.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use serde::{Deserialize, Serialize};

use crate::definition::{Aggregation, Criteria, JoinDefinition, OptionExprs, PairExpr, Scope};
use crate::engine::LateEventHandler;
use crate::expression::Functions;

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
    pub criteria: Criteria<PairExpr>,
    pub aggregation: Option<Arc<Aggregation>>,
    pub mode: PartitionMode,
    /// How many partitions work, where one process runs them all. Under a memory limit they may be fewer than the
    /// inputs have, and the others are empty. On a cluster it is `None`, and each task runs one by itself.
    pub local_partitions: Option<usize>,
    pub late_handler: Option<Arc<dyn LateEventHandler>>,
    /// Both inputs are filters and projections of the same table.
    pub one_source: bool,
    /// It may have its inputs filtered, and then counts fewer rows.
    pub pushes_filters: bool,
    /// The optimizer refuses a live plan whose state can grow without end, though real keys are few,
    /// or that has a part which emits only at its end. So it is told of neither.
    pub is_being_optimized: bool,
    /// It sorts both inputs, has keys, and nothing reads the order of its output. So it may join one key after another.
    pub is_order_free: bool,
}

impl OperatorConfig {
    /// For an operator that no logical plan leads to.
    pub fn planned(
        definition: JoinDefinition,
        scope: &Scope,
        mut functions: Functions,
    ) -> Result<Self> {
        let planned = OptionExprs::plan(&definition.spec()?, scope, &mut functions)?;
        match planned == OptionExprs::none() {
            true => Ok(Self::new(definition)),
            false => Self::compiled(definition, &planned, scope, &functions.config()),
        }
    }

    pub fn compiled(
        definition: JoinDefinition,
        exprs: &OptionExprs,
        scope: &Scope,
        config: &ConfigOptions,
    ) -> Result<Self> {
        Ok(Self {
            criteria: exprs.criteria.compile(scope, config)?,
            aggregation: Aggregation::compile(&exprs.aggregates, scope, config)?,
            ..Self::new(definition)
        })
    }

    /// How many of `all` its partitions have rows.
    pub fn working_partitions(&self, all: usize) -> usize {
        self.local_partitions.map_or(all, |most| most.min(all))
    }

    pub fn new(definition: JoinDefinition) -> Self {
        Self {
            definition,
            pair_filter: None,
            criteria: Criteria::default(),
            aggregation: None,
            mode: PartitionMode::Single,
            local_partitions: None,
            late_handler: None,
            one_source: false,
            pushes_filters: true,
            is_being_optimized: false,
            is_order_free: false,
        }
    }
}
