//! Lets a job of the [first edition](Edition::First) go on without changing its meaning.
//!
//! Such a job runs under the rules that it began with. But two of its options would now say something that it does
//! not do: a `/` of whole numbers, which it cuts, and a `timezone`, which its tumbling windows ignore. So they must be
//! spelled anew, as `//` and with a `window_zone` of UTC, and the error gives that spelling.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, ExprWithAlias, Ident, visit_expressions_mut,
};

use crate::columnar::ZoneRules;
use crate::definition::{InputNames, JoinDefinition, Scope, TypedJoin};
use crate::error::typed;
use crate::expression::{Functions, ValueRules, coerced_type, is_whole, parse_items};
use crate::job::checkpoint::format::StoredOptions;
use crate::plan::prepared_inputs;
use crate::source::OpenedTable;
use crate::spec::{Edition, JoinKind, JoinOptions, PerSide, Side};
use crate::sql::plan_over;

const OF_THE_JOIN: [&str; 3] = ["condition", "rank", "aggregates"];
const OF_AN_INPUT: [&str; 3] = ["where", "key-expr", "time-expr"];

/// It holds each option to give, under its stored name, with its value. The front end adds those to the message.
#[derive(Debug, thiserror::Error)]
#[error(
    "this job began when / cut the quotient of whole numbers, and `timezone` did not move tumbling windows. To go \
     on with the same meaning, give"
)]
pub(crate) struct MustBeRespelled(pub Vec<(String, String)>);

/// Sets each `/` and `//` to what `choose` says for its two operands, from the innermost on.
fn set_divisions(expr: &mut Expr, mut choose: impl FnMut([&Expr; 2]) -> BinaryOperator) {
    let _: ControlFlow<()> = visit_expressions_mut(expr, |part| {
        if let Expr::BinaryOp {
            left,
            op: op @ (BinaryOperator::Divide | BinaryOperator::DuckIntegerDivide),
            right,
        } = part
        {
            *op = choose([left, right]);
        }
        ControlFlow::Continue(())
    });
}

/// Whether a flag differs from what the job began with only in the ways that this module asks for.
pub(crate) fn is_respelled(
    flag: &str,
    then: Option<&Vec<String>>,
    now: Option<&Vec<String>>,
) -> bool {
    let items = |texts: &[String]| -> Option<Vec<ExprWithAlias>> {
        let mut items = texts
            .iter()
            .map(|text| parse_items(text).ok())
            .collect::<Option<Vec<_>>>()?
            .concat();
        items
            .iter_mut()
            .for_each(|item| set_divisions(&mut item.expr, |_| BinaryOperator::Divide));
        Some(items)
    };
    // An item without a name is called by its text, so the new spelling may name it.
    let is_alike = |(then, now): (&ExprWithAlias, &ExprWithAlias)| {
        then.expr.to_string() == now.expr.to_string()
            && then
                .alias
                .as_ref()
                .is_none_or(|name| now.alias.as_ref() == Some(name))
    };
    let holds_sql = OF_THE_JOIN
        .iter()
        .chain(&OF_AN_INPUT)
        .any(|own| flag.ends_with(own));
    match (flag, then, now) {
        ("window-zone", None, Some(zone)) => zone
            .iter()
            .all(|zone| ZoneRules::of(zone).is_some_and(|zone| zone.is_utc())),
        (_, Some(then), Some(now)) if holds_sql => {
            items(then).zip(items(now)).is_some_and(|(then, now)| {
                then.len() == now.len() && then.iter().zip(&now).all(is_alike)
            })
        }
        _ => false,
    }
}

/// The text with `//` just where both operands are whole numbers. `None` if it is so already.
fn with_whole_quotients(
    flag: &str,
    text: &str,
    mut type_of: impl FnMut(&Expr) -> Result<DataType>,
) -> Option<String> {
    let (mut items, mut is_changed) = (parse_items(text).ok()?, false);
    for ExprWithAlias { expr, alias } in &mut items {
        let typed = expr.to_string();
        set_divisions(expr, |operands| {
            match operands
                .into_iter()
                .all(|operand| type_of(operand).is_ok_and(|own| is_whole(&own)))
            {
                true => BinaryOperator::DuckIntegerDivide,
                false => BinaryOperator::Divide,
            }
        });
        if expr.to_string() != typed {
            is_changed = true;
            *alias = alias
                .take()
                .or((flag == "aggregates").then(|| Ident::with_quote('"', typed)));
        }
    }
    is_changed.then(|| Vec::from_iter(items.iter().map(ToString::to_string)).join(", "))
}

