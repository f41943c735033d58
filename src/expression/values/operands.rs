//! The places in an expression whose values must share a type, because they are compared or stand in for each other.
//!
//! The rules for numbers, times and categories all need to know which operands meet, and whether their order matters.
//! So the forms of SQL are listed once, here: comparisons, `IN`, `BETWEEN`, `CASE` and so on.

use datafusion::logical_expr::{Between, BinaryExpr, Case, Expr, Operator};

/// What an expression does with some of its operands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Use {
    Equality,
    Order,
    /// It gives one of them, as `coalesce` and the branches of `CASE` do.
    Choice,
    /// It gives the least or the greatest.
    ChoiceByOrder,
}

/// Each group of operands that meet in the expression itself.
pub(super) fn meeting_in(expr: &mut Expr) -> Vec<(Use, Vec<&mut Expr>)> {
    use Operator::*;
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom => {
                vec![(Use::Equality, vec![left, right])]
            }
            Lt | LtEq | Gt | GtEq => vec![(Use::Order, vec![left, right])],
            _ => Vec::new(),
        },
        Expr::Between(Between {
            expr, low, high, ..
        }) => vec![(Use::Order, vec![expr, low, high])],
        Expr::InList(list) => vec![(
            Use::Equality,
            [&mut *list.expr]
                .into_iter()
                .chain(&mut list.list)
                .collect(),
        )],
        Expr::Case(Case {
            expr,
            when_then_expr,
            else_expr,
        }) => {
            let (whens, thens): (Vec<_>, Vec<_>) = when_then_expr
                .iter_mut()
                .map(|(when, then)| (&mut **when, &mut **then))
                .unzip();
            let tested = expr
                .as_deref_mut()
                .map(|tested| (Use::Equality, [tested].into_iter().chain(whens).collect()));
            let results = thens.into_iter().chain(else_expr.as_deref_mut()).collect();
            tested.into_iter().chain([(Use::Choice, results)]).collect()
        }
        Expr::ScalarFunction(call) => match call.func.name() {
            "coalesce" | "nvl" | "nullif" => vec![(Use::Choice, call.args.iter_mut().collect())],
            "least" | "greatest" => vec![(Use::ChoiceByOrder, call.args.iter_mut().collect())],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
