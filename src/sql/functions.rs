//! `window_join(a, b, name => value, ...)` and its siblings.
//!
//! They are a `RelationPlanner`, and not table functions in DataFusion's sense, since those can take neither tables nor
//! named arguments. The arguments become `JoinOptions`, and the plan is the one that the DataFrame methods build.

use std::ops::ControlFlow;

use arrow::datatypes::IntervalMonthDayNano;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LimitClause, ObjectName,
    Offset, OffsetRows, Query, TableFactor, UnaryOperator, Value, VisitMut, VisitorMut,
};

use super::catalog::TableNamed;
use crate::expression::Functions;
use crate::plan::{LateHandling, TimeJoinConfig, time_join};
use crate::spec::{
    Amount, CalendarSteps, JOIN_KINDS, JoinKind, JoinOption, JoinOptions, PerSide, Takes,
};

pub(crate) fn join_kind(function: &ObjectName) -> Option<JoinKind> {
    let name = function.to_string().to_lowercase();
    JOIN_KINDS
        .iter()
        .copied()
        .find(|kind| name == format!("{kind}_join"))
}

/// For an argument `name => value`, its name in lower case and its value.
pub(crate) fn named_argument(arg: &FunctionArg) -> Option<(String, &Expr)> {
    match arg {
        FunctionArg::Named {
            name,
            arg: FunctionArgExpr::Expr(value),
            ..
        }
        | FunctionArg::ExprNamed {
            name: Expr::Identifier(name),
            arg: FunctionArgExpr::Expr(value),
            ..
        } => Some((name.value.to_lowercase(), value)),
        _ => None,
    }
}

#[derive(Debug)]
pub(crate) struct FunctionPlanner(pub LateHandling);

impl RelationPlanner for FunctionPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table {
            name,
            alias,
            args: Some(args),
            ..
        } = &relation
            && let Some(kind) = join_kind(name)
        {
            let plan = Call {
                late: self.0,
                context,
            }
            .join(kind, &args.args)?;
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
                plan,
                alias.clone(),
            ))));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

/// DataFusion drops a subquery's `ORDER BY` unless it has a limit, so it gets `OFFSET 0`.
fn with_order_kept(mut query: Box<Query>) -> Box<Query> {
    struct SkipNothing;

    impl VisitorMut for SkipNothing {
        type Break = ();

        fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
            if query.order_by.is_some() && query.limit_clause.is_none() {
                let offset = Offset {
                    value: Expr::value(Value::Number("0".into(), false)),
                    rows: OffsetRows::None,
                };
                query.limit_clause = Some(LimitClause::LimitOffset {
                    limit: None,
                    offset: Some(offset),
                    limit_by: Vec::new(),
                });
            }
            ControlFlow::Continue(())
        }
    }

    _ = query.visit(&mut SkipNothing);
    query
}

struct Call<'a> {
    late: LateHandling,
    context: &'a mut dyn RelationPlannerContext,
}

