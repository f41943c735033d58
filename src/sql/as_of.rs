//! `ASOF JOIN` and `FOR SYSTEM_TIME AS OF`.
//!
//! Each is first planned as an ordinary join with a marker among its conditions, so that DataFusion
//! itself settles aliases, `USING` and `*`. Before any optimisation, the marked join is replaced.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, ScalarValue, internal_err, plan_datafusion_err, plan_err};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, Join, LogicalPlan, Operator, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::sql::sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor, TableWithJoins};

use super::as_of_syntax::{ASOF_FORM, SYSTEM_TIME_INNER, SYSTEM_TIME_LEFT, last_as_of, nest};
use crate::plan::{SqlJoin, declared_event_time, side_of};
use crate::spec::{Direction, JoinKind, JoinOptions, Side};

const MARKER: &str = "timejoin_as_of";

/// `timejoin_as_of(A's time, B's time, forward, strict, whole late rows)`.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Marker(Signature);

impl ScalarUDFImpl for Marker {
    fn name(&self) -> &str {
        MARKER
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        plan_err!("an as-of join runs only in a session that has had datafusion_timejoin::install")
    }
}

#[derive(Debug)]
pub(crate) struct AsOfPlanner {
    /// A handler wants late rows whole.
    pub whole_rows: bool,
}

impl RelationPlanner for AsOfPlanner {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        match &mut relation {
            TableFactor::Table { name, version: Some(version), .. } => {
                return plan_err!(
                    "SessionContext::sql would ignore '{}' on {name}: run the statement with datafusion_timejoin::sql",
                    version.to_string().trim()
                );
            }
            TableFactor::NestedJoin { table_with_joins: from, alias } => match last_as_of(from) {
                Some(last) if last + 1 == from.joins.len() => {
                    let plan = self.marked_join(*from.clone(), context)?;
                    return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.take()))));
                }
                Some(last) => nest(from, last + 1),
                None => {}
            },
            _ => {}
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

impl AsOfPlanner {
    fn marked_join(
        &self,
        mut from: TableWithJoins,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let last = from.joins.len() - 1;
        let JoinOperator::AsOf { match_condition, constraint } = from.joins[last].join_operator.clone()
        else {
            return internal_err!("the last join is an as-of join");
        };
        let constraint = match constraint {
            JoinConstraint::None => JoinConstraint::On(ast::Expr::value(ast::Value::Boolean(true))),
            given => given,
        };
        let system_time = system_time(&match_condition);
        from.joins[last].join_operator = match system_time {
            Some((SYSTEM_TIME_INNER, _)) => JoinOperator::Inner(constraint),
            _ => JoinOperator::Left(constraint),
        };
        let LogicalPlan::Join(mut join) =
            context.plan(TableFactor::NestedJoin { table_with_joins: Box::new(from), alias: None })?
        else {
            return plan_err!("this as-of join is not supported; the nearest form is: {ASOF_FORM}");
        };
        let (times, op) = match system_time {
            Some((_, time)) => {
                (version_times(&join, context.sql_to_expr(time.clone(), &join.schema)?)?, Operator::GtEq)
            }
            None => compared_times(&join, context.sql_to_expr(match_condition.clone(), &join.schema)?)?,
        };
        let flags = [
            matches!(op, Operator::Lt | Operator::LtEq),
            matches!(op, Operator::Lt | Operator::Gt),
            self.whole_rows,
        ];
        let marker = ScalarUDF::from(Marker(Signature::variadic_any(Volatility::Immutable)));
        let marker = marker.call(times.into_iter().chain(flags.map(lit)).collect());
        join.filter = conjunction(join.filter.into_iter().chain([marker]));
        Ok(LogicalPlan::Join(join))
    }
}

/// The marker's name and the time, if this match condition stands for `FOR SYSTEM_TIME AS OF`.
fn system_time(condition: &ast::Expr) -> Option<(&'static str, &ast::Expr)> {
    let ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) = condition
    else {
        return None;
    };
    let marker =
        [SYSTEM_TIME_INNER, SYSTEM_TIME_LEFT].into_iter().find(|marker| name.to_string() == *marker)?;
    match &list.args[..] {
        [ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(time))] => Some((marker, time)),
        _ => None,
    }
}

