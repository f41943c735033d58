//! Keeps numbers, times and ordered categories from being ordered as text.
//!
//! The reader alone knows why a column is text, and leaves that as a note on its field. One cell that says
//! `pending` would otherwise make 9 the greatest of the amounts.

use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{DFSchema, DataFusionError, Result, plan_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, SortExpr, lit};

use super::operands::Use;
use crate::columnar::{CATEGORIES, ODD_CELL, list_note, listed_in, values_of};
use crate::error::typed;
use crate::expression::udf::{Category, Udf};

/// Functions that hand on text as it is, or with an ornament less.
const HANDING_ON: [&str; 7] = [
    "coalesce", "nvl", "nullif", "btrim", "ltrim", "rtrim", "replace",
];
/// Aggregates that take text as text.
const ON_ANY_VALUES: [&str; 11] = [
    "max_by",
    "min_by",
    "last_n",
    "count",
    "approx_distinct",
    "first_value",
    "last_value",
    "nth_value",
    "array_agg",
    "string_agg",
    "any_value",
];

/// The fields whose values an expression hands on. A cast hands on none, since it says outright what is meant.
fn sources(expr: &Expr, schema: &DFSchema) -> Vec<FieldRef> {
    let of_all = |parts: Vec<&Expr>| {
        parts
            .into_iter()
            .flat_map(|part| sources(part, schema))
            .collect()
    };
    match expr {
        Expr::Alias(alias) => sources(&alias.expr, schema),
        Expr::ScalarFunction(call) if HANDING_ON.contains(&call.name()) => {
            of_all(call.args.iter().collect())
        }
        Expr::Case(case) => {
            let results = case
                .when_then_expr
                .iter()
                .map(|(_, then)| then)
                .chain(&case.else_expr);
            of_all(results.map(AsRef::as_ref).collect())
        }
        Expr::AggregateFunction(call)
            if ["_value", "_by"]
                .iter()
                .any(|own| call.func.name().ends_with(own)) =>
        {
            of_all(call.params.args.iter().take(1).collect())
        }
        Expr::WindowFunction(call)
            if call.fun.name().ends_with("_value")
                || ["lag", "lead"].contains(&call.fun.name()) =>
        {
            of_all(call.params.args.iter().take(1).collect())
        }
        Expr::Column(_)
        | Expr::OuterReferenceColumn(..)
        | Expr::ScalarSubquery(_)
        | Expr::ScalarFunction(_) => {
            Vec::from_iter(expr.to_field(schema).ok().map(|(_, field)| field))
        }
        _ => Vec::new(),
    }
}

/// Why a column is text, if it is so only by accident.
pub(crate) fn odd_cell_in(field: &Field) -> Option<&String> {
    field
        .metadata()
        .get(ODD_CELL)
        .filter(|_| field.data_type().is_string())
}

/// A column is text only by accident, and is used as numbers or times. It holds the cause from [`odd_cell_in`].
#[derive(Debug, thiserror::Error)]
#[error("a column of text cannot be ordered or computed with as numbers or times: {0}")]
pub(crate) struct OddText(pub String);

impl From<OddText> for DataFusionError {
    fn from(error: OddText) -> Self {
        typed(error, Self::Plan)
    }
}

pub(super) fn check_is_no_odd_text(expr: &Expr, schema: &DFSchema) -> Result<()> {
    match sources(expr, schema)
        .iter()
        .find_map(|field| odd_cell_in(field))
    {
        Some(cause) => Err(OddText(cause.clone()).into()),
        None => Ok(()),
    }
}

/// The categories from the least to the greatest, if the expression has ordered ones.
pub(super) fn categories_of(expr: &Expr, schema: &DFSchema) -> Result<Option<Vec<String>>> {
    if matches!(expr, Expr::ScalarFunction(call) if call.name().ends_with("trim") || call.name() == "replace")
    {
        return Ok(None);
    }
    for field in sources(expr, schema)
        .iter()
        .filter(|field| values_of(field.data_type()).is_string())
    {
        let is_ordered = matches!(field.data_type(), DataType::Dictionary(..))
            && field.dict_is_ordered() == Some(true);
        match listed_in(field, CATEGORIES) {
            Some(categories) => return Ok(Some(categories)),
            None if is_ordered => {
                return plan_err!(
                    "'{}' holds ordered categories, but their order is not known here: spell it out with CASE, or \
                     cast the column to TEXT",
                    field.name()
                );
            }
            None => {}
        }
    }
    Ok(None)
}

