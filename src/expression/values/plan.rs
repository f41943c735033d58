//! The rules for values, for every expression of a plan.
//!
//! They change types: `t / 60` becomes a float. So the nodes are rewritten from the scans up, and each gets its
//! schema anew before its parent looks at it. Every column keeps its name.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, Result, plan_err};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{merge_schema, split_conjunction};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder,
    Operator, Projection, Subquery, Union, Window, WriteOp,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::arithmetic::{divides, float_quotient_error};
use super::comparisons::{Joins, common_type};
use super::groups::check_group;
use super::operands::Use;
use super::order::{sort_by_keys, with_notes};
use super::rules::{Rewriter, ValueRules};
use super::terms::Term;
use super::times::{Times, local};
use super::totals::without_widening;
use crate::columnar::ZoneRules;

/// It must see a plan before DataFusion's type coercion does, which `CREATE VIEW` runs by itself. So it is
/// applied to each statement as soon as that is planned.
#[derive(Debug)]
pub(crate) struct ExactValues(pub ValueRules);

impl AnalyzerRule for ExactValues {
    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        // It looks for `grouping()` under its own name, which an aggregate loses here.
        let plan = ResolveGroupingFunction::new().analyze(plan, options)?;
        rewrite(plan, &DFSchema::empty(), self.0.zone()?.as_ref())
    }

    fn name(&self) -> &str {
        "timejoin_exact_values"
    }
}

/// `outer` has the columns of the queries around a subquery.
fn rewrite(plan: LogicalPlan, outer: &DFSchema, zone: Option<&ZoneRules>) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up(|node| {
        let mut schema = merge_schema(&node.inputs());
        schema.merge(outer);
        let node =
            node.map_subqueries(|subquery| rewrite(subquery, &schema, zone).map(Transformed::yes))?;
        let rewriter = Rewriter {
            times: Times {
                schema: &schema,
                zone,
            },
            joins: Joins::Possible,
        };
        rewrite_node(node.data, rewriter, outer).map(Transformed::yes)
    });
    Ok(rewritten?.data)
}

