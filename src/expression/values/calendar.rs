//! `date_trunc` and its like, on the clocks of the right zone.
//!
//! DataFusion reads the zone off a time's type, by older zone data, and some functions ignore it. So each
//! is given the local time, and what it returns is placed again:
//!
//! ```text
//! date_trunc('day', t)  ─▶  in_zone(date_trunc('day', local_time(t)))
//! ```

use std::sync::Arc;

use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::ScalarValue;
use datafusion::functions::datetime::expr_fn::now;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, Operator, TryCast, binary_expr, cast, lit};

use super::times::{Time, Times, local, local_constant, placed, text_of};
use crate::columnar::ZoneRules;

/// Those of a format that show or read a zone, or count from the epoch.
const ZONE_SPECIFIERS: [&str; 6] = ["%z", "%:", "%#z", "%Z", "%+", "%s"];

fn names_a_zone(format: &Expr) -> bool {
    text_of(format).is_none_or(|format| {
        ZONE_SPECIFIERS
            .iter()
            .any(|specifier| format.contains(specifier))
    })
}

fn interval_in(literal: &Expr) -> Option<IntervalMonthDayNano> {
    match literal.as_literal()? {
        ScalarValue::IntervalMonthDayNano(interval) => *interval,
        _ => None,
    }
}

/// `None` where DataFusion's own result is right.
pub(super) fn rewrite(expr: &Expr, times: Times) -> Option<Expr> {
    if let Some(zone) = times
        .zone
        .filter(|_| times.kind(expr) == Some(Time::FromEpoch))
    {
        return Some(times.in_zone(expr.clone(), zone));
    }
    match expr {
        Expr::Cast(Cast { expr: time, field }) => of_cast(time, field.data_type(), times),
        // Text that is no time must stay NULL, so DataFusion reads it.
        Expr::TryCast(TryCast { expr: time, field }) => {
            match (times.kind(time)?, field.data_type()) {
                (Time::Text, DataType::Timestamp(unit, None)) => {
                    let zoned = DataType::Timestamp(*unit, Some(Arc::clone(&times.zone?.name)));
                    Some(Expr::TryCast(TryCast::new(time.clone(), zoned)))
                }
                (Time::Text, _) => None,
                (_, data_type) => of_cast(time, data_type, times),
            }
        }
        Expr::ScalarFunction(call) => of_call(call, times),
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Plus | Operator::Minus),
            right,
        }) => {
            let (time, interval) = match interval_in(left) {
                Some(interval) if *op == Operator::Plus => (right, interval),
                _ => (left, interval_in(right)?),
            };
            let zone =
                foreign_zone(time, times).filter(|_| (interval.months, interval.days) != (0, 0))?;
            let length =
                |months, days, nanos| lit(ScalarValue::new_interval_mdn(months, days, nanos));
            let on_calendar = binary_expr(
                local(*time.clone(), &zone),
                *op,
                length(interval.months, interval.days, 0),
            );
            Some(binary_expr(
                placed(vec![on_calendar], &zone),
                *op,
                length(0, 0, interval.nanoseconds),
            ))
        }
        _ => None,
    }
}

/// The zone of a time, unless that is just the fixed offset in its type, which DataFusion gets right.
fn foreign_zone(time: &Expr, times: Times) -> Option<ZoneRules> {
    let zone = times.zone_of(time)?;
    let is_own = matches!(times.kind(time)?, Time::Zoned(own) if ZoneRules::of(&own).is_some_and(|own| {
        own.is_fixed() && own.offset_at(0) == zone.offset_at(0)
    }));
    (!zone.is_fixed() || !is_own).then_some(zone)
}

fn of_cast(time: &Expr, to: &DataType, times: Times) -> Option<Expr> {
    match (times.kind(time)?, to) {
        (kind, DataType::Timestamp(_, Some(named))) => {
            let zone = ZoneRules::of(named)?;
            let time = match kind {
                Time::Zoned(_) => return None,
                _ => times.in_zone(time.clone(), &zone),
            };
            Some(cast(time, to.clone()))
        }
        (Time::Text, DataType::Timestamp(_, None)) if times.zone.is_none() => local_constant(time),
        (_, DataType::Timestamp(_, None)) => Some(times.in_zone(time.clone(), times.zone?)),
        (
            Time::Zoned(_),
            DataType::Date32 | DataType::Date64 | DataType::Time32(_) | DataType::Time64(_),
        ) => Some(cast(
            local(time.clone(), &foreign_zone(time, times)?),
            to.clone(),
        )),
        (Time::Zoned(_), text) if text.is_string() => Some(cast(
            times.in_zone(time.clone(), &foreign_zone(time, times)?),
            to.clone(),
        )),
        _ => None,
    }
}