/// An expression that becomes a column, with the notes of the text that it hands on. DataFusion drops most.
pub(super) fn with_notes(expr: Expr, schema: &DFSchema) -> Expr {
    let Ok((_, own)) = expr.to_field(schema) else {
        return expr;
    };
    let odd_cell = sources(&expr, schema)
        .iter()
        .find_map(|field| odd_cell_in(field).cloned());
    let categories = categories_of(&expr, schema)
        .ok()
        .flatten()
        .map(|categories| list_note(&categories));
    let notes: BTreeMap<_, _> = [(ODD_CELL, odd_cell), (CATEGORIES, categories)]
        .into_iter()
        .filter(|(note, _)| !own.metadata().contains_key(*note))
        .filter_map(|(note, text)| Some((note.to_owned(), text?)))
        .collect();
    match notes.is_empty() {
        true => expr,
        false => Udf::Noted(notes).call(vec![expr.unalias()]),
    }
}

/// What to sort by in the place of an expression.
pub(crate) fn order_key(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    check_is_no_odd_text(&expr, schema)?;
    Ok(match categories_of(&expr, schema)? {
        Some(categories) => Udf::Category(Category::PlaceOf(categories)).call(vec![expr]),
        None => expr,
    })
}

pub(super) fn sort_by_keys(sorts: &mut [SortExpr], schema: &DFSchema) -> Result<()> {
    for sort in sorts {
        sort.expr = order_key(sort.expr.clone(), schema)?;
    }
    Ok(())
}

/// For operands that meet. Returns the categories, if it has put their places in their stead.
pub(super) fn unify(
    used: Use,
    operands: &mut [&mut Expr],
    schema: &DFSchema,
) -> Result<Option<Vec<String>>> {
    let is_ordered = matches!(used, Use::Order | Use::ChoiceByOrder);
    let is_typed = |operand: &&mut Expr| {
        operand
            .get_type(schema)
            .is_ok_and(|data_type| data_type.is_numeric() || data_type.is_temporal())
    };
    if is_ordered || (used == Use::Equality && operands.iter().any(is_typed)) {
        operands
            .iter()
            .try_for_each(|operand| check_is_no_odd_text(operand, schema))?;
    }
    let mut found = operands
        .iter()
        .filter(|_| is_ordered)
        .filter_map(|operand| categories_of(operand, schema).transpose());
    let Some(categories) = found.next().transpose()? else {
        return Ok(None);
    };
    for operand in operands {
        let own = std::mem::replace(*operand, lit(0));
        **operand = Udf::Category(Category::PlaceOf(categories.clone())).call(vec![own]);
    }
    Ok(Some(categories))
}

/// Checks what an expression computes with, and gives the `ORDER BY` of a call its keys.
pub(super) fn check_operands(expr: &mut Expr, schema: &DFSchema) -> Result<()> {
    let has_no_type = matches!(expr, Expr::ScalarFunction(_)) && expr.get_type(schema).is_err();
    let (computed_with, sorts): (Vec<&Expr>, &mut [SortExpr]) = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.is_numerical_operators() => {
            (vec![left, right], &mut [])
        }
        Expr::Negative(operand) => (vec![operand], &mut []),
        Expr::ScalarFunction(ScalarFunction { func, args })
            if has_no_type || func.name().starts_with("date_") =>
        {
            (args.iter().collect(), &mut [])
        }
        Expr::AggregateFunction(call) => {
            let computes = !ON_ANY_VALUES.contains(&call.func.name());
            (
                call.params.args.iter().filter(|_| computes).collect(),
                &mut call.params.order_by,
            )
        }
        Expr::WindowFunction(call) => {
            let is_aggregate = matches!(
                call.fun,
                datafusion::logical_expr::WindowFunctionDefinition::AggregateUDF(_)
            );
            let computes = is_aggregate && !ON_ANY_VALUES.contains(&call.fun.name());
            let params = &mut call.params;
            (
                params.args.iter().filter(|_| computes).collect(),
                &mut params.order_by,
            )
        }
        _ => return Ok(()),
    };
    computed_with
        .into_iter()
        .try_for_each(|operand| check_is_no_odd_text(operand, schema))?;
    sort_by_keys(sorts, schema)
}
