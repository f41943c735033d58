//! Numbers of different types where they meet.
//!
//! DataFusion would round a float to 15 places to compare it with a decimal, widen a 32-bit float by its bits,
//! and fail on two decimals that need more than 38 digits together.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Operator, binary_expr, lit};

use super::operands::Use;
use super::terms::{MOST_DIGITS, Term, as_typed};
use crate::columnar::Operation;

/// Whether a comparison of two columns may become a join's key or bound, and so must keep its form.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Joins {
    Possible,
    None,
}

/// A comparison of every digit, where no one type holds both operands. `None` if [`unify`] will do.
pub(super) fn rewrite(expr: &Expr, schema: &DFSchema, joins: Joins) -> Option<Expr> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            compared(left, *op, right, schema, joins)
        }
        Expr::Between(Between {
            expr,
            negated,
            low,
            high,
        }) => {
            let limits = [(Operator::GtEq, &**low), (Operator::LtEq, &**high)];
            let exact = limits.map(|(op, limit)| compared(expr, op, limit, schema, joins));
            if exact.iter().all(Option::is_none) {
                return None;
            }
            let plain = |(op, limit): (Operator, &Expr)| {
                let (mut left, mut right) = (*expr.clone(), limit.clone());
                unify(Use::Order, &mut [&mut left, &mut right], schema);
                binary_expr(left, op, right)
            };
            let halves = exact
                .into_iter()
                .zip(limits)
                .map(|(exact, limit)| exact.unwrap_or_else(|| plain(limit)));
            let both = halves.reduce(Expr::and)?;
            Some(if *negated { !both } else { both })
        }
        _ => None,
    }
}

fn compared(
    left: &Expr,
    op: Operator,
    right: &Expr,
    schema: &DFSchema,
    joins: Joins,
) -> Option<Expr> {
    use Operator::*;
    if !matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq) {
        return None;
    }
    let may_join = joins == Joins::Possible && left.any_column_refs() && right.any_column_refs();
    let terms = [
        Term::of(left, schema)?.exactly(),
        Term::of(right, schema)?.exactly(),
    ];
    let is_enough = match terms.each_ref().map(Term::digits) {
        [None, None] => true,
        // A float tells all numbers of 15 digits apart.
        [None, Some((whole, places))] | [Some((whole, places)), None] => {
            whole + places <= f64::DIGITS
                || [left, right]
                    .into_iter()
                    .any(|side| as_typed(side).is_some())
        }
        [Some(_), Some(_)] => {
            let is_whole_bound = (may_join || is_distance(left) || is_distance(right))
                && terms.iter().all(|term| term.data_type.is_integer());
            is_whole_bound || terms.iter().all(fits_its_type)
        }
    };
    if is_enough {
        return None;
    }

    let [a, b] = terms;
    let exact = binary_expr(
        a.clone().apply(Operation::Compare, b.clone()).into_expr(),
        op,
        lit(0_i64),
    );
    // A hash join needs an equality, and equal numbers have the same nearest float.
    let as_floats = || {
        a.cast_to(DataType::Float64)
            .eq(b.cast_to(DataType::Float64))
    };
    Some(if op == Eq && may_join {
        as_floats().and(exact)
    } else {
        exact
    })
}

/// As in `b.t - a.t < 5`, which bounds a range join.
fn is_distance(expr: &Expr) -> bool {
    super::arithmetic::as_whole_sum(expr).is_some()
}

/// Whether a term's result can be neither rounded nor too large for the type that it is given as.
fn fits_its_type(term: &Term) -> bool {
    term.is_operand()
        || term
            .digits()
            .is_some_and(|(whole, places)| match term.data_type {
                DataType::Int64 => whole < 19,
                DataType::Decimal128(..) => whole + places <= MOST_DIGITS,
                _ => false,
            })
}

/// Casts numbers that meet, wherever DataFusion's own cast would change a value or fail.
pub(super) fn unify(used: Use, operands: &mut [&mut Expr], schema: &DFSchema) {
    let terms = operands
        .iter()
        .map(|operand| Term::operand(operand, schema));
    let mut numbers: Vec<_> = terms
        .collect::<Vec<_>>()
        .into_iter()
        .zip(operands)
        .filter_map(|(term, operand)| Some((term?, operand)))
        .collect();

    // Beside decimals, `0.1` is the decimal that was typed. So it is beside integers that no float holds.
    let is_literal = |operand: &Expr| as_typed(operand).is_some();
    let has_floats = numbers
        .iter()
        .any(|(term, operand)| term.digits().is_none() && !is_literal(operand));
    let is_large = |term: &Term| {
        term.clone()
            .exactly()
            .digits()
            .is_some_and(|(whole, _)| whole > f64::DIGITS)
    };
    let needs_digits = numbers.iter().any(|(term, operand)| {
        term.data_type.is_decimal()
            || (matches!(used, Use::Equality | Use::Order) && is_literal(operand) && is_large(term))
    });
    for (term, operand) in numbers.iter_mut().filter(|_| needs_digits && !has_floats) {
        if let Some(decimal) = as_typed(operand) {
            ***operand = lit(decimal);
            *term = Term::operand(operand, schema).unwrap_or(term.clone());
        }
    }

    let types: Vec<_> = numbers
        .iter()
        .map(|(term, _)| term.data_type.clone())
        .collect();
    let Some(common) = common_type(&types, numbers.iter().map(|(term, _)| term.digits()), used)
    else {
        return;
    };
    for (term, operand) in numbers {
        if term.data_type != common && !(term.data_type.is_integer() && types.contains(&common)) {
            **operand = term.cast_to(common.clone());
        }
    }
}

/// `None` where DataFusion finds a type that holds every value.
pub(super) fn common_type(
    types: &[DataType],
    digits: impl Iterator<Item = Option<(u32, u32)>>,
    used: Use,
) -> Option<DataType> {
    if types.iter().all(|own| *own == types[0]) {
        return None;
    }
    let Some(digits) = digits.collect::<Option<Vec<_>>>() else {
        return Some(DataType::Float64);
    };
    let (whole, places) = digits
        .into_iter()
        .reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)))?;
    match (whole + places, used) {
        // DataFusion counts 20 digits for any 64-bit integer.
        (digits, _) if digits.max(20 + places) <= MOST_DIGITS => None,
        (digits @ ..=MOST_DIGITS, _) => Some(DataType::Decimal128(digits as u8, places as i8)),
        (digits @ ..=76, Use::Equality | Use::Order) => {
            Some(DataType::Decimal256(digits as u8, places as i8))
        }
        _ => Some(super::terms::decimal_or_float(whole, places)),
    }
}
