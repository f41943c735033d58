//! Parses the SQL of an option. It is the same in every session, whatever its dialect.
//!
//! The result is the parser's own syntax tree, with the same corrections that a statement gets. A subquery is refused,
//! since an option sees only the two rows of a pair.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{Expr, ExprWithAlias, Query, VisitMut, VisitorMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::depth::check_depth;
use super::precedence::lift_looser_operator;

/// Expressions with commas between them, each perhaps with a name.
pub(crate) fn parse_items(text: &str) -> Result<Vec<ExprWithAlias>> {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| plan_datafusion_err!("{error}"))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    check_depth(&tokens)?;
    keep_names(&mut tokens);

    let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
    let items = parser.parse_comma_separated(parse_item);
    let items = items.and_then(|items| parser.expect_token(&Token::EOF).map(|_| items));
    let mut items = items.map_err(|error| match error {
        ParserError::ParserError(message) => plan_datafusion_err!("{message}"),
        other => plan_datafusion_err!("{other}"),
    })?;
    if items.visit(&mut Corrections).is_break() {
        return plan_err!("a subquery cannot stand here: join its rows to an input first");
    }
    Ok(items)
}

/// The name needs no `AS`, unless it is a word that could go on with the expression.
fn parse_item(parser: &mut Parser) -> Result<ExprWithAlias, ParserError> {
    let expr = parser.parse_expr()?;
    let is_named =
        parser.parse_keyword(Keyword::AS) || matches!(parser.peek_token().token, Token::Word(_));
    let alias = is_named.then(|| parser.parse_identifier()).transpose()?;
    Ok(ExprWithAlias { expr, alias })
}

pub(crate) fn parse_one(text: &str) -> Result<Expr> {
    match <[_; 1]>::try_from(parse_items(text)?) {
        Ok([ExprWithAlias { expr, alias: None }]) => Ok(expr),
        _ => plan_err!("it must be one expression, with no name after it"),
    }
}

/// The parser would take a column called `user` for a function, and `a.null` for a value.
fn keep_names(tokens: &mut [TokenWithSpan]) {
    let mut follows_dot = false;
    for TokenWithSpan { token, .. } in tokens {
        if let Token::Word(word) = token
            && (follows_dot
                || matches!(
                    word.keyword,
                    Keyword::USER | Keyword::CURRENT_USER | Keyword::SESSION_USER
                ))
        {
            word.keyword = Keyword::NoKeyword;
        }
        follows_dot = *token == Token::Period;
    }
}

/// It breaks off at a subquery.
struct Corrections;

impl VisitorMut for Corrections {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        ControlFlow::Break(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        lift_looser_operator(expr);
        ControlFlow::Continue(())
    }
}
