//! What a script's time joins ask of their inputs, found before any table exists.
//!
//! A table must be opened before a statement can be planned, yet how it is opened depends on its joins: a pipe is
//! either streamed or read to its end, and live text must know its keys and times. So the calls are found in the
//! syntax tree, and their arguments read as the options that they will be. A wrong one is left for the planner.

use std::collections::HashMap;
use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Duration;

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, TableFactor, Value,
    VisitorMut, visit_relations,
};
use datafusion::sql::sqlparser::ast::{Query, Statement};

use crate::job::definition::ScriptTable;
use crate::source::Roles;
use crate::spec::JoinKind;
use crate::spec::{Amount, JoinOptions, Side};
use crate::sql::{join_kind, named_argument};

#[derive(Default)]
pub(crate) struct Uses {
    some_input_streams: bool,
    /// The tables that an input without such an option names, in lower case.
    read_whole: HashSet<String>,
    /// Some input has `sorted` or `lateness`.
    some_input_is_in_time_order: bool,
    /// The time column of each table that such an input names, by its name in lower case.
    times: HashMap<String, String>,
    /// The longest.
    pub idle_timeout: Option<Duration>,
    /// Of any table.
    roles: Roles,
    /// Each call of a join, with its options.
    pub calls: Vec<(JoinKind, JoinOptions)>,
    /// The tables that each view and each `WITH` names, in lower case.
    views: HashMap<String, Vec<String>>,
}

impl Uses {
    /// Whether a pipe is read as it arrives, and not to its end first.
    pub fn streams(&self, table: &str) -> bool {
        self.some_input_streams && !self.read_whole.contains(&table.to_lowercase())
    }

    /// Those of one table.
    pub fn roles_of(&self, table: &ScriptTable) -> Roles {
        let mut roles = self.roles.clone();
        let own_time = self
            .times
            .get(&table.name.to_lowercase())
            .or(table.event_time.as_ref());
        roles.times.splice(..0, own_time.cloned());
        roles.times.extend(table.event_time.clone());
        roles.is_in_time_order = table.lateness.is_some()
            || (self.some_input_is_in_time_order && self.streams(&table.name));
        roles
    }

    fn see_call(&mut self, name: &ObjectName, args: &[FunctionArg]) {
        let Some(kind) = join_kind(name) else {
            return;
        };
        let mut options = JoinOptions::new();
        for (name, value) in args.iter().filter_map(named_argument) {
            options = options.set(&name, texts_in(value));
        }
        let timeout = options.text_for(Side::A, "idle_timeout");
        let timeout = timeout.and_then(|text| Amount::parse(text).ok()?.duration());
        self.idle_timeout = self.idle_timeout.max(timeout);

        for (side, input) in Side::BOTH.into_iter().zip(args) {
            self.roles.add(&options, side);
            let is = |option, word: &str| {
                options
                    .text_for(side, option)
                    .is_some_and(|text| text.eq_ignore_ascii_case(word))
            };
            let tables = tables_in(input)
                .into_iter()
                .map(|name| name.value.to_lowercase());
            let tables = self.behind_views(tables.collect());
            if options.says_is_in_time_order(side) {
                (self.some_input_streams, self.some_input_is_in_time_order) = (true, true);
                let time = options.text_for(side, "time").map(str::to_owned);
                self.times.extend(
                    tables
                        .into_iter()
                        .filter_map(|table| Some((table, time.clone()?))),
                );
            } else if is("order", "stream") || options.name_for(side, "arrival").is_some() {
                self.some_input_streams = true;
            } else {
                self.read_whole.extend(tables);
            }
        }
        self.calls.push((kind, options));
    }

    /// The same names, and those of all that the views among them read.
    fn behind_views(&self, mut names: Vec<String>) -> Vec<String> {
        let mut next = 0;
        while let Some(name) = names.get(next) {
            let behind = self
                .views
                .get(name)
                .into_iter()
                .flatten()
                .filter(|name| !names.contains(name));
            names.extend(Vec::from_iter(behind.cloned()));
            next += 1;
        }
        names
    }

    fn see_view(&mut self, name: Option<&Ident>, query: &Query) {
        let mut tables = Vec::new();
        let _: ControlFlow<()> = visit_relations(query, |table| {
            tables.extend(
                table
                    .0
                    .last()
                    .and_then(|part| part.as_ident())
                    .map(|name| name.value.to_lowercase()),
            );
            ControlFlow::Continue(())
        });
        self.views
            .extend(name.map(|name| (name.value.to_lowercase(), tables)));
    }
}

