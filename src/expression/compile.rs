//! Does for an expression outside a plan what the analyzer and the optimizer do for those in one.
//!
//! The SQL in a join's options is no part of the logical plan, so DataFusion would never coerce or simplify it. An
//! expression whose value could change between two evaluations, such as `random()`, is refused.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, Volatility};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::aggregate::{LoweredAggregate, LoweredAggregateBuilder};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::duration_parts::with_exact_duration_parts;

/// Fails unless each row's value follows from that row alone.
pub(crate) fn check_is_plain(expr: &Expr) -> Result<()> {
    let check = |part: &Expr| match part {
        Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable => {
            plan_err!(
                "{}() is not deterministic, and a join's result depends on the data alone",
                call.name()
            )
        }
        Expr::AggregateFunction(_) | Expr::WindowFunction(_) | Expr::Unnest(_) => {
            plan_err!("{} is not a function of one row", part.human_display())
        }
        Expr::Placeholder(_) | Expr::ScalarVariable(..) => plan_err!("{part} has no value here"),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    expr.apply(check).map(drop)
}

/// With its casts in place. Some functions, such as `coalesce`, exist only to be simplified.
pub(crate) fn analyzed(expr: Expr, schema: &DFSchema, config: &Arc<ConfigOptions>) -> Result<Expr> {
    let context = SimplifyContext::builder()
        .with_schema(Arc::new(schema.clone()))
        .with_config_options(Arc::clone(config));
    let simplifier = ExprSimplifier::new(context.build());
    let coerced = simplifier.coerce(expr, schema)?;
    simplifier.simplify(with_exact_duration_parts(coerced, schema)?.data)
}

pub(crate) fn compile(
    expr: Expr,
    schema: &DFSchema,
    config: &Arc<ConfigOptions>,
) -> Result<Arc<dyn PhysicalExpr>> {
    create_physical_expr(
        &analyzed(expr, schema, config)?,
        schema,
        &properties(config),
        &PhysicalPlanningContext::default(),
    )
}

/// For a call of an aggregate function that has been analyzed.
pub(crate) fn compile_call(
    call: &Expr,
    schema: &DFSchema,
    config: &Arc<ConfigOptions>,
) -> Result<LoweredAggregate> {
    let (properties, planning) = (properties(config), PhysicalPlanningContext::default());
    LoweredAggregateBuilder::new(call, schema, schema.as_arrow(), &properties, &planning).build()
}

fn properties(config: &Arc<ConfigOptions>) -> ExecutionProps {
    let mut properties = ExecutionProps::new();
    properties.mark_start_execution(Arc::clone(config));
    properties
}

/// The type that DataFusion's own rules give an expression.
#[cfg(feature = "io")]
pub(crate) fn coerced_type(expr: Expr, schema: &DFSchema) -> Result<arrow::datatypes::DataType> {
    use datafusion::logical_expr::ExprSchemable;

    ExprSimplifier::new(SimplifyContext::builder().build())
        .coerce(expr, schema)?
        .get_type(schema)
}
