//! Plans an item of `aggregates`, which can call the functions of [`OfWindows`]. No session has registered those.
//!
//! Each call is planned by itself, and stands in the item as a column while DataFusion plans the rest. A session's own
//! function of the same name wins.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDFImpl, Expr, ExprSchemable, ident, lit};
use datafusion::sql::sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, VisitMut, VisitorMut,
};

use super::functions::Functions;
use super::udf::OfWindows;

/// What a planned item calls the time of a row of B, in ticks. Every column's name has a prefix.
pub(crate) const TICK: &str = "tick";

pub(crate) fn plan_item(
    mut item: ast::Expr,
    schema: &DFSchema,
    functions: &mut Functions,
) -> Result<Expr> {
    let mut planner = Planner {
        schema,
        functions,
        calls: Vec::new(),
    };
    if let ControlFlow::Break(error) = item.visit(&mut planner) {
        return Err(error);
    }
    let calls = planner.calls;
    let field = |(name, call): &(String, Expr)| Ok(Field::new(name, call.get_type(schema)?, true));
    let fields = Schema::new(calls.iter().map(field).collect::<Result<Vec<_>>>()?);
    let planned = functions.plan(item, &schema.join(&fields.try_into()?)?)?;
    let with_calls = planned.transform_up(|part| {
        let own = part
            .try_as_col()
            .and_then(|column| calls.iter().find(|own| own.0 == column.name));
        Ok(own.map_or(Transformed::no(part), |own| Transformed::yes(own.1.clone())))
    });
    Ok(with_calls?.data)
}

struct Planner<'a, 'f> {
    schema: &'a DFSchema,
    functions: &'a mut Functions<'f>,
    /// Each with the name of the column that stands for it.
    calls: Vec<(String, Expr)>,
}

impl Planner<'_, '_> {
    fn plan(&mut self, function: OfWindows, call: &ast::Function) -> Result<Expr> {
        let (name, usage) = (function.name(), function.usage());
        let misuse = || plan_datafusion_err!("write {usage}, and after it at most a FILTER");
        let mut planned = |part: &ast::Expr| match part.clone().visit(&mut FindOwnCall) {
            ControlFlow::Break(()) => plan_err!("{name}() cannot hold another aggregate function"),
            ControlFlow::Continue(()) => self.functions.plan(part.clone(), self.schema),
        };
        let arguments = plain_arguments(call).ok_or_else(misuse)?;
        let arguments = arguments
            .into_iter()
            .map(&mut planned)
            .collect::<Result<Vec<_>>>()?;
        let filter = call.filter.as_deref().map(planned).transpose()?;

        let (arguments, order) = match (function, &arguments[..]) {
            (OfWindows::MaxBy | OfWindows::MinBy, [value, by]) => {
                (vec![value.clone()], vec![by.clone().sort(true, false)])
            }
            (OfWindows::LastN, [value, count]) => {
                let count = count
                    .as_literal()
                    .filter(|own| own.data_type().is_integer());
                let count = count.and_then(|own| own.to_string().parse::<i64>().ok());
                let count = count.filter(|own| *own > 0).ok_or_else(misuse)?;
                (vec![value.clone(), lit(count)], Vec::new())
            }
            (OfWindows::TimeWeightedAvg, [value]) => (vec![value.clone(), ident(TICK)], Vec::new()),
            _ => return Err(misuse()),
        };
        let (function, filter) = (Arc::new(function.into()), filter.map(Box::new));
        let call = AggregateFunction::new_udf(function, arguments, false, filter, order, None);
        Ok(Expr::AggregateFunction(call))
    }
}

impl VisitorMut for Planner<'_, '_> {
    type Break = DataFusionError;

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Self::Break> {
        if let Some((function, call)) = own_call(expr)
            && !self.functions.has_aggregate(function.name())
        {
            let column = format!("call {}", self.calls.len());
            match self.plan(function, call) {
                Ok(planned) => self.calls.push((column.clone(), planned)),
                Err(error) => return ControlFlow::Break(error),
            }
            *expr = ast::Expr::Identifier(Ident::with_quote('"', column));
        }
        ControlFlow::Continue(())
    }
}

/// It breaks off at the first.
struct FindOwnCall;

impl VisitorMut for FindOwnCall {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        own_call(expr).map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    }
}

fn own_call(expr: &ast::Expr) -> Option<(OfWindows, &ast::Function)> {
    let ast::Expr::Function(call) = expr else {
        return None;
    };
    let name = call.name.to_string().to_lowercase();
    Some((OfWindows::named(&name)?, call))
}

/// `None` if the call has anything but plain arguments and a filter, such as `DISTINCT` or `ORDER BY`.
fn plain_arguments(call: &ast::Function) -> Option<Vec<&ast::Expr>> {
    let FunctionArguments::List(list) = &call.args else {
        return None;
    };
    let is_plain = list.duplicate_treatment.is_none()
        && list.clauses.is_empty()
        && call.within_group.is_empty()
        && call.null_treatment.is_none()
        && call.over.is_none();
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    arguments.collect::<Option<_>>().filter(|_| is_plain)
}
