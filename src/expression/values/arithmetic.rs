//! Operators and casts on numbers: `/` divides, `//` gives the whole quotient, and nothing wraps.
//!
//! Each operator whose result DataFusion could get wrong becomes a step of a [`Term`]. The rewriting goes from the
//! leaves up, so a whole formula grows into one term.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{
    DFSchema, DataFusionError, Result, ScalarValue, plan_datafusion_err, plan_err,
};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, Operator, cast, lit};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::order::check_is_no_odd_text;
use super::terms::Term;
use crate::columnar::Operation;
use crate::expression::udf::{Arithmetic, Step, Udf};

/// Functions that would compute at the scale of a decimal argument, or fail on it.
const ON_FLOATS: [&str; 2] = ["power", "log"];

/// `None` where DataFusion's own result is right.
pub(super) fn rewrite(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let term = |expr: &Expr| Term::of(expr, schema);
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let operation = match op {
                Operator::Plus => Operation::Add,
                Operator::Minus => Operation::Subtract,
                Operator::Multiply => Operation::Multiply,
                Operator::Divide => Operation::Divide,
                Operator::Modulo => Operation::Remainder,
                _ => return None,
            };
            let (left, right) = (term(left)?, term(right)?);
            let is_float =
                |term: &Term| term.is_operand() && term.clone().exactly().digits().is_none();
            let are_like_floats = left.is_operand()
                && right.is_operand()
                && (is_float(&left) || is_float(&right))
                && left.data_type == right.data_type;
            (!are_like_floats || matches!(op, Operator::Divide | Operator::Modulo))
                .then(|| left.apply(operation, right).into_expr())
        }
        Expr::Negative(operand) => {
            let operand = term(operand).filter(|term| term.digits().is_some())?;
            Some(
                term(&lit(0_i64))?
                    .apply(Operation::Subtract, operand)
                    .into_expr(),
            )
        }
        Expr::Cast(Cast {
            expr: operand,
            field,
        }) => {
            let (operand, to) = (term(operand)?.exactly(), field.data_type());
            let from = &operand.data_type;
            let is_inexact = match to {
                DataType::Float64 => from.is_decimal(),
                DataType::Float32 => from.is_decimal() || *from == DataType::Float64,
                DataType::Decimal128(_, 0..) | DataType::Decimal256(_, 0..) => {
                    from.is_floating() || !operand.is_operand()
                }
                _ => false,
            };
            // This is the way past an overflow, so the term must not be narrowed first.
            let is_widened = *to == DataType::Float64 && from.is_integer() && !operand.is_operand();
            (is_inexact || is_widened).then(|| operand.cast_to(to.clone()))
        }
        Expr::ScalarFunction(call) if ON_FLOATS.contains(&call.name()) => {
            let terms: Vec<_> = call.args.iter().map(term).collect::<Option<_>>()?;
            terms
                .iter()
                .any(|term| !term.data_type.is_floating())
                .then(|| {
                    let floats = terms
                        .into_iter()
                        .map(|term| term.cast_to(DataType::Float64));
                    Expr::ScalarFunction(ScalarFunction::new_udf(
                        call.func.clone(),
                        floats.collect(),
                    ))
                })
        }
        _ => None,
    }
}

/// A sum or difference of 64-bit integers as the plain operator on its two operands, for those who read bounds.
pub(crate) fn as_whole_sum(expr: &Expr) -> Option<Expr> {
    let (Udf::Arithmetic(call), operands) = Udf::called_by(expr)? else {
        return None;
    };
    let (Step::Apply(last), steps) = call
        .steps
        .split_last()
        .filter(|_| call.data_type == DataType::Int64)?
    else {
        return None;
    };
    let op = match last {
        Operation::Add => Operator::Plus,
        Operation::Subtract => Operator::Minus,
        _ => return None,
    };
    // The right operand is the shortest end of the steps that leaves one result.
    let mut results = 0;
    let right_start = steps.iter().rposition(|step| {
        results += if *step == Step::Operand { 1 } else { -1 };
        results == 1
    })?;
    let (left, right) = steps.split_at(right_start);
    let (left_operands, right_operands) =
        operands.split_at(left.iter().filter(|step| **step == Step::Operand).count());
    let part = |steps: &[Step], operands: &[Expr]| match steps {
        [_] => operands[0].clone(),
        _ => Udf::Arithmetic(Arithmetic::new(steps.to_vec(), None, DataType::Int64))
            .call(operands.to_vec()),
    };
    Some(Expr::BinaryExpr(BinaryExpr::new(
        part(left, left_operands).into(),
        op,
        part(right, right_operands).into(),
    )))
}

/// Plans `//`, which DataFusion parses but has no type for.
#[derive(Debug)]
pub(crate) struct WholeQuotient;

impl ExprPlanner for WholeQuotient {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        if expr.op != BinaryOperator::DuckIntegerDivide {
            return Ok(PlannerResult::Original(expr));
        }
        let operands = vec![expr.left, expr.right];
        for operand in &operands {
            check_is_no_odd_text(operand, schema)?;
            // The type of an alias or of an outer query's column may not be known yet.
            if let Ok(data_type) = operand.get_type(schema)
                && Term::operand(operand, schema).is_none()
                && !data_type.is_null()
            {
                return plan_err!(
                    "// takes numbers, but {} is of type {data_type}",
                    operand.human_display()
                );
            }
        }
        Ok(PlannerResult::Planned(
            Udf::Arithmetic(Arithmetic::bare_quotient()).call(operands),
        ))
    }
}

/// A `//` as [`WholeQuotient`] has left it, joined to the terms that its operands have become since.
pub(super) fn rewrite_quotient(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let (Udf::Arithmetic(call), [left, right]) = Udf::called_by(expr)? else {
        return None;
    };
    if !call.is_bare_quotient() {
        return None;
    }
    Some(match Term::of(left, schema).zip(Term::of(right, schema)) {
        Some((left, right)) => left.apply(Operation::Quotient, right).into_expr(),
        None => cast(lit(ScalarValue::Null), DataType::Int64),
    })
}

/// Whether a rewritten expression is a float because of a `/`.
pub(super) fn divides(expr: &Expr) -> bool {
    matches!(Udf::called_by(expr), Some((Udf::Arithmetic(call), _))
        if call.data_type.is_floating() && call.steps.contains(&Step::Apply(Operation::Divide)))
}

pub(super) fn float_quotient_error() -> DataFusionError {
    plan_datafusion_err!(
        "/ gives a float, where a whole number is needed: write // for the whole quotient"
    )
}

/// Fails if an expression has no type because a `/` in it gives a float, as in `substr(name, n / 2)`.
pub(super) fn check_takes_floats(expr: &Expr, schema: &DFSchema) -> Result<()> {
    let mut has_quotient = false;
    expr.apply_children(|operand| {
        has_quotient |= divides(operand);
        Ok(TreeNodeRecursion::Continue)
    })?;
    if has_quotient && expr.get_type(schema).is_err() {
        return Err(float_quotient_error());
    }
    Ok(())
}
