//! `--where`, `--key-expr` and `--time-expr`: the SQL that a join command applies to an input.

use std::ops::ControlFlow;
use std::sync::Arc;

use clap::ArgMatches;
use datafusion::common::{
    DFSchema, DataFusionError, Result, TableReference, plan_datafusion_err, plan_err,
};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{self, Ident, visit_expressions_mut};

use super::flags::{sided, texts};
use crate::columnar::names_of;
use crate::definition::{HIDDEN, find_column};
use crate::expression::{ValueRules, check_group};
use crate::source::{DateAndTime, OpenedTable};
use crate::spec::{JoinOptions, Side};
use crate::sql::parse_expression;

/// One side's SQL expressions.
#[derive(Default)]
pub(super) struct Shaping {
    conditions: Vec<ast::Expr>,
    /// Each with the hidden column that will hold it.
    computed: Vec<(String, ast::Expr)>,
    /// The names that they mention.
    pub mentioned: Vec<String>,
    pub date_and_time: Option<DateAndTime>,
}

/// Parses a side's expressions, and points the options at the columns that will hold them.
pub(super) fn shaping(
    matches: &ArgMatches,
    side: Side,
    state: &SessionState,
    options: &mut JoinOptions,
) -> Result<Shaping> {
    let mut shaping = Shaping::default();
    let mut parse = |flag: &str, sql: &str| {
        let (parsed, start) = (
            parse_expression(state, sql),
            sql.chars().take(200).collect::<String>(),
        );
        let mut expr = parsed.map_err(|error| {
            plan_datafusion_err!("--{flag} '{start}' is no SQL expression: {error}")
        })?;
        for_each_name(&mut expr, |name| shaping.mentioned.push(name.value.clone()));
        Ok::<_, DataFusionError>(expr)
    };
    let conditions = [
        texts(matches, "where"),
        texts(matches, &sided(side, "where")),
    ]
    .concat();
    shaping.conditions = conditions
        .into_iter()
        .map(|sql| parse("where", sql))
        .collect::<Result<_>>()?;
    for role in ["key", "time"] {
        let flag = format!("{role}-expr");
        // What is given for the side wins over what is given for both, column or expression.
        let has_own = |flag: &str| !texts(matches, &sided(side, flag)).is_empty();
        let given = |name: &str| {
            texts(
                matches,
                &if has_own(role) || has_own(&flag) {
                    sided(side, name)
                } else {
                    name.to_owned()
                },
            )
        };
        let mut columns: Vec<String> = given(role).into_iter().map(str::to_owned).collect();
        for sql in given(&flag) {
            columns.push(format!("{HIDDEN}{role}{}", columns.len()));
            shaping
                .computed
                .extend(columns.last().cloned().zip(Some(parse(&flag, sql)?)));
        }
        let has_expression = !given(&flag).is_empty();
        match &columns[..] {
            [_, _, ..] if role == "time" && has_expression => {
                return plan_err!("--time and --time-expr clash: give one of them for each side");
            }
            [date, time] if role == "time" => {
                shaping.date_and_time = Some(DateAndTime {
                    date: date.clone(),
                    time: time.clone(),
                });
            }
            [_, _, ..] if role == "time" => {
                return plan_err!("--time names one column, or a date and a time of day");
            }
            _ => {}
        }
        if let Some(both) = &shaping.date_and_time {
            *options = options.clone().set(&side.option(role), [both.column()]);
        } else if has_expression {
            *options = options.clone().set(&side.option(role), columns);
        }
    }
    Ok(shaping)
}

fn for_each_name(expr: &mut ast::Expr, mut visit: impl FnMut(&mut Ident)) {
    let _: ControlFlow<()> = visit_expressions_mut(expr, |expr| {
        match expr {
            ast::Expr::Identifier(name) => visit(name),
            ast::Expr::CompoundIdentifier(names) => names.iter_mut().take(1).for_each(&mut visit),
            _ => {}
        }
        ControlFlow::Continue(())
    });
}

/// As DataFusion plans it. An unquoted name may differ in case from that of its column.
pub(super) fn planned(
    state: &SessionState,
    mut expr: ast::Expr,
    schema: &DFSchema,
) -> Result<Expr> {
    let names = names_of(schema.fields());
    for_each_name(&mut expr, |name| {
        if let (Ok(column), None) = (find_column(&names, &name.value, "", ""), name.quote_style) {
            *name = Ident::with_quote('"', names[column]);
        }
    });
    state.create_logical_expr_from_sql_expr(ast::ExprWithAlias { expr, alias: None }, schema)
}

pub(super) fn shaped(
    state: &SessionState,
    name: TableReference,
    opened: &OpenedTable,
    shaping: &Shaping,
    rules: &ValueRules,
) -> Result<LogicalPlan> {
    let mut plan = LogicalPlanBuilder::scan(name, provider_as_source(opened.table()), None)?;
    let schema = Arc::clone(plan.schema());
    let planned = |expr: &ast::Expr| rules.apply(planned(state, expr.clone(), &schema)?, &schema);
    for condition in &shaping.conditions {
        plan = plan.filter(planned(condition)?)?;
    }
    if shaping.computed.is_empty() {
        return plan.build();
    }
    let computed = shaping.computed.iter().map(|(name, expr)| {
        let expr = planned(expr)?;
        if name.starts_with(&format!("{HIDDEN}key")) {
            check_group(&expr, &schema)?;
        }
        Ok(expr.alias(name))
    });
    plan.project(
        schema
            .columns()
            .into_iter()
            .map(|column| Ok(Expr::Column(column)))
            .chain(computed)
            .collect::<Result<Vec<_>>>()?,
    )?
    .build()
}