fn rewrite_node(node: LogicalPlan, rewriter: Rewriter, outer: &DFSchema) -> Result<LogicalPlan> {
    let (schema, names) = (rewriter.times.schema, NamePreserver::new(&node));
    let makes_columns = matches!(
        node,
        LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Window(_)
    );
    let node = node.map_expressions(|expr| {
        let name = names.save(&expr);
        let expr = expr
            .transform_up(|part| with_subqueries_fitted(part, rewriter, outer))?
            .data;
        let expr = rewriter.rewrite(expr)?;
        let expr = if makes_columns {
            with_notes(expr, schema)
        } else {
            expr
        };
        Ok(Transformed::yes(name.restore(expr)))
    })?;

    Ok(match node.data {
        LogicalPlan::Aggregate(Aggregate {
            input,
            group_expr,
            aggr_expr,
            ..
        }) => {
            group_expr
                .iter()
                .try_for_each(|group| check_group(group, schema))?;
            with_calls_below(aggr_expr, |mut calls| {
                for call in calls.iter_mut().filter(|_| group_expr.is_empty()) {
                    if let Expr::Alias(named) = call {
                        *named.expr = without_widening(*named.expr.clone(), schema);
                    }
                }
                Aggregate::try_new(input, group_expr, calls).map(LogicalPlan::Aggregate)
            })?
        }
        LogicalPlan::Window(Window {
            input, window_expr, ..
        }) => with_calls_below(window_expr, |calls| {
            Window::try_new(calls, input).map(LogicalPlan::Window)
        })?,
        LogicalPlan::Sort(mut sort) => {
            sort_by_keys(&mut sort.expr, schema)?;
            LogicalPlan::Sort(sort)
        }
        LogicalPlan::Distinct(Distinct::On(mut distinct)) => {
            distinct
                .on_expr
                .iter()
                .try_for_each(|group| check_group(group, schema))?;
            // The first of them only bring equal groups together.
            let within_groups = distinct
                .sort_expr
                .iter_mut()
                .flat_map(|sorts| sorts.get_mut(distinct.on_expr.len()..));
            within_groups
                .into_iter()
                .try_for_each(|sorts| sort_by_keys(sorts, schema))?;
            LogicalPlan::Distinct(Distinct::On(distinct)).recompute_schema()?
        }
        LogicalPlan::Join(mut join) => {
            for condition in join.filter.iter().flat_map(split_conjunction) {
                if let Expr::BinaryExpr(BinaryExpr {
                    left,
                    op: Operator::Eq,
                    right,
                }) = condition
                    && left.any_column_refs()
                    && right.any_column_refs()
                {
                    [left, right]
                        .into_iter()
                        .try_for_each(|key| check_group(key, schema))?;
                }
            }
            for (left, right) in &mut join.on {
                [&*left, &*right]
                    .into_iter()
                    .try_for_each(|key| check_group(key, schema))?;
                rewriter.unify(Use::Equality, &mut [left, right])?;
            }
            LogicalPlan::Join(join).recompute_schema()?
        }
        LogicalPlan::Limit(limit) => {
            if limit
                .skip
                .iter()
                .chain(&limit.fetch)
                .any(|count| divides(count))
            {
                return Err(float_quotient_error());
            }
            LogicalPlan::Limit(limit)
        }
        LogicalPlan::Union(union) => unified(union)?,
        // Each round must give the types of the first.
        LogicalPlan::RecursiveQuery(mut query) => {
            let first = Arc::clone(query.static_term.schema());
            let later = Arc::clone(query.recursive_term.schema());
            query.recursive_term = with_columns(query.recursive_term, |place, value| {
                let wanted = first.field(place).data_type();
                let own = later.field(place).data_type();
                if own.is_floating() && wanted.is_integer() {
                    return plan_err!(
                        "'{}' starts as a whole number, but / makes it a float: write // for the whole quotient, or \
                         cast its first value to DOUBLE",
                        first.field(place).name()
                    );
                }
                value.cast_to(wanted, &*later)
            })?;
            LogicalPlan::RecursiveQuery(query)
        }
        LogicalPlan::Values(values) => {
            let has_its_type = |(value, field): (&Expr, &Arc<_>)| {
                value
                    .get_type(schema)
                    .is_ok_and(|own| own == *arrow::datatypes::Field::data_type(field))
            };
            match values
                .values
                .iter()
                .all(|row| row.iter().zip(values.schema.fields()).all(has_its_type))
            {
                true => LogicalPlan::Values(values),
                false => LogicalPlanBuilder::values(values.values)?.build()?,
            }
        }
        LogicalPlan::Dml(mut insert) if matches!(insert.op, WriteOp::Insert(_)) => {
            let columns = insert.target.schema();
            let stored = |place: usize, value: Expr| {
                let wanted = columns.field(place).data_type();
                let value = match (rewriter.times.zone_of(&value), wanted) {
                    (Some(zone), DataType::Timestamp(_, None)) => local(value, &zone),
                    _ => value,
                };
                rewriter_without_zone(rewriter).rewrite(value.cast_to(wanted, schema)?)
            };
            insert.input = with_columns(insert.input, stored)?;
            LogicalPlan::Dml(insert)
        }
        other => other.recompute_schema()?,
    })
}

fn rewriter_without_zone(rewriter: Rewriter) -> Rewriter {
    Rewriter {
        times: Times {
            zone: None,
            ..rewriter.times
        },
        ..rewriter
    }
}

/// Gives a column of an outer query its new type, and `x IN (SELECT …)` one type on both sides.
fn with_subqueries_fitted(
    expr: Expr,
    rewriter: Rewriter,
    outer: &DFSchema,
) -> Result<Transformed<Expr>> {
    Ok(Transformed::yes(match expr {
        Expr::OuterReferenceColumn(field, column) => {
            let now = outer
                .qualified_field_from_column(&column)
                .map_or(field, |(_, now)| Arc::clone(now));
            Expr::OuterReferenceColumn(now, column)
        }
        Expr::InSubquery(mut test) => {
            test.expr = rewriter.rewrite(*test.expr)?.into();
            let Subquery { subquery: rows, .. } = &mut test.subquery;
            let operands = [
                Term::operand(&test.expr, rewriter.times.schema),
                first_column(rows),
            ];
            if let [Some(tested), Some(listed)] = operands
                && let Some(common) = common_type(
                    &[tested.data_type.clone(), listed.data_type.clone()],
                    [tested.digits(), listed.digits()].into_iter(),
                    Use::Equality,
                )
            {
                test.expr = tested.cast_to(common.clone()).into();
                *rows = with_columns(Arc::clone(rows), |_, _| {
                    Ok(listed.clone().cast_to(common.clone()))
                })?;
            }
            Expr::InSubquery(test)
        }
        other => other,
    }))
}

