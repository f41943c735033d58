//! Below a join, a filter also meets the rows that have no partner. It must not fail on one of those.
//!
//! Above the join, `10 / x > 1` sees only rows that have paired. Pushed down, it could divide by a zero that the query
//! would never have met. So only a short list of operations is pushed.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal,
    NotExpr, TryCastExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

const SAFE_FUNCTIONS: &[&str] = &[
    "btrim",
    "character_length",
    "contains",
    "ends_with",
    "lower",
    "ltrim",
    "rtrim",
    "starts_with",
    "upper",
];

/// Whether the expression is known to be deterministic, and to have a value for every row.
pub(super) fn is_infallible(expr: &Arc<dyn PhysicalExpr>, schema: &Schema) -> bool {
    let is_safe = if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
        is_safe_operation(binary)
    } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        let from = cast.expr().data_type(schema);
        from.is_ok_and(|from| {
            cast.is_bigger_cast(&from) || (from.is_string() && cast.cast_type().is_string())
        })
    } else if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
        SAFE_FUNCTIONS.contains(&call.name())
    } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
        like.pattern().is::<Literal>()
    } else {
        expr.is::<Column>()
            || expr.is::<Literal>()
            || expr.is::<InListExpr>()
            || expr.is::<IsNullExpr>()
            || expr.is::<IsNotNullExpr>()
            || expr.is::<NotExpr>()
            || expr.is::<TryCastExpr>()
    };
    is_safe
        && expr
            .children()
            .into_iter()
            .all(|child| is_infallible(child, schema))
}

fn is_safe_operation(binary: &BinaryExpr) -> bool {
    use Operator::*;
    let constant = binary.right().downcast_ref::<Literal>().map(Literal::value);
    let is_positive = |value: &ScalarValue| {
        value.data_type().is_integer()
            && ScalarValue::new_zero(&value.data_type()).is_ok_and(|zero| *value > zero)
    };
    match binary.op() {
        Eq | NotEq | Lt | LtEq | Gt | GtEq | And | Or | IsDistinctFrom | IsNotDistinctFrom => true,
        Modulo | Divide => constant.is_some_and(is_positive),
        _ => false,
    }
}
