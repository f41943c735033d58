//! Parsing and planning whole statements, for the syntax that a stock session cannot reach.
//!
//! A script is split into statements as tokens, which keep their lines for messages. Each is respelled, parsed and
//! corrected, and only then given to the session.

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::{CopyToSource, DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::{VisitMut, VisitorMut};
use datafusion::sql::sqlparser::dialect::{Dialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::as_of_syntax::respell;
use super::joins::NestJoins;
use super::misparsed::Misparsed;
use crate::expression::check_depth;

/// Like `SessionContext::sql`, and also takes `ASOF JOIN` and `FOR SYSTEM_TIME AS OF`.
///
/// In a session with `enable_ident_normalization` off, an unquoted name that matches nothing exactly
/// matches the one name that differs from it only in case.
///
/// # Errors
///
/// If the text is not exactly one statement, or cannot be parsed or planned. Most errors in the data come only when the
/// result is collected.
///
/// # Example
///
/// ```
/// use datafusion_timejoin::datafusion::prelude::*;
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// let ctx = SessionContext::new();
/// datafusion_timejoin::install(&ctx)?;
/// let query = "SELECT * FROM (SELECT 5 AS t) a ASOF JOIN (SELECT 3 AS t) b MATCH_CONDITION (a.t >= b.t)";
/// assert_eq!(datafusion_timejoin::sql(&ctx, query).await?.count().await?, 1);
/// # Ok(()) }
/// ```
pub async fn sql(ctx: &SessionContext, statement: &str) -> Result<DataFrame> {
    let state = ctx.state();
    let Ok([statement]) = <[_; 1]>::try_from(SqlText::split(&state, statement)?) else {
        return plan_err!("give exactly one SQL statement");
    };
    ctx.execute_logical_plan(statement.plan(state).await?).await
}

/// One statement of a script, as tokens.
#[derive(Debug, Clone)]
pub(crate) struct SqlText(pub(super) Vec<TokenWithSpan>);

fn dialect(state: &SessionState) -> Result<Box<dyn Dialect>> {
    let name = &state.config_options().sql_parser.dialect;
    dialect_from_str(name).ok_or_else(|| plan_datafusion_err!("unknown SQL dialect {name}"))
}

/// One expression, with the checks and corrections that a statement gets.
#[cfg(feature = "io")]
pub(crate) fn parse_expression(
    state: &SessionState,
    text: &str,
) -> Result<datafusion::sql::sqlparser::ast::Expr> {
    SqlText::split(state, text)?
        .iter()
        .try_for_each(|part| check_depth(&part.0))?;
    let mut expr = state.sql_to_expr(text, &state.config_options().sql_parser.dialect)?;
    expr.visit(&mut Misparsed::new(&[]))
        .break_value()
        .map_or(Ok(expr), Err)
}

impl SqlText {
    pub fn split(state: &SessionState, text: &str) -> Result<Vec<Self>> {
        let mut tokens = Tokenizer::new(dialect(state)?.as_ref(), text)
            .tokenize_with_location()
            .map_err(ParserError::from)?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        let statements = tokens
            .split(|token| token.token == Token::SemiColon)
            .filter(|tokens| !tokens.is_empty());
        Ok(statements.map(|tokens| Self(tokens.to_vec())).collect())
    }

    #[cfg(feature = "io")]
    pub fn line(&self) -> u64 {
        self.0.first().map_or(1, |token| token.span.start.line)
    }

    pub fn parse(&self, state: &SessionState) -> Result<Statement> {
        check_depth(&self.0)?;
        let dialect = dialect(state)?;
        let parser = DFParserBuilder::new(respell(self.0.clone(), dialect.as_ref())?)
            .with_dialect(dialect.as_ref());
        let depth = state.config_options().sql_parser.recursion_limit.get();
        let parsed = parser
            .with_recursion_limit(depth)
            .build()?
            .parse_statements()?
            .pop_front();
        let mut statement = parsed.ok_or_else(|| plan_datafusion_err!("the statement is empty"))?;
        Self::visit(&mut statement, &mut Misparsed::new(&self.0)).map_or(Ok(()), Err)?;
        Self::visit(&mut statement, &mut NestJoins);
        Ok(statement)
    }

    /// Returns what the visitor broke off with.
    pub fn visit<V: VisitorMut>(statement: &mut Statement, visitor: &mut V) -> Option<V::Break> {
        match statement {
            Statement::Statement(inner) => inner.visit(visitor).break_value(),
            Statement::CopyTo(copy) => match &mut copy.source {
                CopyToSource::Query(query) => query.visit(visitor).break_value(),
                CopyToSource::Relation(_) => None,
            },
            Statement::Explain(explain) => Self::visit(&mut explain.statement, visitor),
            _ => None,
        }
    }
}
