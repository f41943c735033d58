//! Says in plain words why a query over a live input can never give its answer.
//!
//! DataFusion refuses such a plan too, but with a page of its debug text.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, plan_err};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::plan::config::TimeJoinConfig;

type Plan = Arc<dyn ExecutionPlan>;
type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

#[derive(Debug)]
pub(crate) struct RefuseEndless;

impl RefuseEndless {
    /// It takes its place just before DataFusion's own check.
    pub fn add_to(rules: &mut Vec<Rule>) {
        if let Some(place) = rules
            .iter()
            .position(|rule| rule.name() == SanityCheckPlan::new().name())
        {
            rules.insert(place, Arc::new(Self));
        }
    }
}

fn check(step: &Plan) -> Result<()> {
    let waits_for_the_end = match step.boundedness() {
        Boundedness::Bounded => false,
        Boundedness::Unbounded {
            requires_infinite_memory,
        } => requires_infinite_memory || step.pipeline_behavior() == EmissionType::Final,
    };
    let what = match step {
        _ if !waits_for_the_end => return Ok(()),
        _ if step.is::<AggregateExec>() => "an aggregate, GROUP BY or DISTINCT",
        _ if step.is::<SortExec>() => "its sort",
        _ => step.name(),
    };
    plan_err!(
        "this query can never end: {what} needs the last row of an input that is live. Leave that step out, or read \
         the input to its end first, by giving it no `sorted` or `lateness`, and a topic `kafka_stop_at_end`"
    )
}

impl PhysicalOptimizerRule for RefuseEndless {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        if !TimeJoinConfig::may_correct(&plan, options) {
            return Ok(plan);
        }
        // The lowest such step is the cause of those above it.
        Ok(plan
            .transform_up(|step| check(&step).map(|()| Transformed::no(step)))?
            .data)
    }

    fn name(&self) -> &str {
        "timejoin_refuse_endless"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