/// The tables that an argument of a join names, if it is an input.
pub(super) fn tables_in(argument: &FunctionArg) -> Vec<Ident> {
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(input)) = argument else {
        return Vec::new();
    };
    let (mut input, mut names) = (input, Vec::new());
    while let Expr::Nested(inner) = input {
        input = inner;
    }
    match input {
        Expr::Identifier(name) => names.push(name.clone()),
        Expr::CompoundIdentifier(parts) => names.extend(parts.last().cloned()),
        Expr::Value(literal) if let Value::SingleQuotedString(name) = &literal.value => {
            names.push(Ident::with_quote('\'', name));
        }
        _ => {
            let _: ControlFlow<()> = visit_relations(input, |table| {
                names.extend(table.0.last().and_then(|part| part.as_ident()).cloned());
                ControlFlow::Continue(())
            });
        }
    }
    names
}

/// The texts of an option's value. Anything but a plain value is its SQL.
fn texts_in(value: &Expr) -> Vec<String> {
    match value {
        Expr::Identifier(word) => vec![word.value.clone()],
        Expr::Value(literal) => match &literal.value {
            Value::Boolean(flag) => vec![flag.to_string()],
            Value::Number(digits, _) => vec![digits.clone()],
            other => Vec::from_iter(other.clone().into_string()),
        },
        Expr::Interval(length) => {
            let unit = length.leading_field.as_ref().map(ToString::to_string);
            vec![texts_in(&length.value).concat() + &unit.unwrap_or_default()]
        }
        Expr::Array(array) => array.elem.iter().flat_map(texts_in).collect(),
        Expr::Tuple(items) => items.iter().flat_map(texts_in).collect(),
        Expr::Nested(inner) => texts_in(inner),
        Expr::UnaryOp { op, expr } => vec![format!("{op}{}", texts_in(expr).concat())],
        other => vec![other.to_string()],
    }
}

impl VisitorMut for Uses {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &mut Statement) -> ControlFlow<()> {
        if let Statement::CreateView(view) = statement {
            self.see_view(
                view.name.0.last().and_then(|part| part.as_ident()),
                &view.query,
            );
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        for view in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.see_view(Some(&view.alias.name), &view.query);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table {
            name,
            args: Some(args),
            ..
        } = factor
        {
            self.see_call(name, &args.args);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::Function(call) = expr
            && let FunctionArguments::List(list) = &call.args
        {
            self.see_call(&call.name, &list.args);
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use datafusion::prelude::SessionContext;

    use super::*;
    use crate::sql::SqlText;

    fn uses_of(call: &str) -> Uses {
        let state = SessionContext::new().state();
        let statement =
            SqlText::split(&state, &format!("SELECT * FROM window_join({call})")).unwrap();
        let mut uses = Uses::default();
        SqlText::visit(&mut statement[0].parse(&state).unwrap(), &mut uses);
        uses
    }

    #[test]
    fn a_table_streams_only_if_its_side_asks_for_it() {
        for (call, streams) in [
            ("a, b, time => 't'", [false, false]),
            ("a, b, sorted => true", [true, true]),
            ("a, b, SORTED => 'False', order => time", [false, false]),
            (
                "a, public.b, sorted => true, b_sorted => false",
                [true, false],
            ),
            ("(SELECT * FROM \"A\"), b, b_lateness => -1", [false, true]),
            ("a, b, key => 'x, sorted => true'", [false, false]),
        ] {
            let uses = uses_of(call);
            assert_eq!(
                ["a", "b"].map(|table| uses.streams(table)),
                streams,
                "{call}"
            );
        }
    }

    #[test]
    fn roles_and_the_timeout_come_from_the_arguments() {
        for timeout in ["'90s'", "INTERVAL '90 seconds'", "INTERVAL '90' SECOND"] {
            let uses = uses_of(&format!(
                "a, b, key => ['Id', \"Site\"], a_time => t, idle_timeout => {timeout}"
            ));
            assert_eq!(
                uses.idle_timeout,
                Some(Duration::from_secs(90)),
                "{timeout}"
            );
            assert_eq!(uses.roles.keys, ["Id", "Site", "Id", "Site"]);
            assert_eq!(uses.roles.times, ["t"]);
        }
    }
}
