//! Times with and without a zone where they meet.
//!
//! With a zone for the run, every time that lacks one is on that zone's clocks. Without it, a constant is on
//! the clocks of the column that it meets, and a column without a zone cannot meet one that has one.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, cast, lit};

use crate::columnar::{ZoneRules, values_of};
use crate::expression::udf::{Clock, Udf, WrittenTime};

/// What kind of time an expression gives.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Time {
    Zoned(Arc<str>),
    /// It is counted from the epoch, and only its type lacks a zone: `now()`, or `to_timestamp` of a number.
    FromEpoch,
    /// A timestamp without a zone, or a date.
    Local,
    Text,
}

/// Knows the times of one plan node's expressions.
#[derive(Clone, Copy)]
pub(super) struct Times<'a> {
    pub schema: &'a DFSchema,
    /// That of the run.
    pub zone: Option<&'a ZoneRules>,
}

/// In the coarsest unit that holds it, so that a far year does not overflow.
fn timestamp(nanos: i128, zone: Option<Arc<str>>) -> Option<Expr> {
    let count = |size: i128| {
        i64::try_from(nanos / size)
            .ok()
            .filter(|_| nanos % size == 0)
    };
    Some(lit(match [1_000_000_000, 1_000_000, 1_000].map(count) {
        [seconds @ Some(_), ..] => ScalarValue::TimestampSecond(seconds, zone),
        [_, millis @ Some(_), _] => ScalarValue::TimestampMillisecond(millis, zone),
        [.., micros @ Some(_)] => ScalarValue::TimestampMicrosecond(micros, zone),
        _ => ScalarValue::TimestampNanosecond(Some(count(1)?), zone),
    }))
}

/// A call of [`Clock::Local`].
pub(super) fn local(time: Expr, zone: &ZoneRules) -> Expr {
    Udf::Clock(Clock::Local(zone.name.to_string())).call(vec![time])
}

/// A call of [`Clock::Instant`].
pub(super) fn placed(arguments: Vec<Expr>, zone: &ZoneRules) -> Expr {
    Udf::Clock(Clock::Instant(zone.name.to_string())).call(arguments)
}

pub(super) fn text_of(literal: &Expr) -> Option<&str> {
    literal.as_literal()?.try_as_str()?
}

impl Times<'_> {
    pub fn data_type(self, expr: &Expr) -> DataType {
        expr.get_type(self.schema)
            .map_or(DataType::Null, |own| values_of(&own).clone())
    }

    pub fn kind(self, expr: &Expr) -> Option<Time> {
        let is_number = |argument: &Expr| self.data_type(argument).is_numeric();
        Some(match (self.data_type(expr), expr) {
            (DataType::Timestamp(_, Some(zone)), _) => Time::Zoned(zone),
            (DataType::Timestamp(..), Expr::Cast(cast)) if is_number(&cast.expr) => Time::FromEpoch,
            (DataType::Timestamp(..), Expr::ScalarFunction(call))
                if ["now", "from_unixtime"].contains(&call.name())
                    || (call.name().starts_with("to_timestamp") && is_number(&call.args[0])) =>
            {
                Time::FromEpoch
            }
            (DataType::Timestamp(..) | DataType::Date32 | DataType::Date64, _) => Time::Local,
            (text, _) if text.is_string() => Time::Text,
            _ => return None,
        })
    }

    /// The zone on whose clocks a zoned time is read: that of its `AT TIME ZONE`, of the run, or of its type.
    pub fn zone_of(self, expr: &Expr) -> Option<ZoneRules> {
        let Time::Zoned(own) = self.kind(expr)? else {
            return None;
        };
        let is_placed = matches!(expr, Expr::Cast(_)) || Udf::called_by(expr).is_some();
        self.zone
            .filter(|_| !is_placed)
            .cloned()
            .or_else(|| ZoneRules::of(&own))
    }

    /// The same instant, or the instant at which the clocks of `zone` show it, in a type of that zone.
    pub fn in_zone(self, expr: Expr, zone: &ZoneRules) -> Expr {
        let labelled = |expr: Expr, name: Arc<str>| match self.data_type(&expr) {
            DataType::Timestamp(unit, own) if own.as_ref() != Some(&name) => {
                cast(expr, DataType::Timestamp(unit, Some(name)))
            }
            _ => expr,
        };
        let name = Arc::clone(&zone.name);
        match (self.kind(&expr), expr) {
            (Some(Time::Zoned(_)), expr) => labelled(expr, name),
            (Some(Time::FromEpoch), expr) => labelled(labelled(expr, "+00:00".into()), name),
            // The cast would drop an offset in the text.
            (Some(Time::Local), Expr::Cast(Cast { expr, field }))
                if self.kind(&expr) == Some(Time::Text)
                    && matches!(field.data_type(), DataType::Timestamp(..)) =>
            {
                self.in_zone(*expr, zone)
            }
            (Some(Time::Local | Time::Text), expr) => {
                let written = text_of(&expr).and_then(WrittenTime::read);
                let constant =
                    written.and_then(|written| timestamp(written.instant_in(zone), Some(name)));
                constant.unwrap_or_else(|| placed(vec![expr], zone))
            }
            (None, expr) => expr,
        }
    }

    /// Gives times that meet the same notion of a zone.
    pub fn unify(self, operands: &mut [&mut Expr]) -> Result<()> {
        let kinds: Vec<_> = operands.iter().map(|operand| self.kind(operand)).collect();
        let zoned = |wanted: fn(&Expr) -> bool| {
            operands
                .iter()
                .zip(&kinds)
                .find(|(operand, kind)| matches!(kind, Some(Time::Zoned(_))) && wanted(operand))
        };
        let column = zoned(Expr::any_column_refs).map(|(operand, _)| Expr::clone(operand));
        let has_local = kinds.contains(&Some(Time::Local));
        let has_offset = |operand: &&mut Expr| {
            text_of(operand)
                .and_then(WrittenTime::read)
                .is_some_and(|time| time.has_offset)
        };
        let zone = match zoned(Expr::any_column_refs).or(zoned(|_| true)) {
            Some((operand, _)) => self.zone_of(operand),
            None => self
                .zone
                .filter(|_| has_local && operands.iter().any(has_offset))
                .cloned(),
        };

        for (operand, kind) in operands.iter_mut().zip(kinds) {
            match (kind, &zone) {
                (None | Some(Time::Zoned(_)), _) => {}
                (Some(Time::Local), Some(_))
                    if self.zone.is_none() && operand.any_column_refs() =>
                {
                    if let Some(column) = &column {
                        return plan_err!(
                            "{} has a time zone and {} has none: place the zoneless one with `timezone`, or with \
                             AT TIME ZONE",
                            column.human_display(),
                            operand.human_display()
                        );
                    }
                }
                (_, Some(zone)) => **operand = self.in_zone(Expr::clone(operand), zone),
                (Some(Time::Text), None) if has_local => {
                    if let Some(constant) = local_constant(operand) {
                        **operand = constant;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// A literal with a time of day, as a timestamp without a zone. DataFusion would want its seconds, and against
/// a date would cut its time of day off.
pub(super) fn local_constant(literal: &Expr) -> Option<Expr> {
    let text = text_of(literal).filter(|text| text.contains(':'))?;
    timestamp(WrittenTime::read(text)?.nanos, None)
}
