//! Picks the way to compute a call.
//!
//! In order of preference: a sliding summary, which costs the same for any window; one running accumulator for each
//! key, where windows have no lower bound; and else a fresh accumulator for each window, which works for any function.
//! Where windows do not slide, the summaries are kept in another way, and there is no running accumulator.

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
use datafusion::physical_expr::expressions::Literal;

use super::afresh::Afresh;
use super::aggregate::Aggregate;
use super::folds::{Adding, Counting, Fold, Pick, Picks, Spread, Totals};
use super::keeping::{AsBytes, AsNumbers, Keeping};
use super::of_ranges::{ByEnd, PairByPair, Sizes};
use super::running::Running;
use super::sliding::Sliding;
use crate::columnar::values_of;
use crate::definition::{Aggregation, Call};
use crate::joiner::{RangeWindows, Windows};

/// How the summaries of a function that folds are kept.
trait Method: Copy {
    type Windows;

    fn boxed(self, call: &Call, fold: impl Fold) -> Boxed<Self>;
}

type Boxed<M> = Box<dyn Aggregate<<M as Method>::Windows>>;

#[derive(Clone, Copy)]
struct InBlocks;

impl Method for InBlocks {
    type Windows = Windows;

    fn boxed(self, call: &Call, fold: impl Fold) -> Boxed<Self> {
        Sliding::boxed(call, fold)
    }
}

#[derive(Clone, Copy)]
struct OfRanges<'a>(&'a Arc<Aggregation>);

impl Method for OfRanges<'_> {
    type Windows = RangeWindows;

    fn boxed(self, call: &Call, fold: impl Fold) -> Boxed<Self> {
        match call.reads_overlap() {
            true => Box::new(PairByPair {
                call: call.clone(),
                fold,
                aggregation: Arc::clone(self.0),
            }),
            false => Box::new(ByEnd::new(call, fold)),
        }
    }
}

/// `argument` is the type of the call's first.
pub(super) fn aggregate_for(
    call: &Call,
    argument: &DataType,
    aggregation: &Arc<Aggregation>,
    has_lower: bool,
) -> Result<Box<dyn Aggregate>> {
    let (is_ordered, argument) = (!call.function.order_bys().is_empty(), values_of(argument));
    if let Some(sliding) = folding(InBlocks, call, argument) {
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

/// The same for windows that do not slide.
pub(super) fn aggregate_of_ranges(
    call: &Call,
    argument: &DataType,
    aggregation: &Arc<Aggregation>,
) -> Box<dyn Aggregate<RangeWindows>> {
    if counts_all_rows(call) {
        return Box::new(Sizes);
    }
    folding(OfRanges(aggregation), call, values_of(argument))
        .unwrap_or_else(|| Box::new(Afresh::new(call, aggregation)))
}

/// DataFusion plans `count(*)` as the count of a constant.
fn counts_all_rows(call: &Call) -> bool {
    let is_plain = !call.function.is_distinct() && call.filter.is_none();
    let is_constant = call.function.expressions().iter().all(|argument| {
        let constant = argument.downcast_ref::<Literal>();
        constant.is_some_and(|constant| !constant.value().is_null())
    });
    is::<Count>(call) && is_plain && is_constant
}

/// By its type, since a user's own function can have any name.
fn is<Function: AggregateUDFImpl>(call: &Call) -> bool {
    call.function.fun().inner().is::<Function>()
}

fn folding<M: Method>(method: M, call: &Call, argument: &DataType) -> Option<Boxed<M>> {
    if !call.function.order_bys().is_empty() {
        return None;
    }
    let spread = |of_sample, takes_root| {
        (*argument == DataType::Float64).then(|| {
            method.boxed(
                call,
                Spread {
                    of_sample,
                    takes_root,
                },
            )
        })
    };
    match call {
        _ if is::<Min>(call) => picks(method, call, Pick::Least, argument),
        _ if is::<Max>(call) => picks(method, call, Pick::Greatest, argument),
        _ if call.function.is_distinct() => None,
        _ if is::<FirstValue>(call) => picks(method, call, Pick::First, argument),
        _ if is::<LastValue>(call) => picks(method, call, Pick::Last, argument),
        _ if is::<Count>(call) => Some(method.boxed(call, Counting)),
        _ if is::<Sum>(call) => totals(method, call, Adding::Sum, argument),
        _ if is::<Avg>(call) => totals(method, call, Adding::Mean, argument),
        _ if is::<VarianceSample>(call) => spread(true, false),
        _ if is::<VariancePopulation>(call) => spread(false, false),
        _ if is::<Stddev>(call) => spread(true, true),
        _ if is::<StddevPop>(call) => spread(false, true),
        _ => None,
    }
}

fn totals<M: Method>(
    method: M,
    call: &Call,
    adding: Adding,
    argument: &DataType,
) -> Option<Boxed<M>> {
    let field = call.function.field();
    let result = field.data_type();
    Some(match argument {
        DataType::Float64 => {
            method.boxed(call, Totals::<Float64Type>::new(adding, argument, result))
        }
        DataType::Decimal256(..) => method.boxed(
            call,
            Totals::<Decimal256Type>::new(adding, argument, result),
        ),
        DataType::Int64
        | DataType::UInt64
        | DataType::Duration(_)
        | DataType::Decimal32(..)
        | DataType::Decimal64(..)
        | DataType::Decimal128(..) => method.boxed(
            call,
            Totals::<Decimal128Type>::new(adding, argument, result),
        ),
        _ => return None,
    })
}

fn picks<M: Method>(method: M, call: &Call, pick: Pick, argument: &DataType) -> Option<Boxed<M>> {
    use DataType::{
        Boolean, Date32, Date64, Decimal128, Duration, Float64, Int64, Timestamp, UInt64,
    };
    Some(match argument {
        Boolean | Date32 | Date64 | Duration(_) | Timestamp(..) => {
            kept(method, call, pick, AsNumbers::<Int64Type>::new(Int64))
        }
        whole if whole.is_integer() && *whole != UInt64 => {
            kept(method, call, pick, AsNumbers::<Int64Type>::new(Int64))
        }
        float if float.is_floating() => {
            kept(method, call, pick, AsNumbers::<Float64Type>::new(Float64))
        }
        Decimal128(..) => kept(
            method,
            call,
            pick,
            AsNumbers::<Decimal128Type>::new(argument.clone()),
        ),
        // DataFusion has rules of its own for the NULLs in them.
        nested if nested.is_nested() && matches!(pick, Pick::Least | Pick::Greatest) => {
            return None;
        }
        other => kept(method, call, pick, AsBytes::new(other)?),
    })
}

fn kept<M: Method>(method: M, call: &Call, pick: Pick, keeping: impl Keeping) -> Boxed<M> {
    let ignores_nulls =
        call.function.ignore_nulls() || matches!(pick, Pick::Least | Pick::Greatest);
    method.boxed(
        call,
        Picks {
            pick,
            ignores_nulls,
            keeping,
            data_type: values_of(call.function.field().data_type()).clone(),
        },
    )
}
