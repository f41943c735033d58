//! Makes `extract(epoch FROM gap)` keep the fraction of a second, which DataFusion loses past two seconds.
//!
//! A join's `gap` column is a duration, and this is how users turn it into seconds. The correction is an analyzer rule
//! for statements, and a plain function for the SQL in options.

use arrow::compute::kernels::cast_utils::IntervalUnit;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, cast, lit};
use datafusion::optimizer::AnalyzerRule;

#[derive(Debug)]
pub(crate) struct ExactDurationParts;

impl AnalyzerRule for ExactDurationParts {
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let mend = |plan: LogicalPlan| {
            let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
            plan.map_expressions(|expr| {
                let name = names.save(&expr);
                let mended = with_exact_duration_parts(expr, &schema)?;
                Ok(mended.update_data(|expr| name.restore(expr)))
            })
        };
        Ok(plan.transform_up_with_subqueries(mend)?.data)
    }

    fn name(&self) -> &str {
        "timejoin_exact_duration_parts"
    }
}

pub(super) fn with_exact_duration_parts(
    expr: Expr,
    schema: &DFSchema,
) -> Result<Transformed<Expr>> {
    expr.transform_up(|expr| {
        Ok(exact(&expr, schema).map_or(Transformed::no(expr), Transformed::yes))
    })
}

fn exact(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::ScalarFunction(call) = expr else {
        return None;
    };
    let ("date_part", [part, duration]) = (call.name(), &call.args[..]) else {
        return None;
    };
    let DataType::Duration(own_unit) = duration.get_type(schema).ok()? else {
        return None;
    };
    let count = |unit| {
        cast(
            cast(duration.clone(), DataType::Duration(unit)),
            DataType::Int64,
        )
    };

    let part = part.as_literal()?.try_as_str()??.trim_matches(['\'', '"']);
    if part.eq_ignore_ascii_case("epoch") {
        return Some(
            cast(count(own_unit), DataType::Float64) / lit(1000_f64.powi(own_unit as i32)),
        );
    }
    let unit = match part.parse().ok()? {
        IntervalUnit::Millisecond => TimeUnit::Millisecond,
        IntervalUnit::Microsecond => TimeUnit::Microsecond,
        IntervalUnit::Nanosecond => TimeUnit::Nanosecond,
        _ => return None,
    };
    Some(cast(count(unit), expr.get_type(schema).ok()?))
}
