//! Keeps filters above a time join from holding its pairs back.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use crate::exec::{TimeJoinExec, without_holding_back};

#[derive(Debug)]
pub(crate) struct LiveFilters;

impl PhysicalOptimizerRule for LiveFilters {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let release = |node: Arc<dyn ExecutionPlan>| {
            if TimeJoinExec::find(&node).is_none() {
                return Ok(Transformed::no(node));
            }
            let prompt = without_holding_back(Arc::clone(&node))?;
            let changed = !Arc::ptr_eq(&prompt, &node);
            Ok(Transformed::new_transformed(prompt, changed))
        };
        Ok(plan.transform_up(release)?.data)
    }

    fn name(&self) -> &str {
        "timejoin_live_filters"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
