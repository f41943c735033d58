//! The columns that an expression names.
//!
//! This works on the parsed text, before any schema is known. The join uses it to keep the columns that its options
//! read, and to turn `a.price` into one name that DataFusion can look up.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result};
use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, Ident, Subscript, Value, VisitMut, VisitorMut,
};

use super::parse::parse_items;
use crate::spec::{JoinOptions, Side};

/// `a.price`, `b.price` or `price`.
#[derive(Debug, Clone)]
pub(crate) struct Mention {
    pub side: Option<Side>,
    pub name: String,
    pub is_quoted: bool,
}

/// What the options' SQL may read of `side`. In `aggregates` a bare name is B's if B has it, which `is_of_b` tells.
pub(crate) fn mentions_of(
    options: &JoinOptions,
    side: Side,
    is_of_b: impl Fn(&Mention) -> bool,
) -> Vec<Mention> {
    let mut mentions = mentions_in(options.texts_for(side, "aggregates"));
    mentions.retain(|own| side == Side::B || own.side.is_some() || !is_of_b(own));
    for option in ["condition", "rank"] {
        mentions.extend(mentions_in(options.texts_for(side, option)));
    }
    mentions.retain(|mention| mention.side != Some(side.other()));
    mentions
}

/// Text that is no SQL reads nothing, and fails when it is planned.
fn mentions_in(texts: &[String]) -> Vec<Mention> {
    let mut mentions = Vec::new();
    for mut item in texts.iter().flat_map(|text| parse_items(text)).flatten() {
        _ = rename_columns(&mut item.expr, |mention| {
            mentions.push(mention);
            Ok(String::new())
        });
    }
    mentions
}

/// Puts one quoted name in the place of each mention.
pub(crate) fn rename_columns(
    expr: &mut Expr,
    rename: impl FnMut(Mention) -> Result<String>,
) -> Result<()> {
    expr.visit(&mut Renaming(rename))
        .break_value()
        .map_or(Ok(()), Err)
}

struct Renaming<F>(F);

impl<F: FnMut(Mention) -> Result<String>> VisitorMut for Renaming<F> {
    type Break = DataFusionError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        if let Expr::CompoundFieldAccess { root, access_chain } = expr {
            without_dots(root, access_chain);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        let path = match expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(names) => names,
            _ => return ControlFlow::Continue(()),
        };
        let is_prefix =
            |side: &Side| path.len() > 1 && path[0].value.eq_ignore_ascii_case(&side.to_string());
        let side = Side::BOTH.into_iter().find(is_prefix);
        let [column, members @ ..] = &path[usize::from(side.is_some())..] else {
            return ControlFlow::Continue(());
        };

        let mention = Mention {
            side,
            name: column.value.clone(),
            is_quoted: column.quote_style.is_some(),
        };
        let column = match self.0(mention) {
            Ok(name) => Ident::with_quote('"', name),
            Err(error) => return ControlFlow::Break(error),
        };
        *expr = match members {
            [] => Expr::Identifier(column),
            _ => Expr::CompoundIdentifier([&[column], members].concat()),
        };
        ControlFlow::Continue(())
    }
}

/// The parser reads `a.tags[1].kind` as the name `a` and three steps, of which two hold names too.
/// This makes it `(a.tags)[1]['kind']`, so that every name which is left is that of a column.
fn without_dots(root: &mut Expr, steps: &mut Vec<AccessExpr>) {
    let member = |step: &AccessExpr| match step {
        AccessExpr::Dot(Expr::Identifier(name)) => Some(name.clone()),
        _ => None,
    };
    if let Expr::Identifier(first) = root {
        let path: Vec<_> = [first.clone()]
            .into_iter()
            .chain(steps.iter().map_while(member))
            .collect();
        steps.drain(..path.len() - 1);
        *root = Expr::CompoundIdentifier(path);
    }
    for step in steps {
        if let Some(name) = member(step) {
            let index = Expr::value(Value::SingleQuotedString(name.value));
            *step = AccessExpr::Subscript(Subscript::Index { index });
        }
    }
}
