//! Names that match exactly, else uniquely ignoring case, as the command's `sql` has them.
//!
//! Columns from files have names such as `DEST`, which DataFusion would make users quote. The statement is planned as
//! it is written first, and a name is respelled only when planning says that it is unknown.

use datafusion::common::{Column, DataFusionError, Result, SchemaError};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use super::statement::SqlText;

impl SqlText {
    /// Plans the statement. In a session that keeps the case of names, an unquoted name that matches
    /// nothing exactly is respelled as the one name that it matches ignoring case.
    pub(super) async fn plan_in_any_case(mut self, mut state: SessionState) -> Result<LogicalPlan> {
        // The ORDER BY of a CTE or view may be the row order of a time join's input.
        state
            .config_mut()
            .options_mut()
            .sql_parser
            .enable_subquery_sort_elimination = false;
        let state = &state;
        let keeps_case = !state.config_options().sql_parser.enable_ident_normalization;
        let tables = || {
            state
                .schema_for_ref("any")
                .map(|schema| schema.table_names())
                .unwrap_or_default()
        };
        // A word may be taken for two names in turn, but no statement needs more tries than it has words.
        for _ in 0..if keeps_case { self.0.len() } else { 0 } {
            let error = match state.statement_to_plan(self.parse(state)?).await {
                Ok(plan) => return Ok(plan),
                Err(error) => error,
            };
            let respelled = match error.find_root() {
                DataFusionError::SchemaError(error, _) => match &**error {
                    SchemaError::FieldNotFound {
                        field,
                        valid_fields,
                    } => self.respell_column(field, valid_fields),
                    _ => false,
                },
                DataFusionError::Plan(message) => self.respell_table(message, &tables()),
                _ => false,
            };
            if !respelled {
                return Err(error);
            }
        }
        state.statement_to_plan(self.parse(state)?).await
    }

    fn unquoted(&self, at: usize) -> Option<&str> {
        match &self.0.get(at)?.token {
            Token::Word(Word {
                value,
                quote_style: None,
                ..
            }) => Some(value),
            _ => None,
        }
    }

    fn respell_column(&mut self, missing: &Column, known: &[Column]) -> bool {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        let table_of = |column: &Column| {
            column
                .relation
                .as_ref()
                .map(|table| table.table().to_owned())
        };
        let in_table = |column: &Column| {
            table_of(missing).is_none_or(|table| table_of(column).is_some_and(|t| same(&t, &table)))
        };
        let alike: Vec<_> = known
            .iter()
            .filter(|column| same(&column.name, &missing.name) && in_table(column))
            .collect();
        let found = match alike.iter().find(|column| column.name == missing.name) {
            Some(exact) => exact,
            None if !alike.is_empty()
                && alike.iter().all(|column| column.name == alike[0].name) =>
            {
                &alike[0]
            }
            None => return false,
        };
        // The error says where the name stands if it can; else every use of the word changes.
        let line_and_column = missing
            .spans()
            .first()
            .map(|span| (span.end.line, span.end.column));
        let ends_there = |token: &TokenWithSpan| {
            line_and_column.is_none_or(|end| end == (token.span.end.line, token.span.end.column))
        };
        let places = (0..self.0.len())
            .filter(|at| self.unquoted(*at) == Some(&missing.name) && ends_there(&self.0[*at]));
        let mut changed = false;
        for at in places.collect::<Vec<_>>() {
            changed |= self.respell(at, &found.name);
            if let (Some(table), Some(known), Some(at)) =
                (table_of(missing), table_of(found), at.checked_sub(2))
                && self.unquoted(at) == Some(&table)
            {
                changed |= self.respell(at, &known);
            }
        }
        changed
    }

    fn respell_table(&mut self, message: &str, tables: &[String]) -> bool {
        let missing = message
            .strip_prefix("table '")
            .and_then(|rest| rest.split_once("' not found"));
        let Some(missing) = missing
            .and_then(|(path, _)| path.rsplit('.').next())
            .map(|name| name.trim_matches('"'))
        else {
            return false;
        };
        let defined_here = (0..self.0.len()).filter(|at| {
            self.unquoted(at + 1)
                .is_some_and(|next| next.eq_ignore_ascii_case("as"))
        });
        let mut alike: Vec<String> = tables
            .iter()
            .map(String::as_str)
            .chain(defined_here.filter_map(|at| self.unquoted(at)))
            .filter(|name| *name != missing && name.to_lowercase() == missing.to_lowercase())
            .map(str::to_owned)
            .collect();
        alike.dedup();
        let [found] = &alike[..] else { return false };
        let places: Vec<usize> = (0..self.0.len())
            .filter(|at| self.unquoted(*at) == Some(missing))
            .collect();
        places
            .into_iter()
            .fold(false, |changed, at| self.respell(at, found) | changed)
    }

    fn respell(&mut self, at: usize, name: &str) -> bool {
        let changes = self.unquoted(at) != Some(name);
        self.0[at].token = Token::make_word(name, None);
        changes
    }
}