pub(crate) struct FirstEditionJob<'a> {
    /// The options that it began with, and those of this run.
    pub then: &'a StoredOptions,
    pub now: &'a StoredOptions,
    pub state: &'a SessionState,
    pub tables: &'a PerSide<OpenedTable>,
    /// The tables, after their shaping.
    pub inputs: &'a PerSide<LogicalPlan>,
    pub kind: JoinKind,
}

impl FirstEditionJob<'_> {
    /// # Errors
    ///
    /// If an option now means something else. The error gives the spelling that keeps the meaning.
    pub fn options_that_keep_its_meaning(&self, mut options: JoinOptions) -> Result<JoinOptions> {
        // Its windows are UTC's anyway. Without the option, their edges are also written as they were.
        let has_added_zone = !self.then.contains_key("window-zone") && options.has("window_zone");
        if has_added_zone {
            options = options.without("window_zone");
        }
        let (inputs, named) = prepared_inputs(self.inputs.clone(), self.kind, options.clone())?;
        let schemas = inputs.each_ref().map(|input| input.schema().as_arrow());
        let timezone = self
            .given("timezone")
            .last()
            .map(String::as_str)
            .filter(|zone| ZoneRules::of(zone).is_some_and(|zone| !zone.is_utc()));
        let rules = ValueRules {
            timezone: timezone.map(str::to_owned),
            edition: Edition::First,
        };
        let definition =
            JoinDefinition::without_output(self.kind, named, &schemas.map(InputNames::of))?
                .with_rules(rules);

        let mut flags = self.respelled(&Scope::new(&definition, schemas))?;
        let follows_timezone = TypedJoin::new(&definition, schemas)?.local_days.is_some()
            && !options.has("window_zone");
        flags.extend(
            (follows_timezone && !has_added_zone)
                .then(|| ("window-zone".to_owned(), "UTC".to_owned())),
        );
        if flags.is_empty() {
            return Ok(options);
        }
        Err(typed(MustBeRespelled(flags), DataFusionError::Plan))
    }

    fn given(&self, name: &str) -> &[String] {
        self.now.get(name).map_or(&[], Vec::as_slice)
    }

    /// Each option whose SQL must be spelled anew, with that SQL.
    fn respelled(&self, scope: &Scope) -> Result<Vec<(String, String)>> {
        let mut flags = Vec::new();
        let mut respell = |flag: &str, type_of: &dyn Fn(&Expr) -> Result<DataType>| {
            let given = self.given(flag);
            let kept: Vec<_> = given
                .iter()
                .map(|text| with_whole_quotients(flag, text, type_of))
                .collect();
            // A flag that is repeated is shown whole, so that it can be pasted.
            for (given, kept) in given
                .iter()
                .zip(&kept)
                .filter(|_| kept.iter().any(Option::is_some))
            {
                flags.push((flag.to_owned(), kept.as_ref().unwrap_or(given).clone()));
            }
        };
        for option in OF_THE_JOIN {
            respell(option, &|part| {
                scope.type_of(option, part.clone(), &mut Functions::Of(self.state))
            });
        }

        let schemas = self
            .tables
            .each_ref()
            .try_map(|opened| DFSchema::try_from(opened.table().schema()))?;
        let type_in = |side: Side, part: &Expr| {
            coerced_type(
                plan_over(self.state, part.clone(), &schemas[side])?,
                &schemas[side],
            )
        };
        for flag in OF_AN_INPUT {
            // Where the two sides differ, no one spelling says it, and `/` stays.
            respell(
                flag,
                &|part| match [type_in(Side::A, part), type_in(Side::B, part)] {
                    [Ok(a), Ok(b)] => Ok(if is_whole(&a) { b } else { a }),
                    [a, b] => a.or(b),
                },
            );
            Side::BOTH.into_iter().for_each(|side| {
                respell(&side.option(flag).replace('_', "-"), &|part| {
                    type_in(side, part)
                })
            });
        }
        Ok(flags)
    }
}
