//! The tables that a script names, and the files among them, as in `FROM 'clicks.csv'`.
//!
//! Such a file becomes one of the job's tables before the run begins. So it is read, checked against the outputs and
//! resumed just as any other table is.

use std::ops::ControlFlow;

use datafusion::execution::SessionStateBuilder;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArguments, Ident, ObjectName, Query, TableFactor, VisitorMut,
};

use super::uses::tables_in;
use crate::job::definition::{JobInput, Script, ScriptTable};
use crate::sql::{SqlText, join_kind};

#[derive(Default)]
pub(crate) struct NamedTables {
    pub read: Vec<Ident>,
    /// By `CREATE` or `WITH`.
    made: Vec<String>,
}

impl NamedTables {
    /// A statement that cannot be parsed is left for the run to complain of.
    pub fn in_script(text: &str) -> Self {
        let (state, mut named) = (SessionStateBuilder::new().build(), Self::default());
        let statements = SqlText::split(&state, text).unwrap_or_default();
        for mut statement in statements.iter().filter_map(|own| own.parse(&state).ok()) {
            match &statement {
                Statement::CreateExternalTable(table) => named.see_made(&table.name),
                Statement::CopyTo(copy) if let CopyToSource::Relation(name) = &copy.source => {
                    named.read.extend(last_part(name).cloned());
                }
                _ => _ = SqlText::visit(&mut statement, &mut named),
            }
        }
        named
    }

    fn see_made(&mut self, name: &ObjectName) {
        self.made
            .extend(last_part(name).map(|name| name.value.clone()));
    }

    fn see_call(&mut self, function: &ObjectName, args: &[FunctionArg]) {
        if join_kind(function).is_some() {
            self.read.extend(args.iter().flat_map(tables_in));
        }
    }
}

fn last_part(name: &ObjectName) -> Option<&Ident> {
    name.0.last()?.as_ident()
}

impl VisitorMut for NamedTables {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<()> {
        match statement {
            ast::Statement::CreateView(view) => self.see_made(&view.name),
            ast::Statement::CreateTable(table) => self.see_made(&table.name),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let views = query.with.iter().flat_map(|with| &with.cte_tables);
        self.made
            .extend(views.map(|view| view.alias.name.value.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<()> {
        self.read.extend(last_part(name).cloned());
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

impl Script {
    /// Adds a table for each name in single quotes that is no table already.
    pub fn add_quoted_files(&mut self) {
        let NamedTables { read, made } = NamedTables::in_script(&self.text);
        for Ident { value: name, .. } in read
            .into_iter()
            .filter(|name| name.quote_style == Some('\''))
        {
            if !made.contains(&name) && self.tables.iter().all(|table| table.name != name) {
                let input = JobInput::new(at_home(&name), (*self.reading).clone());
                self.tables.push(ScriptTable::new(name, input));
            }
        }
    }
}

/// No shell sees the inside of a query, so none has replaced a `~`.
fn at_home(path: &str) -> String {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((within, home)) => home.join(within).display().to_string(),
        None => path.to_owned(),
    }
}