impl Call<'_> {
    fn join(&mut self, kind: JoinKind, args: &[FunctionArg]) -> Result<LogicalPlan> {
        let usage = || {
            plan_datafusion_err!(
                "{kind}_join takes two inputs and then named options, as in {kind}_join(a, b, key => 'id', time => 't', ...)"
            )
        };
        let (mut inputs, mut options) = (Vec::new(), JoinOptions::new());
        for arg in args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(input)) if inputs.len() < 2 => {
                    inputs.push(input)
                }
                _ if let Some((name, value)) = named_argument(arg) => {
                    if options.has(&name) {
                        return plan_err!(
                            "`{name}` is given twice; several keys are written key => ['a', 'b']"
                        );
                    }
                    options = options.with(&name, self.values(&name, value)?);
                }
                _ => return Err(usage()),
            }
        }
        let [a, b] = inputs[..] else {
            return Err(usage());
        };
        let inputs = PerSide::new(self.input(a)?, self.input(b)?);
        // The join checks the types of its inputs now, so they must be the final ones.
        let config = self.context.context_provider().options();
        let inputs = inputs.try_map(|input| TimeJoinConfig::with_exact_values(input, config))?;
        let rules = TimeJoinConfig::of(config).value_rules();
        time_join(
            inputs,
            kind,
            options,
            self.late,
            Functions::OfStatement(self.context),
            rules,
        )
    }

    fn input(&mut self, input: &Expr) -> Result<LogicalPlan> {
        match input {
            Expr::Identifier(name) => self.table(vec![name.clone()]),
            Expr::CompoundIdentifier(names) => self.table(names.clone()),
            Expr::Value(literal) if let Value::SingleQuotedString(name) = &literal.value => {
                self.table(vec![Ident::with_quote('\'', name)])
            }
            Expr::Nested(inner) => self.input(inner),
            Expr::Subquery(query) => self.context.plan(TableFactor::Derived {
                lateral: false,
                subquery: with_order_kept(query.clone()),
                alias: None,
                sample: None,
            }),
            Expr::Function(call) => match (join_kind(&call.name), &call.args) {
                (Some(kind), FunctionArguments::List(list)) => self.join(kind, &list.args),
                _ => plan_err!(
                    "to join the result of {}, write (SELECT * FROM {call})",
                    call.name
                ),
            },
            _ => plan_err!(
                "{input} cannot be the input of a time join: give a table's name, or (SELECT ...)"
            ),
        }
    }

    fn table(&mut self, names: Vec<Ident>) -> Result<LogicalPlan> {
        let name = ObjectName::from(names);
        let factor = TableFactor::Table {
            name: name.clone(),
            alias: None,
            args: None,
            with_hints: Vec::new(),
            version: None,
            with_ordinality: false,
            partitions: Vec::new(),
            json_path: None,
            sample: None,
            index_hints: Vec::new(),
        };
        // This finds a CTE, and a table that the statement also names after a FROM. DataFusion fetches no others.
        self.context.plan(factor).or_else(|_| {
            TableNamed::scan(
                self.context.object_name_to_table_reference(name)?,
                self.context.context_provider(),
            )
        })
    }

    /// An option's value in the text form that every front end shares.
    fn values(&mut self, option: &str, value: &Expr) -> Result<Vec<String>> {
        let text = match value {
            Expr::Array(array) => return self.list(option, &array.elem),
            Expr::Tuple(items) => return self.list(option, items),
            Expr::Nested(inner)
            | Expr::UnaryOp {
                op: UnaryOperator::Plus,
                expr: inner,
            } => {
                return self.values(option, inner);
            }
            Expr::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } => {
                let text = self.values(option, expr)?.concat();
                Some(match Amount::parse_with_calendar(&text) {
                    Ok(length) if length.is_calendar() => length.negated().text(),
                    _ => text
                        .strip_prefix('-')
                        .map_or_else(|| format!("-{text}"), str::to_owned),
                })
            }
            Expr::TypedString(date) if date.data_type == ast::DataType::Date => {
                date.value.clone().into_string()
            }
            Expr::Identifier(word) => Some(word.value.clone()),
            Expr::Value(literal) => match &literal.value {
                Value::Number(digits, _) if digits.contains(['e', 'E']) => {
                    digits.parse::<f64>().ok().map(|v| v.to_string())
                }
                Value::Number(digits, _) => Some(digits.clone()),
                Value::Boolean(flag) => Some(flag.to_string()),
                other => other.clone().into_string(),
            },
            Expr::Interval(_) => {
                match self
                    .context
                    .sql_to_expr(value.clone(), &DFSchema::empty())?
                    .as_literal()
                {
                    Some(ScalarValue::IntervalMonthDayNano(Some(length))) => {
                        Some(length_in(*length).text())
                    }
                    _ => None,
                }
            }
            _ => None,
        };
        let is_sql =
            JoinOption::named(option).is_some_and(|option| option.info.takes == Takes::One("SQL"));
        match text {
            None if is_sql => plan_err!(
                "`{option}` takes its SQL as text: put single quotes around it, and double any inside"
            ),
            Some(text) => Ok(vec![text]),
            None => plan_err!(
                "`{option}` takes a plain value, such as 'text', 5, true or INTERVAL '5 seconds', not {value}"
            ),
        }
    }

    fn list(&mut self, option: &str, items: &[Expr]) -> Result<Vec<String>> {
        Ok(items
            .iter()
            .map(|item| self.values(option, item))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }
}

/// The days of an interval are 24 hours each, like a `d`.
fn length_in(interval: IntervalMonthDayNano) -> Amount {
    let nanos = i128::from(interval.days) * Amount::DAY.at(9) + i128::from(interval.nanoseconds);
    Amount {
        steps: CalendarSteps {
            months: interval.months.into(),
            ..CalendarSteps::NONE
        },
        ..Amount::from_nanos(nanos)
    }
}
