//! SQL that the parser takes for something other than what it says.
//!
//! Such a statement would run, and give a wrong result without any error. This visitor goes over every parsed
//! statement, and corrects it or refuses it by name.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, plan_datafusion_err};
use datafusion::sql::sqlparser::ast::{
    Expr, JoinConstraint, JoinOperator, Select, SelectFlavor, SelectItem, TableAlias, TableFactor,
    TableWithJoins, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::expression::lift_looser_operator;

/// Words that other engines put before a `JOIN` that has no condition.
const FOREIGN_JOINS: [&str; 5] = ["positional", "lt", "splice", "paste", "horizon"];

pub(super) struct Misparsed {
    /// The words that stand before a dot, in lower case.
    qualifiers: HashSet<String>,
}

impl Misparsed {
    pub fn new(tokens: &[TokenWithSpan]) -> Self {
        let qualifier = |pair: &[TokenWithSpan]| match (&pair[0].token, &pair[1].token) {
            (Token::Word(word), Token::Period) => Some(word.value.to_lowercase()),
            _ => None,
        };
        Self {
            qualifiers: tokens.windows(2).filter_map(qualifier).collect(),
        }
    }

    /// In `a POSITIONAL JOIN b` the parser sees a table called `POSITIONAL`, and a cross join.
    fn check_joins(&self, from: &TableWithJoins) -> ControlFlow<DataFusionError> {
        let lefts = [&from.relation]
            .into_iter()
            .chain(from.joins.iter().map(|join| &join.relation));
        for (left, join) in lefts.zip(&from.joins) {
            let is_bare = |alias: &&TableAlias| !alias.explicit && alias.name.quote_style.is_none();
            let Some(alias) = alias_of(left).filter(is_bare) else {
                continue;
            };
            let word = alias.name.value.to_lowercase();
            let is_lone_alias =
                matches!(left, TableFactor::Table { .. }) && alias_of(&join.relation).is_none();
            let is_foreign = match join.join_operator {
                JoinOperator::Join(JoinConstraint::None) => {
                    FOREIGN_JOINS.contains(&word.as_str()) || is_lone_alias
                }
                // ClickHouse's `ANY JOIN` takes one match, and has a condition.
                _ => word == "any",
            };
            if is_foreign && !self.qualifiers.contains(&word) {
                return ControlFlow::Break(plan_datafusion_err!(
                    "{0} JOIN is not supported. For the latest earlier row, use ASOF JOIN; for every pair, CROSS JOIN; \
                     and if {0} is the table's alias, write AS before it",
                    alias.name
                ));
            }
        }
        ControlFlow::Continue(())
    }
}

fn alias_of(table: &TableFactor) -> Option<&TableAlias> {
    match table {
        TableFactor::Table { alias, .. }
        | TableFactor::Derived { alias, .. }
        | TableFactor::NestedJoin { alias, .. } => alias.as_ref(),
        _ => None,
    }
}

impl VisitorMut for Misparsed {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        // `FROM t` alone selects every column, not none.
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            select.projection = vec![SelectItem::Wildcard(Default::default())];
        }
        select
            .from
            .iter()
            .try_for_each(|from| self.check_joins(from))
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Self::Break> {
        match table {
            TableFactor::NestedJoin {
                table_with_joins, ..
            } => self.check_joins(table_with_joins),
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        lift_looser_operator(expr);
        ControlFlow::Continue(())
    }
}
