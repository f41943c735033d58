//! What each form of as-of join compares.
//!
//! Whichever syntax was used, the result is one inequality between a time of A and a time of B. Its operator gives the
//! temporal join its direction, and says whether equal times match.

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, JoinType, Operator};
use datafusion::sql::sqlparser::ast;

use super::as_of_marker::{Comparison, across, side_in};
use super::as_of_syntax::{ASOF_FORM, ASOF_ON_FORM, Form};
use crate::plan::declared_event_time;
use crate::spec::{PerSide, Side};

/// Gives the join its type, and takes the comparison of the times from wherever its form has it.
pub(super) fn comparison(
    join: &mut Join,
    match_condition: &ast::Expr,
    context: &mut dyn RelationPlannerContext,
) -> Result<Comparison> {
    let schema = join.left.schema().join(join.right.schema())?;
    let (form, keeps_a, operand) = Form::of(match_condition);
    join.join_type = if keeps_a {
        JoinType::Left
    } else {
        JoinType::Inner
    };
    let operand = context.sql_to_expr(operand.clone(), &schema)?;
    match form {
        Form::SystemTime => version_times(join, operand),
        Form::InOn => taken_from_constraint(join),
        Form::MatchCondition => inequality(join, &operand).ok_or_else(|| {
            plan_datafusion_err!(
                "MATCH_CONDITION ({operand}) is not supported: it compares a time of each side with >=, >, <= or <, \
                 as in {ASOF_FORM}"
            )
        }),
    }
}

fn inequality(join: &Join, condition: &Expr) -> Option<Comparison> {
    match across(join, condition)? {
        (a, op @ (Operator::GtEq | Operator::Gt | Operator::LtEq | Operator::Lt), b) => {
            Some(Comparison {
                times: PerSide::new(a.clone(), b.clone()),
                op,
            })
        }
        _ => None,
    }
}

/// The one inequality of `ON`, or the last column of `USING`.
fn taken_from_constraint(join: &mut Join) -> Result<Comparison> {
    if let Some((a, b)) = join.on.pop() {
        return Ok(Comparison {
            times: PerSide::new(a, b),
            op: Operator::GtEq,
        });
    }
    let (mut comparisons, mut rest) = (Vec::new(), Vec::new());
    for condition in join.filter.iter().flat_map(split_conjunction) {
        match inequality(join, condition) {
            Some(comparison) => comparisons.push(comparison),
            None => rest.push(condition.clone()),
        }
    }
    join.filter = conjunction(rest);
    match <[_; 1]>::try_from(comparisons) {
        Ok([only]) => Ok(only),
        Err(none) if none.is_empty() => {
            plan_err!(
                "ASOF JOIN compares a time of each side with >=, >, <= or <, as in {ASOF_ON_FORM}"
            )
        }
        Err(_) => plan_err!(
            "ASOF JOIN has several inequalities: say which one picks the version, as in {ASOF_FORM}"
        ),
    }
}

fn version_times(join: &Join, as_of: Expr) -> Result<Comparison> {
    if side_in(join, &as_of) != Some(Side::A) {
        return plan_err!(
            "FOR SYSTEM_TIME AS OF {as_of} is not supported: the time must come from the left table's rows, as in \
             FOR SYSTEM_TIME AS OF a.t"
        );
    }
    let (version_time, _) = declared_event_time(&join.right).ok_or_else(|| {
        plan_datafusion_err!(
            "FOR SYSTEM_TIME AS OF needs to know the version time of the right table: declare it with \
             `event_time`, which in Rust is EventTime::declare"
        )
    })?;
    let version_time = Expr::from(join.right.schema().qualified_field(version_time));
    Ok(Comparison {
        times: PerSide::new(as_of, version_time),
        op: Operator::GtEq,
    })
}
