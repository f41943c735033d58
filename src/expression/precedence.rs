//! Puts right the parser's precedence of `IS DISTINCT FROM`.
//!
//! Without this, a join's `ON a.k IS NOT DISTINCT FROM b.k AND …` would compare a key with a truth value. Both
//! statements and options go through it, right after parsing.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};

/// The parser lets `IS [NOT] DISTINCT FROM` swallow all that follows it, `AND` and `OR` included.
/// This turns `a IS DISTINCT FROM (b AND c)`, where nobody wrote those parentheses, the right way round.
pub(crate) fn lift_looser_operator(expr: &mut Expr) {
    let (operand, looser): (_, &[_]) = match expr {
        Expr::IsDistinctFrom(_, operand)
        | Expr::IsNotDistinctFrom(_, operand)
        | Expr::UnaryOp {
            op: UnaryOperator::Not,
            expr: operand,
        } => (operand, &[BinaryOperator::And, BinaryOperator::Or]),
        Expr::BinaryOp {
            op: BinaryOperator::And,
            right,
            ..
        } => (right, &[BinaryOperator::Or]),
        _ => return,
    };
    let take = |expr: &mut Expr| Box::new(std::mem::replace(expr, Expr::value(Value::Null)));
    if let Expr::BinaryOp { left, op, right } = operand.as_mut()
        && looser.contains(op)
    {
        let (op, right) = (op.clone(), take(right));
        *operand = take(left);
        lift_looser_operator(expr);
        *expr = Expr::BinaryOp {
            left: take(expr),
            op,
            right,
        };
    }
}
