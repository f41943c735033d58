//! Makes every form of as-of join parse in any dialect.
//!
//! It works on tokens, before parsing. `FOR SYSTEM_TIME AS OF` and DuckDB's `ASOF JOIN … ON` are respelled as the one
//! form that the parser knows, with a marker from which the planner learns what was written.

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
};
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::keywords::{Keyword, RESERVED_FOR_TABLE_ALIAS};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const SYSTEM_TIME_FORM: &str = "a [LEFT] JOIN b FOR SYSTEM_TIME AS OF a.t ON a.key = b.key";
pub(super) const ASOF_FORM: &str = "a ASOF JOIN b MATCH_CONDITION (a.t >= b.t) ON a.key = b.key";
pub(super) const ASOF_ON_FORM: &str = "a ASOF [LEFT] JOIN b ON a.key = b.key AND a.t >= b.t";

/// The parser knows only the first. The others become that, with a marking function as the condition.
#[derive(Debug, Clone, Copy)]
pub(super) enum Form {
    MatchCondition,
    SystemTime,
    /// DuckDB's, with the comparison of the times among the keys.
    InOn,
}

impl Form {
    fn function(self, keeps_a: bool) -> String {
        format!("__timejoin_{self:?}_{keeps_a}")
    }

    fn match_condition(self, keeps_a: bool, operand: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
        let word = Token::make_keyword;
        let opening = [
            word("MATCH_CONDITION"),
            Token::LParen,
            word(&self.function(keeps_a)),
            Token::LParen,
        ];
        [
            &opening.map(TokenWithSpan::wrap),
            operand,
            &[Token::RParen, Token::RParen].map(TokenWithSpan::wrap),
        ]
        .concat()
    }

    /// The form that a match condition stands for, whether it keeps every row of A, and its operand.
    pub fn of(condition: &Expr) -> (Self, bool, &Expr) {
        if let Expr::Function(Function {
            name,
            args: FunctionArguments::List(list),
            ..
        }) = condition
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(operand))] = &list.args[..]
        {
            let mut marked = [Self::SystemTime, Self::InOn]
                .into_iter()
                .flat_map(|form| [(form, false), (form, true)]);
            if let Some((form, keeps_a)) =
                marked.find(|(form, keeps_a)| name.to_string() == form.function(*keeps_a))
            {
                return (form, keeps_a, operand);
            }
        }
        (Self::MatchCondition, true, condition)
    }
}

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
pub(super) fn respell(
    mut tokens: Vec<TokenWithSpan>,
    dialect: &dyn Dialect,
) -> Result<Vec<TokenWithSpan>> {
    use Keyword::*;
    respell_asof_joins(&mut tokens)?;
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
        let join = join.ok_or_else(|| {
            unsupported("FOR SYSTEM_TIME AS OF on a table that does not follow JOIN")
        })?;
        let before = |words: usize| keyword(&tokens, join.wrapping_sub(words));
        let (words, keeps_a) = match (before(2), before(1)) {
            (LEFT, OUTER) => (2, true),
            (_, LEFT) => (1, true),
            (NATURAL, _) | (_, OUTER | RIGHT | FULL | CROSS | SEMI | ANTI | NATURAL | ASOF) => {
                return Err(unsupported(
                    "FOR SYSTEM_TIME AS OF in a join other than an inner or a LEFT one",
                ));
            }
            (_, INNER) => (1, false),
            _ => (0, false),
        };
        let mut parser =
            Parser::new(dialect).with_tokens_with_locations(tokens[clause + 4..].to_vec());
        parser.parse_expr()?;
        let time_end = (clause + 4 + parser.index()).min(tokens.len());
        let alias = match tokens.get(time_end).map(|token| &token.token) {
            Some(Token::Word(word)) if word.keyword == AS => 2,
            Some(Token::Word(word)) if !RESERVED_FOR_TABLE_ALIAS.contains(&word.keyword) => 1,
            _ => 0,
        };
        let alias_end = (time_end + alias).min(tokens.len());
        tokens = [
            &tokens[..join - words],
            &[TokenWithSpan::wrap(Token::make_keyword("ASOF"))],
            &tokens[join..clause],
            &tokens[time_end..alias_end],
            &Form::SystemTime.match_condition(keeps_a, &tokens[clause + 4..time_end]),
            &tokens[alias_end..],
        ]
        .concat();
    }
    Ok(tokens)
}

/// `ASOF` may also be the name of a column or a table.
fn follows_a_relation(tokens: &[TokenWithSpan], at: usize) -> bool {
    use Keyword::*;
    match at.checked_sub(1).map(|before| &tokens[before].token) {
        Some(Token::Word(word)) => {
            !matches!(word.keyword, AS | FROM | JOIN | ON | AND | OR | NOT | LIKE)
        }
        Some(
            Token::RParen | Token::RBracket | Token::Number(..) | Token::SingleQuotedString(_),
        ) => true,
        _ => false,
    }
}

/// Gives `ASOF [LEFT] JOIN … ON` a match condition that says so, and other spellings a better error.
fn respell_asof_joins(tokens: &mut Vec<TokenWithSpan>) -> Result<()> {
    use Keyword::*;
    // From the end, so that a change moves no token that is still to be looked at.
    for at in (0..tokens.len()).rev() {
        let is_join_type = |at| {
            matches!(
                keyword(tokens, at),
                LEFT | RIGHT | FULL | INNER | OUTER | SEMI | ANTI
            )
        };
        if keyword(tokens, at) != ASOF || !follows_a_relation(tokens, at) {
            continue;
        }
        let join = (at + 1..).find(|at| !is_join_type(*at)).unwrap_or(at);
        if keyword(tokens, join) != JOIN {
            continue;
        }

        let clause = find_outside_parentheses(
            tokens,
            join + 1..tokens.len(),
            &[MATCH_CONDITION, ON, USING, WHERE, JOIN],
        );
        let Some(clause) =
            clause.filter(|clause| !matches!(keyword(tokens, *clause), WHERE | JOIN))
        else {
            return plan_err!("ASOF JOIN needs a comparison of times; write: {ASOF_ON_FORM}");
        };
        let join_type: Vec<Keyword> = (at + 1..join).map(|at| keyword(tokens, at)).collect();
        let keeps_a = match (
            is_join_type(at - 1),
            keyword(tokens, clause),
            &join_type[..],
        ) {
            (false, MATCH_CONDITION, []) => continue,
            (_, MATCH_CONDITION, _) => {
                return plan_err!(
                    "with MATCH_CONDITION, ASOF JOIN takes no join type, as it keeps every row of A; write: {ASOF_FORM}"
                );
            }
            (false, _, [] | [INNER]) => false,
            (false, _, [LEFT] | [LEFT, OUTER]) => true,
            _ => {
                return plan_err!(
                    "this kind of ASOF JOIN is not supported; write {ASOF_ON_FORM}, or use temporal_join with `how`"
                );
            }
        };
        let nothing = TokenWithSpan::wrap(Token::make_keyword("NULL"));
        tokens.splice(
            clause..clause,
            Form::InOn.match_condition(keeps_a, &[nothing]),
        );
        tokens.drain(at + 1..join);
    }
    Ok(())
}
