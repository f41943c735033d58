//! Reads bounds on the distance between two times out of ordinary SQL comparisons.
//!
//! Everything here answers `None` where it cannot be sure what DataFusion would compute.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, cast};

use crate::expression::as_whole_sum;

const DAY: i128 = 86_400_000_000_000;

/// The step of a time type: in nanoseconds, or 1 for an integer.
pub(crate) fn step_of(data_type: &DataType) -> Option<i128> {
    match data_type {
        DataType::Timestamp(TimeUnit::Second, _) => Some(1_000_000_000),
        DataType::Timestamp(TimeUnit::Millisecond, _) => Some(1_000_000),
        DataType::Timestamp(TimeUnit::Microsecond, _) => Some(1_000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Int64 => Some(1),
        DataType::Date32 => Some(DAY),
        _ => None,
    }
}

/// A constant length, as whole days and the rest.
pub(crate) fn length_of(expr: &Expr) -> Option<(i128, i128)> {
    Some(match expr.as_literal()? {
        ScalarValue::IntervalMonthDayNano(Some(v)) if v.months == 0 => {
            (i128::from(v.days) * DAY, v.nanoseconds.into())
        }
        ScalarValue::IntervalDayTime(Some(v)) => (
            i128::from(v.days) * DAY,
            i128::from(v.milliseconds) * 1_000_000,
        ),
        ScalarValue::DurationSecond(Some(v)) => (0, i128::from(*v) * 1_000_000_000),
        ScalarValue::DurationMillisecond(Some(v)) => (0, i128::from(*v) * 1_000_000),
        ScalarValue::DurationMicrosecond(Some(v)) => (0, i128::from(*v) * 1_000),
        ScalarValue::DurationNanosecond(Some(v)) => (0, (*v).into()),
        // A larger number could make the integer arithmetic wrap for ordinary times.
        ScalarValue::Int64(Some(v)) if v.unsigned_abs() < 1 << 60 => (0, (*v).into()),
        _ => return None,
    })
}

/// What is under a cast that changes only a timestamp's unit, or the zone that it is shown in.
pub(crate) fn under_unit_cast<'a>(expr: &'a Expr, schema: &DFSchema) -> Option<&'a Expr> {
    let Expr::Cast(outer) = expr else { return None };
    match (outer.expr.get_type(schema).ok()?, outer.field.data_type()) {
        (DataType::Timestamp(_, from), DataType::Timestamp(_, to))
            if from.is_some() == to.is_some() =>
        {
            Some(&outer.expr)
        }
        _ => None,
    }
}

/// An expression that equals `base + offset`, give or take `slack`.
struct Shifted {
    base: Expr,
    offset: i128,
    slack: i128,
}

fn shifted(expr: &Expr, schema: &DFSchema) -> Option<Shifted> {
    let data_type = expr.get_type(schema).ok()?;
    let step = step_of(&data_type)?;
    if let Some(inner) = under_unit_cast(expr, schema) {
        let (inner, inner_step) = (
            shifted(inner, schema)?,
            step_of(&inner.get_type(schema).ok()?)?,
        );
        // Cutting digits off does not commute with adding.
        let cut = if step > inner_step && inner.offset != 0 {
            2 * step
        } else {
            0
        };
        return Some(Shifted {
            base: cast(inner.base, data_type),
            slack: inner.slack + cut,
            ..inner
        });
    }
    let sum = as_whole_sum(expr);
    let (time, sign, (days, rest)) = match sum.as_ref().unwrap_or(expr) {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Plus,
            right,
        }) if length_of(left).is_some() => (right, 1, length_of(left)?),
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Plus,
            right,
        }) if length_of(right).is_some() => (left, 1, length_of(right)?),
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Minus,
            right,
        }) if length_of(right).is_some() => (left, -1, length_of(right)?),
        _ => {
            return Some(Shifted {
                base: expr.clone(),
                offset: 0,
                slack: 0,
            });
        }
    };
    let clock_changes = matches!(&data_type, DataType::Timestamp(_, Some(zone)) if !zone.starts_with(['+', '-']) && &**zone != "UTC");
    if (days != 0 && clock_changes) || time.get_type(schema).ok()? != data_type {
        return None;
    }
    let inner = shifted(time, schema)?;
    let rounding = if rest % step == 0 { 0 } else { 2 * step };
    Some(Shifted {
        offset: inner.offset + sign * (days + rest),
        slack: inner.slack + rounding,
        ..inner
    })
}