fn side_in(join: &Join, expr: &Expr) -> Option<Side> {
    side_of(expr, [join.left.schema(), join.right.schema()])
}

fn version_times(join: &Join, as_of: Expr) -> Result<[Expr; 2]> {
    if side_in(join, &as_of) != Some(Side::A) {
        return plan_err!(
            "FOR SYSTEM_TIME AS OF {as_of} is not supported: the time must come from the left table's rows, as in \
             FOR SYSTEM_TIME AS OF a.t"
        );
    }
    let (version_time, _) = declared_event_time(&join.right).ok_or_else(|| {
        plan_datafusion_err!(
            "FOR SYSTEM_TIME AS OF needs to know the version time of the right table: declare it with \
             --event-time TABLE=COLUMN, or in Rust with EventTime::declare"
        )
    })?;
    Ok([as_of, Expr::from(join.right.schema().qualified_field(version_time))])
}

/// A's time and B's, and the comparison with A's on the left.
fn compared_times(join: &Join, condition: Expr) -> Result<([Expr; 2], Operator)> {
    if let Expr::BinaryExpr(BinaryExpr {
        left,
        op: op @ (Operator::GtEq | Operator::Gt | Operator::LtEq | Operator::Lt),
        right,
    }) = &condition
    {
        match (side_in(join, left), side_in(join, right), op.swap()) {
            (Some(Side::A), Some(Side::B), _) => return Ok(([*left.clone(), *right.clone()], *op)),
            (Some(Side::B), Some(Side::A), Some(swapped)) => {
                return Ok(([*right.clone(), *left.clone()], swapped));
            }
            _ => {}
        }
    }
    plan_err!(
        "MATCH_CONDITION ({condition}) is not supported: it compares a time of each side with >=, >, <= or <, as in {ASOF_FORM}"
    )
}

/// Replaces each marked join by a temporal join.
#[derive(Debug)]
pub(crate) struct ResolveAsOf;

impl AnalyzerRule for ResolveAsOf {
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let resolve = |plan: LogicalPlan| match &plan {
            LogicalPlan::Join(join) => {
                Ok(temporal_join(join)?.map_or(Transformed::no(plan), Transformed::yes))
            }
            _ => Ok(Transformed::no(plan)),
        };
        Ok(plan.transform_up_with_subqueries(resolve)?.data)
    }

    fn name(&self) -> &str {
        "timejoin_as_of"
    }
}

fn temporal_join(join: &Join) -> Result<Option<LogicalPlan>> {
    let (mut marker, mut keys, mut conditions) = (None, join.on.clone(), Vec::new());
    for condition in join.filter.iter().flat_map(split_conjunction) {
        match condition {
            Expr::ScalarFunction(call) if call.name() == MARKER => marker = Some(&call.args),
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
                match (side_in(join, left), side_in(join, right)) {
                    (Some(Side::A), Some(Side::B)) => keys.push((*left.clone(), *right.clone())),
                    (Some(Side::B), Some(Side::A)) => keys.push((*right.clone(), *left.clone())),
                    _ => conditions.push(condition.clone()),
                }
            }
            always if *always == lit(true) => {}
            _ => conditions.push(condition.clone()),
        }
    }
    let Some([a_time, b_time, forward, strict, whole_rows]) = marker.map(Vec::as_slice) else {
        return Ok(None);
    };
    let is_set = |flag: &Expr| flag.as_literal() == Some(&ScalarValue::Boolean(Some(true)));
    let direction = if is_set(forward) { Direction::Forward } else { Direction::Backward };
    let join = SqlJoin {
        inputs: [&join.left, &join.right].map(|input| Arc::unwrap_or_clone(Arc::clone(input))),
        join_type: join.join_type,
        keys,
        times: [a_time.clone(), b_time.clone()],
        condition: conjunction(conditions),
        kind: JoinKind::Temporal,
        options: JoinOptions::new().direction(direction).strict(is_set(strict)),
    };
    join.plan(false, is_set(whole_rows)).map(Some)
}