fn of_call(call: &ScalarFunction, times: Times) -> Option<Expr> {
    let with = |place: usize, argument: Expr| {
        let mut call = call.clone();
        call.args[place] = argument;
        Expr::ScalarFunction(call)
    };
    let on_clock = |place: usize| {
        let zone = foreign_zone(call.args.get(place)?, times)?;
        Some((with(place, local(call.args[place].clone(), &zone)), zone))
    };
    let word = call
        .args
        .first()
        .and_then(text_of)
        .unwrap_or_default()
        .trim_matches(['\'', '"'])
        .to_lowercase();

    match (call.name(), &call.args[..]) {
        ("current_date" | "current_time", []) => {
            let data_type = times.data_type(&Expr::ScalarFunction(call.clone()));
            Some(cast(local(now(), times.zone?), data_type))
        }
        ("date_part", [_, time]) if word == "epoch" => Some(with(
            1,
            times.in_zone(
                time.clone(),
                times
                    .zone
                    .filter(|_| times.kind(time) == Some(Time::Local))?,
            ),
        )),
        ("to_unixtime", [time]) => Some(with(0, times.in_zone(time.clone(), times.zone?))),
        ("date_part", _) => on_clock(1).map(|(call, _)| call),
        ("to_char", [time, format]) if names_a_zone(format) => Some(with(
            0,
            times.in_zone(time.clone(), &foreign_zone(time, times)?),
        )),
        ("to_char" | "to_date" | "to_time", _) => on_clock(0).map(|(call, _)| call),
        ("to_local_time", [time]) => Some(local(time.clone(), &foreign_zone(time, times)?)),
        ("date_trunc", [_, time]) => {
            // The two passes through a repeated hour are different hours, but parts of one day.
            let is_within_day = ["hour", "minute", "second"]
                .iter()
                .any(|unit| word.contains(unit));
            let (truncated, zone) = on_clock(1)?;
            Some(placed(
                [truncated]
                    .into_iter()
                    .chain(is_within_day.then(|| time.clone()))
                    .collect(),
                &zone,
            ))
        }
        // Without a zone for the run its bins stay UTC's, as those of the tumbling join do.
        ("date_bin", [stride, time, origin @ ..]) => {
            let zone = times
                .zone
                .and(times.zone_of(time))
                .filter(|zone| !zone.is_utc())?;
            let length = interval_in(stride)
                .or_else(|| parse_interval_month_day_nano(text_of(stride)?).ok());
            let is_within_day = length.is_some_and(|length| (length.months, length.days) == (0, 0));
            let on_clock = |time: &Expr| local(times.in_zone(time.clone(), &zone), &zone);
            let arguments = [stride.clone(), on_clock(time)]
                .into_iter()
                .chain(origin.iter().map(on_clock));
            let binned = call.func.call(arguments.collect());
            Some(placed(
                [binned]
                    .into_iter()
                    .chain(is_within_day.then(|| time.clone()))
                    .collect(),
                &zone,
            ))
        }
        (name, [time, formats @ ..]) if name.starts_with("to_timestamp") => {
            let (zone, own) = (times.zone?, Expr::ScalarFunction(call.clone()));
            let DataType::Timestamp(unit, None) = times.data_type(&own) else {
                return None;
            };
            let zoned = DataType::Timestamp(unit, Some(Arc::clone(&zone.name)));
            Some(match formats {
                [] => cast(times.in_zone(time.clone(), zone), zoned),
                _ if formats.iter().any(names_a_zone) => cast(
                    cast(own, DataType::Timestamp(unit, Some("+00:00".into()))),
                    zoned,
                ),
                _ => placed(vec![own], zone),
            })
        }
        _ => None,
    }
}