/// `lower <= later - earlier <= upper`, which a comparison implies.
pub(crate) struct Bound {
    pub later: Expr,
    pub earlier: Expr,
    pub lower: Option<i128>,
    pub upper: Option<i128>,
    /// The comparison says no more than this.
    pub exact: bool,
}

impl Bound {
    pub fn reversed(self) -> Self {
        let (lower, upper) = (
            self.upper.map(|upper| -upper),
            self.lower.map(|lower| -lower),
        );
        Self {
            later: self.earlier,
            earlier: self.later,
            lower,
            upper,
            exact: self.exact,
        }
    }

    pub fn of(comparison: &Expr, schema: &DFSchema) -> Option<Self> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = comparison else {
            return None;
        };
        let (left, op, right) = if left.as_literal().is_some() {
            (right, op.swap()?, left)
        } else {
            (left, *op, right)
        };
        let (later, earlier, limit, absolute) = match length_of(right) {
            // Intervals compare field by field, so that a day is longer than any number of hours.
            Some((0, limit)) => difference(left, schema)
                .map(|(later, earlier, absolute)| (later, earlier, limit, absolute))?,
            Some(_) => return None,
            None => (*left.clone(), *right.clone(), 0, false),
        };
        let data_type = later.get_type(schema).ok()?;
        if data_type != earlier.get_type(schema).ok()?
            || (data_type == DataType::Date32 && right.as_literal().is_some())
        {
            return None;
        }
        let step = step_of(&data_type)?;
        let later = shifted(&later, schema)?;
        let earlier = shifted(&earlier, schema)?;
        let limit = limit + earlier.offset - later.offset;
        let slack = later.slack + earlier.slack;
        let at_most = |limit: i128| (limit + slack).div_euclid(step) * step;
        let at_least = |limit: i128| -at_most(-limit);
        let (lower, upper) = match op {
            _ if absolute && (later.offset, earlier.offset) != (0, 0) => return None,
            Operator::LtEq => (absolute.then(|| at_least(-limit)), Some(at_most(limit))),
            Operator::Lt => (
                absolute.then(|| at_least(1 - limit)),
                Some(at_most(limit - 1)),
            ),
            Operator::GtEq if !absolute => (Some(at_least(limit)), None),
            Operator::Gt if !absolute => (Some(at_least(limit + 1)), None),
            _ => return None,
        };
        Some(Self {
            later: later.base,
            earlier: earlier.base,
            lower,
            upper,
            exact: slack == 0,
        })
    }
}

/// The two sides of `x - y` or `abs(x - y)`, and whether it is the latter.
fn difference(expr: &Expr, schema: &DFSchema) -> Option<(Expr, Expr, bool)> {
    match as_whole_sum(expr).as_ref().unwrap_or(expr) {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Minus,
            right,
        }) => Some((*left.clone(), *right.clone(), false)),
        Expr::ScalarFunction(call) if call.name() == "abs" => {
            difference(call.args.first()?, schema).map(|(later, earlier, _)| (later, earlier, true))
        }
        Expr::Cast(outer) if matches!(outer.field.data_type(), DataType::Interval(_)) => {
            difference(&outer.expr, schema)
                .filter(|_| matches!(outer.expr.get_type(schema), Ok(DataType::Duration(_))))
        }
        _ => None,
    }
}