fn first_column(plan: &LogicalPlan) -> Option<Term> {
    Term::operand(
        &Expr::Column(plan.schema().columns().into_iter().next()?),
        plan.schema(),
    )
}

/// The plan with each column as `convert` gives it, under its own name. `convert` also gets the column's place.
fn with_columns(
    plan: Arc<LogicalPlan>,
    convert: impl Fn(usize, Expr) -> Result<Expr>,
) -> Result<Arc<LogicalPlan>> {
    let (mut exprs, mut is_changed) = (Vec::new(), false);
    for (place, column) in plan.schema().columns().into_iter().enumerate() {
        let own = Expr::Column(column.clone());
        let converted = convert(place, Expr::Column(column.clone()))?;
        is_changed |= converted != own;
        exprs.push(if converted == own {
            own
        } else {
            converted.alias_qualified(column.relation, column.name)
        });
    }
    Ok(match is_changed {
        true => Arc::new(LogicalPlan::Projection(Projection::try_new(exprs, plan)?)),
        false => plan,
    })
}

/// Until its inputs are cast, a union claims the types of the first.
fn unified(union: Union) -> Result<LogicalPlan> {
    let common = |place: usize| {
        let column = |input: &Arc<LogicalPlan>| {
            Term::operand(
                &Expr::from(input.schema().qualified_field(place)),
                input.schema(),
            )
        };
        let terms: Vec<_> = union.inputs.iter().filter_map(column).collect();
        let types: Vec<_> = terms.iter().map(|term| term.data_type.clone()).collect();
        common_type(&types, terms.iter().map(Term::digits), Use::Choice)
    };
    let types: Vec<_> = (0..union.schema.fields().len()).map(common).collect();
    let inputs = union.inputs.iter().map(|input| {
        with_columns(Arc::clone(input), |place, column| {
            Ok(
                match (Term::operand(&column, input.schema()), &types[place]) {
                    (Some(term), Some(common)) if term.data_type != *common => {
                        term.cast_to(common.clone())
                    }
                    _ => column,
                },
            )
        })
    });
    TypeCoercionRewriter::coerce_union(Union::try_new_with_loose_types(
        inputs.collect::<Result<_>>()?,
    )?)
}

/// An aggregate or a window node holds bare calls only. So what the rules have put around them goes into a
/// projection above the node that `build` makes.
fn with_calls_below(
    results: Vec<Expr>,
    build: impl FnOnce(Vec<Expr>) -> Result<LogicalPlan>,
) -> Result<LogicalPlan> {
    let is_call =
        |expr: &Expr| matches!(expr, Expr::AggregateFunction(_) | Expr::WindowFunction(_));
    if results
        .iter()
        .all(|result| is_call(&result.clone().unalias_nested().data))
    {
        return build(results);
    }

    let (mut calls, mut above) = (Vec::<Expr>::new(), Vec::new());
    for result in results {
        // The calls are named after a result, so that those of two stacked window nodes differ.
        let name = result.qualified_name().1;
        let lifted = result.transform_down(|part| {
            if !is_call(&part) {
                return Ok(Transformed::no(part));
            }
            let known = calls
                .iter()
                .find(|call| matches!(call, Expr::Alias(alias) if *alias.expr == part));
            let column = match known {
                Some(call) => call.qualified_name().1,
                None => {
                    let column = format!("{name}#{}", calls.len());
                    calls.push(part.alias(&column));
                    column
                }
            };
            Ok(Transformed::new(
                Expr::Column(Column::from_name(column)),
                true,
                TreeNodeRecursion::Jump,
            ))
        })?;
        above.push(lifted.data.alias_if_changed(name)?);
    }
    let count = calls.len();
    let node = build(calls)?;
    let mut kept = node.schema().columns();
    kept.truncate(kept.len() - count);
    let exprs = kept.into_iter().map(Expr::Column).chain(above).collect();
    Ok(LogicalPlan::Projection(Projection::try_new(
        exprs,
        Arc::new(node),
    )?))
}
