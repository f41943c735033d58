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

use crate::exec::{TimeJoinExec, without_holding_back};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct FinishTimeJoins;

impl PhysicalOptimizerRule for FinishTimeJoins {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let finish = |node: Plan| match node.downcast_ref::<TimeJoinExec>() {
            Some(join) => Ok(Transformed::yes(Arc::new(
                join.finished(options.execution.target_partitions)?,
            ) as Plan)),
            // A filter above a join must not hold its pairs back.
            None if TimeJoinExec::find(&node).is_some() => {
                without_holding_back(node).map(Transformed::yes)
            }
            None => Ok(Transformed::no(node)),
        };
        Ok(plan.transform_up(finish)?.data)
    }

    fn name(&self) -> &str {
        "timejoin_finish"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
