//! The SQL that a join applies to an input first: conditions, and expressions for its key, its time and its end.
//!
//! An expression becomes a hidden column, and the join's option then names that column. So the join itself only ever
//! sees columns, and the output gains none.

use std::sync::Arc;

use datafusion::common::{DFSchema, Result, TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, UNNAMED_TABLE};
use datafusion::sql::sqlparser::ast::{self};

use crate::definition::HIDDEN;
use crate::expression::{ValueRules, check_group};
use crate::frames::POSITION;
use crate::job::definition::Shape;
use crate::source::{DateAndTime, OpenedTable, Roles};
use crate::spec::{JoinOptions, Side};
use crate::sql::parse_expression;
use crate::sql::{for_each_name, plan_over};

/// A [`Shape`], parsed.
#[derive(Default)]
pub(crate) struct Shaping {
    conditions: Vec<ast::Expr>,
    /// Each with the hidden column that will hold it.
    keys: Vec<(String, ast::Expr)>,
    time: Option<(String, ast::Expr)>,
    end: Option<(String, ast::Expr)>,
    /// The names that they mention.
    mentioned: Vec<String>,
    date_and_time: Option<DateAndTime>,
}

impl Shaping {
    /// Parses a side's expressions, and points the options at the columns that will hold them.
    pub fn parse(
        shape: &Shape,
        side: Side,
        state: &SessionState,
        options: &mut JoinOptions,
    ) -> Result<Self> {
        let mut shaping = Self::default();
        let mut parse = |option: &str, sql: &str| -> Result<_> {
            let mut expr = parse_expression(state, sql).map_err(|error| {
                let start: String = sql.chars().take(200).collect();
                plan_datafusion_err!("`{option}` '{start}' is no SQL expression: {error}")
            })?;
            for_each_name(&mut expr, |name| shaping.mentioned.push(name.value.clone()));
            Ok(expr)
        };
        let mut set =
            |option: &str, columns| *options = options.clone().with(&side.option(option), columns);
        for sql in &shape.conditions {
            shaping.conditions.push(parse("where", sql)?);
        }

        let mut keys = shape.key.columns.clone();
        for sql in &shape.key.expressions {
            let column = format!("{HIDDEN}key{}", keys.len());
            shaping.keys.push((column.clone(), parse("key_expr", sql)?));
            keys.push(column);
        }
        if !shaping.keys.is_empty() {
            set("key", keys);
        }

        match (&shape.time.columns[..], &shape.time.expressions[..]) {
            ([] | [_], []) => {}
            ([date, time], []) => {
                let both = DateAndTime {
                    date: date.clone(),
                    time: time.clone(),
                };
                set("time", vec![both.column()]);
                shaping.date_and_time = Some(both);
            }
            (_, []) => return plan_err!("`time` names one column, or a date and a time of day"),
            ([], [sql]) => {
                let column = format!("{HIDDEN}time0");
                set("time", vec![column.clone()]);
                shaping.time = Some((column, parse("time_expr", sql)?));
            }
            _ => return plan_err!("`time` and `time_expr` clash: give one of them for each side"),
        }

        match (&shape.end.columns[..], &shape.end.expressions[..]) {
            (_, []) => {}
            ([], [sql]) => {
                let column = format!("{HIDDEN}end0");
                set("end", vec![column.clone()]);
                shaping.end = Some((column, parse("end_expr", sql)?));
            }
            _ => return plan_err!("`end` and `end_expr` clash: give one of them for each side"),
        }
        Ok(shaping)
    }

    /// Whether the input goes into the join as it is.
    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty() && self.added().next().is_none()
    }

    /// The hidden columns that the input gains.
    pub fn added(&self) -> impl Iterator<Item = String> {
        let computed = self.keys.iter().chain(&self.time).chain(&self.end);
        let computed = computed.map(|(column, _)| column.clone());
        computed.chain(self.date_and_time.as_ref().map(DateAndTime::column))
    }

    /// Whether it may compute with a column of this name.
    pub fn reads(&self, column: &str) -> bool {
        let parts = self
            .date_and_time
            .iter()
            .flat_map(|both| [&both.date, &both.time]);
        let mut names = self.mentioned.iter().chain(parts);
        names.any(|name| name.to_lowercase() == column.to_lowercase())
    }

    /// Tells the reader of the columns that are computed with here.
    pub fn add_roles(&self, roles: &mut Roles) {
        roles.compared.extend_from_slice(&self.mentioned);
        roles.dates_and_times.extend(self.date_and_time.clone());
        roles.time_expression = self.time.as_ref().map(|(_, sql)| sql.to_string());
    }

    /// The plan that scans the table, filters it, and adds the hidden columns.
    pub fn applied(
        &self,
        state: &SessionState,
        name: TableReference,
        opened: &OpenedTable,
        rules: &ValueRules,
    ) -> Result<LogicalPlan> {
        let mut plan = LogicalPlanBuilder::scan(name, provider_as_source(opened.table()), None)?;
        let schema = Arc::clone(plan.schema());
        let own = own_columns(&schema)?;
        let planned = |expr: &ast::Expr| rules.apply(plan_over(state, expr.clone(), &own)?, &own);
        for condition in &self.conditions {
            plan = plan.filter(planned(condition)?)?;
        }
        let mut columns = Vec::from_iter(schema.columns().into_iter().map(Expr::Column));
        for (name, key) in &self.keys {
            let key = planned(key)?;
            check_group(&key, &own)?;
            columns.push(key.alias(name));
        }
        for (name, time) in self.time.iter().chain(&self.end) {
            columns.push(planned(time)?.alias(name));
        }
        if columns.len() > schema.fields().len() {
            plan = plan.project(columns)?;
        }
        plan.build()
    }
}

/// What an expression can name, and a message about one lists. A frame has no name, and its positions are ours.
fn own_columns(schema: &DFSchema) -> Result<DFSchema> {
    let columns = schema.iter().filter(|(_, field)| field.name() != POSITION);
    let named = columns.map(|(table, field)| {
        let table = table.filter(|table| table.table() != UNNAMED_TABLE);
        (table.cloned(), Arc::clone(field))
    });
    DFSchema::new_with_metadata(named.collect(), schema.metadata().clone())
}
