//! What is done to time joins once DataFusion's own rules have run.
//!
//! Only then are the inputs' scans final. Each join is also given its true properties here, some of which it had to
//! hide from DataFusion's checks.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use super::order_readers::reads_order;
use crate::exec::{TimeJoinExec, without_holding_back};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct FinishTimeJoins;

impl PhysicalOptimizerRule for FinishTimeJoins {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        finished(plan, options.execution.target_partitions, true)
    }

    fn name(&self) -> &str {
        "timejoin_finish"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn finished(plan: Plan, threads: usize, is_order_read: bool) -> Result<Plan> {
    if TimeJoinExec::find(&plan).is_none() {
        return Ok(plan);
    }
    let of_inputs = reads_order(&plan, is_order_read);
    let plan = plan
        .map_children(|child| finished(child, threads, of_inputs).map(Transformed::yes))?
        .data;
    match plan.downcast_ref::<TimeJoinExec>() {
        Some(join) => Ok(Arc::new(join.finished(threads, is_order_read)?)),
        // A filter above a join must not hold its pairs back.
        None => without_holding_back(plan),
    }
}
