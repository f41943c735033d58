//! Refuses SQL that would make a tree too deep for the stack.
//!
//! The parser limits parentheses, but reads `a + b + c + …` in a loop, into a tree with a level for each
//! operator. Even dropping that tree recurses, so its depth is worked out from the tokens.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const DEEPEST: usize = 2500;

/// What a token joins, from the loosest binding to the tightest.
#[derive(Clone, Copy, PartialEq)]
enum Chain {
    Queries,
    /// Items side by side, which add no depth.
    List,
    Or,
    And,
    Operators,
}

fn chain_of(token: &Token) -> Option<Chain> {
    use Keyword::*;
    match token {
        Token::Word(word) => match word.keyword {
            UNION | INTERSECT | EXCEPT | JOIN => Some(Chain::Queries),
            SELECT | WHERE | HAVING | WHEN | THEN | ELSE => Some(Chain::List),
            OR => Some(Chain::Or),
            AND => Some(Chain::And),
            IS | IN | LIKE | ILIKE | SIMILAR | BETWEEN | AT | XOR | DIV | COLLATE | NOTNULL => {
                Some(Chain::Operators)
            }
            _ => None,
        },
        Token::VerticalBarRightAngleBracket => Some(Chain::Queries),
        Token::Comma => Some(Chain::List),
        Token::Period | Token::Number(..) | Token::SingleQuotedString(_) | Token::LParen => None,
        _ => Some(Chain::Operators),
    }
}

/// Within one pair of brackets, the depth of the open chain of each kind.
#[derive(Default)]
struct Level([usize; Chain::Operators as usize + 1]);

impl Level {
    /// What binds tighter becomes an operand of this chain.
    fn extend(&mut self, chain: Chain) -> usize {
        let operand = self.0[chain as usize..]
            .iter_mut()
            .map(std::mem::take)
            .max()
            .unwrap_or(0);
        self.0[chain as usize] = operand + usize::from(chain != Chain::List);
        self.0[chain as usize]
    }

    fn add_operand(&mut self, inner: &Self) {
        let tightest = &mut self.0[Chain::Operators as usize];
        *tightest = inner.0.into_iter().fold(*tightest, usize::max);
    }
}

pub(crate) fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut level, mut outer) = (Level::default(), Vec::<Level>::new());
    for TokenWithSpan { token, span } in tokens {
        if matches!(token, Token::RParen | Token::RBracket) {
            let inner = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
            level.add_operand(&inner);
        } else if chain_of(token).is_some_and(|chain| level.extend(chain) > DEEPEST) {
            return plan_err!(
                "at line {}, column {}, the SQL chains more operators than the limit of {DEEPEST}: use IN (…) for \
                 many values, or group the terms in parentheses",
                span.start.line,
                span.start.column
            );
        }
        if matches!(token, Token::LParen | Token::LBracket) {
            outer.push(std::mem::take(&mut level));
        }
    }
    Ok(())
}
