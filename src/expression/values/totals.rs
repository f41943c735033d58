//! `sum`, `avg` and `median` of exact numbers, and `min` and `max` of ordered categories.
//!
//! Each becomes plain arithmetic around DataFusion's own aggregates, in a type too wide to wrap. So `DISTINCT`,
//! `FILTER`, window frames and the sliding of the aggregating join all work as they did:
//!
//! ```text
//! avg(x)  ─▶  sum(x in a wide decimal) / count(x)
//! ```

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::median::Median;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::percentile_cont::PercentileCont;
use datafusion::functions_aggregate::sum::{Sum, sum_udaf};
use datafusion::logical_expr::{AggregateUDF, Expr, ExprSchemable, WindowFunctionDefinition, cast};

use super::empty_sum::SumOfAnyType;
use super::order::categories_of;
use super::terms::{Term, decimal_or_float};
use crate::columnar::{Operation, values_of};
use crate::expression::udf::{Arithmetic, Category, Shape, Udf, WholeSum};

/// A trillion numbers of so many digits add up within a Decimal128, and of so many within a Decimal256.
const SAFE_DIGITS: [u32; 2] = [26, 64];

/// The function and its arguments, for a call in a `GROUP BY` or over a window.
fn aggregate_in(expr: &Expr) -> Option<(&Arc<AggregateUDF>, &[Expr])> {
    match expr {
        Expr::AggregateFunction(call) => Some((&call.func, &call.params.args)),
        Expr::WindowFunction(call) => match &call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => Some((function, &call.params.args)),
            WindowFunctionDefinition::WindowUDF(_) => None,
        },
        _ => None,
    }
}

/// The same call, with its filter, order and frame, of another function and first argument.
fn recalled(call: &Expr, function: Arc<AggregateUDF>, argument: Expr) -> Expr {
    let mut call = call.clone();
    match &mut call {
        Expr::AggregateFunction(call) => (call.func, call.params.args[0]) = (function, argument),
        Expr::WindowFunction(call) => (call.fun, call.params.args[0]) = (function.into(), argument),
        _ => {}
    }
    call
}

/// The term in a decimal type in which DataFusion can add it up, with `more` places than it needs.
fn addend(term: Term, more: u32) -> Option<Expr> {
    let (whole, places) = term.digits()?;
    let places = places + more;
    let data_type = match whole + places {
        digits if digits <= SAFE_DIGITS[0] => DataType::Decimal128(38, places as i8),
        // At least 20 whole digits are left.
        _ if places <= SAFE_DIGITS[1] - 20 => {
            DataType::Decimal256(SAFE_DIGITS[1] as u8, places as i8)
        }
        _ => return None,
    };
    Some(term.into_addend(data_type))
}

/// Whether an earlier pass has made it.
fn is_addend(expr: &Expr) -> bool {
    matches!(
        Udf::called_by(expr),
        Some((
            Udf::Arithmetic(Arithmetic {
                is_addend: true,
                ..
            }),
            _
        ))
    )
}

/// For a rewritten call without groups: a sum of plain integers is spared their widening.
pub(super) fn without_widening(call: Expr, schema: &DFSchema) -> Expr {
    let integers = match &call {
        Expr::AggregateFunction(sum) if sum.func.inner().is::<Sum>() && !sum.params.distinct => {
            match Udf::called_by(&sum.params.args[0]) {
                Some((_, [operand])) if is_addend(&sum.params.args[0]) => Some(operand),
                _ => None,
            }
        }
        _ => None,
    };
    match integers.filter(|operand| {
        operand
            .get_type(schema)
            .is_ok_and(|own| own == DataType::Int64)
    }) {
        Some(integers) => recalled(
            &call,
            Arc::new(WholeSum::default().into()),
            integers.clone(),
        ),
        None => call,
    }
}

/// `None` where DataFusion's own result is right. Otherwise the calls in the result stand inside an expression.
pub(super) fn rewrite(call: &Expr, schema: &DFSchema) -> Result<Option<Expr>> {
    let Some((function, [argument, ..])) = aggregate_in(call) else {
        return Ok(None);
    };
    // By their types, since a user's own function can have any name.
    if function.inner().is::<SumOfAnyType>() {
        let call = recalled(call, sum_udaf(), argument.clone());
        return Ok(Some(rewrite(&call, schema)?.unwrap_or(call)));
    }
    if function.inner().is::<Min>() || function.inner().is::<Max>() {
        return Ok(categories_of(argument, schema)?.map(|categories| {
            let place =
                Udf::Category(Category::PlaceOf(categories.clone())).call(vec![argument.clone()]);
            Udf::Category(Category::AtPlace(categories)).call(vec![recalled(
                call,
                Arc::clone(function),
                place,
            )])
        }));
    }
    Ok(of_numbers(call, function, argument, schema))
}

fn of_numbers(
    call: &Expr,
    function: &Arc<AggregateUDF>,
    argument: &Expr,
    schema: &DFSchema,
) -> Option<Expr> {
    let (is_sum, is_mean) = (function.inner().is::<Sum>(), function.inner().is::<Avg>());
    let is_middle = function.inner().is::<Median>() || function.inner().is::<PercentileCont>();
    if !(is_sum || is_mean || is_middle) || is_addend(argument) {
        return None;
    }
    let own_type = values_of(&argument.get_type(schema).ok()?).clone();
    let is_duration = matches!(own_type, DataType::Duration(_)) && !is_middle;
    let term = match is_duration || own_type.is_null() {
        true => Term::of(&cast(argument.clone(), DataType::Int64), schema)?,
        false => Term::of(argument, schema)?,
    };
    let Shape::Exact {
        whole,
        places,
        is_shown_as_float,
    } = term.shape
    else {
        return None;
    };

    // One more place holds the point halfway between two values.
    let is_exact = !function.inner().is::<PercentileCont>();
    let Some(addend) = addend(term.clone(), is_middle.into()).filter(|_| is_exact) else {
        return Some(recalled(
            call,
            Arc::clone(function),
            term.cast_to(DataType::Float64),
        ));
    };
    let result_of = |function| {
        let mut result = Term::operand(&recalled(call, function, addend.clone()), schema)?;
        result.has_spare_places = term.has_spare_places;
        Some(result)
    };
    if is_middle {
        return Some(result_of(Arc::clone(function))?.cast_to(DataType::Float64));
    }

    let mut total = result_of(sum_udaf())?;
    if is_mean {
        let count = if term.is_operand() {
            Term::operand(&recalled(call, count_udaf(), argument.clone()), schema)?
        } else {
            result_of(count_udaf())?
        };
        return Some(match is_duration {
            true => total.apply(Operation::Quotient, count).cast_to(own_type),
            false => total.apply(Operation::Divide, count).into_expr(),
        });
    }
    if is_duration {
        return Some(total.cast_to(own_type));
    }
    // DataFusion's own sums gain as many digits.
    let whole = whole + 10;
    total.shape = Shape::Exact {
        whole,
        places,
        is_shown_as_float,
    };
    total.data_type = match own_type {
        _ if is_shown_as_float => DataType::Float64,
        _ if own_type.is_unsigned_integer() => DataType::UInt64,
        _ if own_type.is_integer() || own_type.is_null() => DataType::Int64,
        DataType::Decimal256(..) => {
            DataType::Decimal256((whole + places).min(76) as u8, places as i8)
        }
        _ => decimal_or_float(whole, places),
    };
    Some(total.into_expr())
}
