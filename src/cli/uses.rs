//! What a script's time joins ask of their inputs, found before any table exists.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Duration;

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectName, TableFactor, VisitorMut,
    visit_expressions, visit_relations,
};

use crate::source::Roles;
use crate::spec::{Amount, JoinOptions, Side};
use crate::sql::join_kind;

#[derive(Default)]
pub(super) struct Uses {
    some_input_streams: bool,
    /// The tables that an input without such an option names, in lower case.
    read_whole: HashSet<String>,
    /// The longest.
    pub idle_timeout: Option<Duration>,
    /// Of any table.
    pub roles: Roles,
}

impl Uses {
    /// Whether a pipe is read as it arrives, and not to its end first.
    pub fn streams(&self, table: &str) -> bool {
        self.some_input_streams && !self.read_whole.contains(&table.to_lowercase())
    }

    fn see_call(&mut self, name: &ObjectName, args: &[FunctionArg]) {
        if join_kind(name).is_none() {
            return;
        }
        for arg in args {
            let text = arg
                .to_string()
                .to_lowercase()
                .replace("interval", "")
                .replace('\'', "");
            let length = text
                .strip_prefix("idle_timeout => ")
                .and_then(|length| Amount::parse(length).ok());
            self.idle_timeout = self.idle_timeout.max(length.and_then(Amount::duration));
        }
        let options = args
            .iter()
            .filter_map(named)
            .fold(JoinOptions::new(), |options, (name, words)| {
                options.set(&name, words)
            });
        Side::BOTH
            .into_iter()
            .for_each(|side| self.roles.add(&options, side));

        // `sorted => false` and `order => 'time'` ask for nothing.
        let asks = |arg: &FunctionArg, side: Side| {
            let text = arg.to_string().to_lowercase();
            let (name, value) = text.split_once(" => ").unwrap_or_default();
            let name = name.strip_prefix(&side.option("")).unwrap_or(name);
            ["sorted", "lateness", "order", "arrival"].contains(&name)
                && !(value == "false" || (name == "order" && value == "'time'"))
        };
        for (side, input) in Side::BOTH.into_iter().zip(args) {
            if args.iter().any(|arg| asks(arg, side)) {
                self.some_input_streams = true;
            } else if let FunctionArg::Unnamed(FunctionArgExpr::Expr(input)) = input {
                self.read_whole
                    .insert(input.to_string().trim_matches('"').to_lowercase());
                let _: ControlFlow<()> = visit_relations(input, |table| {
                    self.read_whole
                        .insert(table.to_string().trim_matches('"').to_lowercase());
                    ControlFlow::Continue(())
                });
            }
        }
    }
}

/// An option's name, and the words and texts in its value.
fn named(arg: &FunctionArg) -> Option<(String, Vec<String>)> {
    let (FunctionArg::Named {
        name,
        arg: FunctionArgExpr::Expr(value),
        ..
    }
    | FunctionArg::ExprNamed {
        name: Expr::Identifier(name),
        arg: FunctionArgExpr::Expr(value),
        ..
    }) = arg
    else {
        return None;
    };
    let mut words = Vec::new();
    let _: ControlFlow<()> = visit_expressions(value, |part| {
        match part {
            Expr::Identifier(word) => words.push(word.value.clone()),
            Expr::Value(literal) => words.extend(literal.value.clone().into_string()),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    Some((name.value.to_lowercase(), words))
}

impl VisitorMut for Uses {
    type Break = ();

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
