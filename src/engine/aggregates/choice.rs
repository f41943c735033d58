//! Picks the way to compute a call.
//!
//! In order of preference: a sliding summary, which costs the same for any window; one running accumulator for each
//! key, where windows have no lower bound; and else a fresh accumulator for each window, which works for any function.

use std::sync::Arc;

use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, Float64Type, Int64Type};
use datafusion::common::Result;
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::first_last::{FirstValue, LastValue};
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::stddev::{Stddev, StddevPop};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::functions_aggregate::variance::{VariancePopulation, VarianceSample};
use datafusion::logical_expr::AggregateUDFImpl;

use super::afresh::Afresh;
use super::aggregate::Aggregate;
use super::folds::{Adding, AsBytes, AsNumbers, Counting, Keeping, Pick, Picks, Spread, Totals};
use super::running::Running;
use super::sliding::Sliding;
use crate::columnar::values_of;
use crate::definition::{Aggregation, Call};

/// `argument` is the type of the call's first.
pub(super) fn aggregate_for(
    call: &Call,
    argument: &DataType,
    aggregation: &Arc<Aggregation>,
    has_lower: bool,
) -> Result<Box<dyn Aggregate>> {
    let (is_ordered, argument) = (!call.function.order_bys().is_empty(), values_of(argument));
    if !is_ordered && let Some(sliding) = sliding(call, argument) {
        return Ok(sliding);
    }
    // A list or a text holds all the rows anyway, and an accumulator may hand over its state with it.
    if has_lower || is_ordered || !call.function.field().data_type().is_primitive() {
        return Ok(Box::new(Afresh::new(call, aggregation)));
    }
    // A count that does not slide is one of distinct values.
    let counts_texts = is::<Count>(call) && (argument.is_string() || argument.is_binary());
    Ok(Box::new(match counts_texts {
        true => Running::counting_texts(call, argument)?,
        false => Running::new(call),
    }))
}

/// By its type, since a user's own function can have any name.
fn is<Function: AggregateUDFImpl>(call: &Call) -> bool {
    call.function.fun().inner().is::<Function>()
}

fn sliding(call: &Call, argument: &DataType) -> Option<Box<dyn Aggregate>> {
    let spread = |of_sample, takes_root| {
        (*argument == DataType::Float64).then(|| {
            Sliding::boxed(
                call,
                Spread {
                    of_sample,
                    takes_root,
                },
            )
        })
    };
    match call {
        _ if is::<Min>(call) => picks(call, Pick::Least, argument),
        _ if is::<Max>(call) => picks(call, Pick::Greatest, argument),
        _ if call.function.is_distinct() => None,
        _ if is::<FirstValue>(call) => picks(call, Pick::First, argument),
        _ if is::<LastValue>(call) => picks(call, Pick::Last, argument),
        _ if is::<Count>(call) => Some(Sliding::boxed(call, Counting)),
        _ if is::<Sum>(call) => totals(call, Adding::Sum, argument),
        _ if is::<Avg>(call) => totals(call, Adding::Mean, argument),
        _ if is::<VarianceSample>(call) => spread(true, false),
        _ if is::<VariancePopulation>(call) => spread(false, false),
        _ if is::<Stddev>(call) => spread(true, true),
        _ if is::<StddevPop>(call) => spread(false, true),
        _ => None,
    }
}

fn totals(call: &Call, adding: Adding, argument: &DataType) -> Option<Box<dyn Aggregate>> {
    let field = call.function.field();
    let result = field.data_type();
    Some(match argument {
        DataType::Float64 => {
            Sliding::boxed(call, Totals::<Float64Type>::new(adding, argument, result))
        }
        DataType::Decimal256(..) => Sliding::boxed(
            call,
            Totals::<Decimal256Type>::new(adding, argument, result),
        ),
        DataType::Int64
        | DataType::UInt64
        | DataType::Duration(_)
        | DataType::Decimal32(..)
        | DataType::Decimal64(..)
        | DataType::Decimal128(..) => Sliding::boxed(
            call,
            Totals::<Decimal128Type>::new(adding, argument, result),
        ),
        _ => return None,
    })
}

fn picks(call: &Call, pick: Pick, argument: &DataType) -> Option<Box<dyn Aggregate>> {
    use DataType::{
        Boolean, Date32, Date64, Decimal128, Duration, Float64, Int64, Timestamp, UInt64,
    };
    Some(match argument {
        Boolean | Date32 | Date64 | Duration(_) | Timestamp(..) => {
            kept(call, pick, AsNumbers::<Int64Type>::new(Int64))
        }
        whole if whole.is_integer() && *whole != UInt64 => {
            kept(call, pick, AsNumbers::<Int64Type>::new(Int64))
        }
        float if float.is_floating() => kept(call, pick, AsNumbers::<Float64Type>::new(Float64)),
        Decimal128(..) => kept(
            call,
            pick,
            AsNumbers::<Decimal128Type>::new(argument.clone()),
        ),
        // DataFusion has rules of its own for the NULLs in them.
        nested if nested.is_nested() && matches!(pick, Pick::Least | Pick::Greatest) => {
            return None;
        }
        other => kept(call, pick, AsBytes::new(other)?),
    })
}

fn kept(call: &Call, pick: Pick, keeping: impl Keeping) -> Box<dyn Aggregate> {
    let ignores_nulls =
        call.function.ignore_nulls() || matches!(pick, Pick::Least | Pick::Greatest);
    Sliding::boxed(
        call,
        Picks {
            pick,
            ignores_nulls,
            keeping,
            data_type: values_of(call.function.field().data_type()).clone(),
        },
    )
}
