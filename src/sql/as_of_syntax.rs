//! Makes both as-of forms parse in any dialect, and visible to a relation planner.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{JoinOperator, Select, TableFactor, TableWithJoins, VisitorMut};
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::keywords::{Keyword, RESERVED_FOR_TABLE_ALIAS};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

pub(super) const SYSTEM_TIME_INNER: &str = "__timejoin_system_time";
pub(super) const SYSTEM_TIME_LEFT: &str = "__timejoin_system_time_left";

const SYSTEM_TIME_FORM: &str = "a [LEFT] JOIN b FOR SYSTEM_TIME AS OF a.t ON a.key = b.key";
pub(super) const ASOF_FORM: &str = "a ASOF JOIN b MATCH_CONDITION (a.t >= b.t) ON a.key = b.key";

fn keyword(tokens: &[TokenWithSpan], at: usize) -> Keyword {
    match tokens.get(at).map(|token| &token.token) {
        Some(Token::Word(word)) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// The first of these keywords at the same depth of parentheses, along `places`.
fn find_outside_parentheses(
    tokens: &[TokenWithSpan],
    places: impl Iterator<Item = usize>,
    wanted: &[Keyword],
) -> Option<usize> {
    let mut depth = 0;
    for at in places {
        match tokens[at].token {
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            Token::Comma if depth == 0 => return None,
            _ if depth == 0 && wanted.contains(&keyword(tokens, at)) => return Some(at),
            _ => {}
        }
    }
    None
}

/// Only a few dialects parse `FOR SYSTEM_TIME AS OF`, and only on a table without an alias before
/// it. So it is respelled as an `ASOF JOIN` whose match condition is a marker around the time.
/// The tokens hold no whitespace.
pub(super) fn respell(mut tokens: Vec<TokenWithSpan>, dialect: &dyn Dialect) -> Result<Vec<TokenWithSpan>> {
    use Keyword::*;
    check_asof_joins(&tokens)?;
    let starts_clause = |tokens: &[TokenWithSpan], at: usize| {
        [keyword(tokens, at), keyword(tokens, at + 1)] == [FOR, SYSTEM_TIME]
    };
    while let Some(clause) = (0..tokens.len()).find(|at| starts_clause(&tokens, *at)) {
        let unsupported = |form: &str| {
            plan_datafusion_err!("{form} is not supported; the nearest form is: {SYSTEM_TIME_FORM}")
        };
        if [keyword(&tokens, clause + 2), keyword(&tokens, clause + 3)] != [AS, OF] {
            return Err(unsupported("FOR SYSTEM_TIME without AS OF"));
        }
        let join = find_outside_parentheses(&tokens, (0..clause).rev(), &[JOIN, FROM])
            .filter(|at| keyword(&tokens, *at) == JOIN);
        let join =
            join.ok_or_else(|| unsupported("FOR SYSTEM_TIME AS OF on a table that does not follow JOIN"))?;
        let before = |words: usize| keyword(&tokens, join.wrapping_sub(words));
        let (words, marker) = match (before(2), before(1)) {
            (LEFT, OUTER) => (2, SYSTEM_TIME_LEFT),
            (_, LEFT) => (1, SYSTEM_TIME_LEFT),
            (NATURAL, _) | (_, OUTER | RIGHT | FULL | CROSS | SEMI | ANTI | NATURAL | ASOF) => {
                return Err(unsupported("FOR SYSTEM_TIME AS OF in a join other than an inner or a LEFT one"));
            }
            (_, INNER) => (1, SYSTEM_TIME_INNER),
            _ => (0, SYSTEM_TIME_INNER),
        };
        let mut parser = Parser::new(dialect).with_tokens_with_locations(tokens[clause + 4..].to_vec());
        parser.parse_expr()?;
        let time_end = (clause + 4 + parser.index()).min(tokens.len());
        let alias = match tokens.get(time_end).map(|token| &token.token) {
            Some(Token::Word(word)) if word.keyword == AS => 2,
            Some(Token::Word(word)) if !RESERVED_FOR_TABLE_ALIAS.contains(&word.keyword) => 1,
            _ => 0,
        };
        let alias_end = (time_end + alias).min(tokens.len());
        let new = |new: &[Token]| new.iter().cloned().map(TokenWithSpan::wrap).collect::<Vec<_>>();
        let word = Token::make_keyword;
        tokens = [
            &tokens[..join - words],
            &new(&[word("ASOF")]),
            &tokens[join..clause],
            &tokens[time_end..alias_end],
            &new(&[word("MATCH_CONDITION"), Token::LParen, word(marker), Token::LParen]),
            &tokens[clause + 4..time_end],
            &new(&[Token::RParen, Token::RParen]),
            &tokens[alias_end..],
        ]
        .concat();
    }
    Ok(tokens)
}

/// Other engines' spellings would otherwise get a bare syntax error.
fn check_asof_joins(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::*;
    let is_join_type = |at| matches!(keyword(tokens, at), LEFT | RIGHT | FULL | INNER | OUTER | SEMI | ANTI);
    for at in (0..tokens.len()).filter(|at| keyword(tokens, *at) == ASOF) {
        let joins = keyword(tokens, at + 1) == JOIN;
        if (is_join_type(at + 1) && [2, 3].iter().any(|n| keyword(tokens, at + n) == JOIN))
            || (joins && is_join_type(at.wrapping_sub(1)))
        {
            return plan_err!("ASOF JOIN takes no join type, as it keeps every row of A; write: {ASOF_FORM}");
        }
        let next = find_outside_parentheses(
            tokens,
            at + 2..tokens.len(),
            &[MATCH_CONDITION, ON, USING, WHERE, JOIN],
        );
        if joins && next.is_none_or(|next| keyword(tokens, next) != MATCH_CONDITION) {
            return plan_err!("ASOF JOIN without MATCH_CONDITION is not supported; write: {ASOF_FORM}");
        }
    }
    Ok(())
}

pub(super) fn last_as_of(from: &TableWithJoins) -> Option<usize> {
    from.joins.iter().rposition(|join| matches!(join.join_operator, JoinOperator::AsOf { .. }))
}

/// Puts the table and its first `joins` joins in parentheses.
pub(super) fn nest(from: &mut TableWithJoins, joins: usize) {
    let nested =
        TableWithJoins { relation: from.relation.clone(), joins: from.joins.drain(..joins).collect() };
    from.relation = TableFactor::NestedJoin { table_with_joins: Box::new(nested), alias: None };
}

/// A relation planner sees tables and parenthesised joins, but no bare join.
pub(super) struct NestAsOfJoins;

impl VisitorMut for NestAsOfJoins {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        for from in &mut select.from {
            if let Some(last) = last_as_of(from) {
                nest(from, last + 1);
            }
        }
        ControlFlow::Continue(())
    }
}
