//! An as-of join between planning and analysis: an ordinary join with a marker among its conditions.
//!
//! That way DataFusion itself settles aliases, `USING` and `*`. Before any optimisation, the marked
//! join is replaced by a temporal join.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, Join, LogicalPlan, Operator, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::optimizer::AnalyzerRule;

use crate::plan::{LateHandling, SqlJoin, declared_lateness, side_of};
use crate::spec::{Direction, JoinKind, JoinOptions, PerSide, Side};

const MARKER: &str = "timejoin_as_of";

/// `a_time op b_time`, with `>=`, `>`, `<=` or `<`.
pub(super) struct Comparison {
    pub times: PerSide<Expr>,
    pub op: Operator,
}

impl Comparison {
    pub fn marker(self, join: &Join, late: LateHandling) -> Expr {
        let inputs = PerSide::new(&join.left, &join.right);
        let lateness = Side::BOTH.map(|side| {
            lit(ScalarValue::Utf8(declared_lateness(
                inputs[side],
                &self.times[side],
            )))
        });
        let whole_rows = late == LateHandling::HandedOver;
        let forward = matches!(self.op, Operator::Lt | Operator::LtEq);
        let strict = matches!(self.op, Operator::Lt | Operator::Gt);
        let marker = ScalarUDF::from(Marker(Signature::variadic_any(Volatility::Immutable)));
        marker.call(
            self.times
                .iter()
                .cloned()
                .chain([forward, strict, whole_rows].map(lit))
                .chain(lateness)
                .collect(),
        )
    }
}

/// `timejoin_as_of(A's time, B's time, forward, strict, whole late rows, A's lateness, B's lateness)`.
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

pub(super) fn side_in(join: &Join, expr: &Expr) -> Option<Side> {
    side_of(expr, PerSide::new(join.left.schema(), join.right.schema()))
}

/// A's operand, the operator and B's operand, if the condition compares the two sides.
pub(super) fn across<'a>(
    join: &Join,
    condition: &'a Expr,
) -> Option<(&'a Expr, Operator, &'a Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else {
        return None;
    };
    match (side_in(join, left)?, side_in(join, right)?) {
        (Side::A, Side::B) => Some((left, *op, right)),
        (Side::B, Side::A) => Some((right, op.swap()?, left)),
        _ => None,
    }
}

/// The operands of `a IS NOT DISTINCT FROM b`, also where it is spelled out.
fn null_safe_key(join: &Join, condition: &Expr) -> Option<(Expr, Expr)> {
    let operands = |condition, wanted: Operator| {
        across(join, condition)
            .filter(|(_, op, _)| *op == wanted)
            .map(|(a, _, b)| (a.clone(), b.clone()))
    };
    // Type coercion may have cast the operands of the equality, and not those of the tests for NULL.
    let uncast = |expr: &Expr| {
        if let Expr::Cast(cast) = expr {
            cast.expr.as_ref().clone()
        } else {
            expr.clone()
        }
    };
    let spelled_out = |equal, both_null: &Expr| {
        operands(equal, Operator::Eq).filter(|(a, b)| {
            let tests = split_conjunction(both_null);
            let is_tested = |key: &Expr| {
                [key.clone(), uncast(key)]
                    .into_iter()
                    .any(|key| tests.contains(&&key.is_null()))
            };
            tests.len() == 2 && is_tested(a) && is_tested(b)
        })
    };
    match condition {
        Expr::Not(inner) => operands(inner, Operator::IsDistinctFrom),
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Or,
            right,
        }) => spelled_out(left, right).or_else(|| spelled_out(right, left)),
        _ => operands(condition, Operator::IsNotDistinctFrom),
    }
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
    let (mut marker, mut keys, mut null_safe_keys, mut conditions) =
        (None, join.on.clone(), Vec::new(), Vec::new());
    for condition in join.filter.iter().flat_map(split_conjunction) {
        match condition {
            Expr::ScalarFunction(call) if call.name() == MARKER => marker = Some(&call.args),
            _ if let Some((a, Operator::Eq, b)) = across(join, condition) => {
                keys.push((a.clone(), b.clone()))
            }
            _ if let Some(key) = null_safe_key(join, condition) => null_safe_keys.push(key),
            always if *always == lit(true) => {}
            _ => conditions.push(condition.clone()),
        }
    }
    let Some(
        [
            a_time,
            b_time,
            forward,
            strict,
            whole_rows,
            a_lateness,
            b_lateness,
        ],
    ) = marker.map(Vec::as_slice)
    else {
        return Ok(None);
    };

    let is_set = |flag: &Expr| flag.as_literal() == Some(&ScalarValue::Boolean(Some(true)));
    let direction = if is_set(forward) {
        Direction::Forward
    } else {
        Direction::Backward
    };
    let join = SqlJoin {
        inputs: PerSide::new(&join.left, &join.right)
            .map(|input| Arc::unwrap_or_clone(Arc::clone(input))),
        join_type: join.join_type,
        keys,
        null_safe_keys,
        times: PerSide::new(a_time.clone(), b_time.clone()),
        ends: PerSide::default(),
        pair_filter: conjunction(conditions),
        lateness: PerSide::new(a_lateness, b_lateness)
            .map(|length| Some(length.as_literal()?.try_as_str()??.to_owned())),
        kind: JoinKind::Temporal,
        options: JoinOptions::new()
            .direction(direction)
            .strict(is_set(strict)),
        late: if is_set(whole_rows) {
            LateHandling::HandedOver
        } else {
            LateHandling::Counted
        },
    };
    join.plan().map(Some)
}
