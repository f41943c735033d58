//! Takes an expression through all the rules, from its leaves up.
//!
//! It must run before DataFusion's type coercion, since those casts are what cuts digits and drops zones. A job whose
//! checkpoint is of the first edition keeps that edition's rules.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRewriter};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, Operator};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use serde::{Deserialize, Serialize};

use super::comparisons::{self, Joins};
use super::groups::check_group;
use super::operands::{Use, meeting_in};
use super::times::{Time, Times};
use super::{arithmetic, calendar, order, totals};
use crate::columnar::ZoneRules;
use crate::expression::udf::{Category, Udf};
use crate::spec::Edition;

/// What the meaning of an expression depends on, besides its text and its columns.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct ValueRules {
    /// The zone of the whole run.
    pub timezone: Option<String>,
    pub edition: Edition,
}

impl ValueRules {
    /// The zone of the whole run, if there is one.
    ///
    /// # Errors
    ///
    /// If no zone has that name.
    pub fn zone(&self) -> Result<Option<ZoneRules>> {
        self.timezone
            .as_deref()
            .map(|name| ZoneRules::named("timezone", name))
            .transpose()
    }

    /// Rewrites an expression that stands outside a plan.
    ///
    /// # Errors
    ///
    /// If it orders or computes with what is text by accident, or compares a zoned column with a zoneless one.
    pub fn apply(&self, expr: Expr, schema: &DFSchema) -> Result<Expr> {
        if self.edition == Edition::First {
            return Ok(expr
                .transform_up(|part| Ok(without_wrapping(part, schema)))?
                .data);
        }
        let zone = self.zone()?;
        Rewriter {
            times: Times {
                schema,
                zone: zone.as_ref(),
            },
            joins: Joins::None,
        }
        .rewrite(expr)
        .map(|expr| order::with_notes(expr, schema))
    }
}

/// The first edition keeps its types and its digits, but nobody meant a product to wrap.
fn without_wrapping(expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let can_wrap = matches!(
        &expr,
        Expr::BinaryExpr(BinaryExpr {
            op: Operator::Plus | Operator::Minus | Operator::Multiply,
            ..
        })
    ) && expr
        .get_type(schema)
        .is_ok_and(|own| own == DataType::Int64);
    let checked = arithmetic::rewrite(&expr, schema).filter(|_| can_wrap);
    checked.map_or(Transformed::no(expr), Transformed::yes)
}

#[derive(Clone, Copy)]
pub(super) struct Rewriter<'a> {
    pub times: Times<'a>,
    pub joins: Joins,
}

impl Rewriter<'_> {
    pub fn rewrite(self, expr: Expr) -> Result<Expr> {
        let rewritten = expr.transform_down_up(
            |part| Ok(self.before_operands(part)),
            |part| self.after_operands(part).map(Transformed::yes),
        );
        Ok(rewritten?.data)
    }

    /// In `TIMESTAMP '…' AT TIME ZONE 'UTC'`, the inner cast must not place the time in the zone of the run.
    fn before_operands(self, expr: Expr) -> Transformed<Expr> {
        match expr {
            Expr::Cast(Cast { expr: inner, field })
                if matches!(field.data_type(), DataType::Timestamp(_, Some(_))) =>
            {
                let expr = match *inner {
                    Expr::Cast(Cast {
                        expr: time,
                        field: local,
                    }) if matches!(local.data_type(), DataType::Timestamp(_, None))
                        && matches!(self.times.kind(&time), Some(Time::Text | Time::Local)) =>
                    {
                        time
                    }
                    other => other.into(),
                };
                Transformed::yes(Expr::Cast(Cast { expr, field }))
            }
            other => Transformed::no(other),
        }
    }

    fn after_operands(self, mut expr: Expr) -> Result<Expr> {
        let (times, schema) = (self.times, self.times.schema);
        order::check_operands(&mut expr, schema)?;
        if let Expr::WindowFunction(call) = &expr {
            call.params
                .partition_by
                .iter()
                .try_for_each(|group| check_group(group, schema))?;
        }
        let rewritten = totals::rewrite(&expr, schema)?
            .or_else(|| arithmetic::rewrite(&expr, schema))
            .or_else(|| arithmetic::rewrite_quotient(&expr, schema))
            .or_else(|| comparisons::rewrite(&expr, schema, self.joins))
            .or_else(|| calendar::rewrite(&expr, times));
        if let Some(rewritten) = rewritten {
            return Ok(rewritten);
        }

        arithmetic::check_takes_floats(&expr, schema)?;
        if let Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Minus,
            right,
        }) = &mut expr
        {
            times.unify(&mut [left, right])?;
            // DataFusion subtracts only instants whose types name the same zone.
            if let (Some(Time::Zoned(own)), Some(Time::Zoned(_))) =
                (times.kind(left), times.kind(right))
                && let Some(zone) = ZoneRules::of(&own)
            {
                **right = times.in_zone(*right.clone(), &zone);
            }
        }
        let mut chosen_from = None;
        for (used, mut operands) in meeting_in(&mut expr) {
            chosen_from = self
                .unify(used, &mut operands)?
                .filter(|_| used == Use::ChoiceByOrder);
        }
        Ok(match (expr, chosen_from) {
            (expr, Some(categories)) => {
                Udf::Category(Category::AtPlace(categories)).call(vec![expr])
            }
            // Until its branches are cast, CASE claims the type of the first.
            (case @ Expr::Case(_), _) => TypeCoercionRewriter::new(schema).f_up(case)?.data,
            (expr, _) => expr,
        })
    }

    /// Returns the ordered categories, if the operands are now places among them.
    pub fn unify(self, used: Use, operands: &mut [&mut Expr]) -> Result<Option<Vec<String>>> {
        let categories = order::unify(used, operands, self.times.schema)?;
        comparisons::unify(used, operands, self.times.schema);
        self.times.unify(operands)?;
        Ok(categories)
    }
}
