//! Reads one cell as its column's kind.
//!
//! This is the inner loop of reading text, so a [`Value`] and a [`CellProblem`] are both small and `Copy`. Words are
//! made only for a cell that fails.

use arrow::datatypes::TimeUnit;
use datafusion::common::Result;

use crate::source::schema::kind::{
    Kind, Spelling, TimeShape, boolean, common_shape, is_missing_marker, is_number,
};
use crate::source::schema::parse::clock_order::ClockOrder;
use crate::source::schema::parse::numbers::{self, Number, is_infinity};
use crate::source::schema::parse::times::{self, Moment};
use crate::source::schema::problem::{Advice, CellProblem};
use crate::source::schema::read_schema::Manner;
use crate::source::schema::record::Form;
use crate::source::schema::type_options::TypeOptions;

#[derive(Clone, Copy)]
pub(crate) enum Value {
    Null,
    Text,
    Boolean(bool),
    Count(i64),
    Decimal(i128),
    Float(f64),
}

/// What becomes of a cell that [`value_of`] refuses. The error is any advice to add to that refusal.
pub(crate) fn in_spite_of(
    cell: &[u8],
    kind: Kind,
    manner: Manner,
    types: &TypeOptions,
) -> Result<Value, Option<Advice>> {
    let is_no_time = match kind {
        Kind::Time { spelling, .. } => {
            matches!(
                types.moment(cell, spelling),
                Err(CellProblem::NoTime | CellProblem::NotThePattern)
            )
        }
        _ => kind == Kind::Null || !is_number(cell) || is_infinity(cell),
    };
    match manner {
        Manner::TolerantTime if is_no_time => Ok(Value::Null),
        Manner::Time if is_infinity(cell) => Ok(Value::Null),
        Manner::End if is_infinity(cell) && cell[0] != b'-' => Ok(Value::Null),
        Manner::Time if is_no_time => Err(Some(Advice::BadTimes)),
        Manner::End if is_no_time => Err(Some(Advice::OpenEnd)),
        _ => Err(None),
    }
}

#[inline]
pub(crate) fn value_of(
    cell: &[u8],
    form: Form,
    kind: Kind,
    types: &TypeOptions,
) -> Result<Value, CellProblem> {
    match kind {
        Kind::DeclaredText if form == Form::EmptyText => Ok(Value::Text),
        Kind::Text | Kind::DeclaredText | Kind::Json => {
            Ok(if cell.is_empty() && form != Form::JsonString {
                Value::Null
            } else {
                Value::Text
            })
        }
        _ if cell.is_empty() || is_missing_marker(cell) => Ok(Value::Null),
        Kind::AsTyped => Ok(Value::Text),
        Kind::Null => Err(CellProblem::ColumnWasEmpty),
        Kind::Boolean => boolean(cell)
            .map(Value::Boolean)
            .ok_or(CellProblem::NoBoolean),
        Kind::Time {
            shape,
            unit,
            spelling,
        } => {
            let by_patterns = || time(types.moment(cell, spelling)?, shape, unit, types);
            iso_time(cell, kind, types)
                .unwrap_or_else(by_patterns)
                .map(Value::Count)
        }
        Kind::Integer { .. } if let Some(whole) = numbers::whole(cell) => Ok(Value::Count(whole)),
        Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float { .. } => {
            number(cell, form, kind)
        }
    }
}

/// The time of a cell, moved into the second pass through a repeated hour if the rows so far call for that.
pub(crate) fn in_order(
    value: Value,
    cell: &[u8],
    kind: Kind,
    types: &TypeOptions,
    order: &mut ClockOrder,
) -> Result<Value, CellProblem> {
    let (Value::Count(count), Kind::Time { unit, spelling, .. }, Some(zone)) =
        (value, kind, &types.zone)
    else {
        return Ok(value);
    };
    let moment @ Moment {
        offset: None,
        abbreviation: None,
        day: Some(_),
        ..
    } = types.moment(cell, spelling)?
    else {
        return Ok(value);
    };
    let seconds = moment.local_seconds();
    let delay = order
        .delay((seconds, moment.nanos), zone.repeat_at(seconds))
        .map_err(CellProblem::Clock)?;
    Ok(Value::Count(count + delay * 1000_i64.pow(unit as u32)))
}

/// A declared number may be spelled in ways that would not have made the column one.
#[inline]
fn number(cell: &[u8], form: Form, kind: Kind) -> Result<Value, CellProblem> {
    let read = |mark| {
        numbers::number(cell, mark)
            .or_else(|| str::from_utf8(cell).ok()?.parse().ok().map(Number::Whole))
    };
    let exact = |mark, places| read(mark)?.exact()?.at(places);
    match kind {
        Kind::Integer { mark } => {
            let is_padded = form == Form::Plain && cell.starts_with(b"0");
            let value = exact(mark, 0)
                .filter(|_| !is_padded)
                .and_then(|units| units.try_into().ok());
            value.map(Value::Count).ok_or(CellProblem::NoInteger)
        }
        Kind::Decimal {
            mark,
            precision,
            places,
            ..
        } => {
            let fits = |units: &i128| units.unsigned_abs() < 10_u128.pow(precision.into());
            let problem = CellProblem::NoDecimal;
            exact(mark, places.into())
                .filter(fits)
                .map(Value::Decimal)
                .ok_or(problem)
        }
        _ => {
            let value = kind
                .mark()
                .and_then(read)
                .map(Number::float)
                .or_else(|| str::from_utf8(cell).ok()?.parse().ok());
            // Digits alone would lose the sign of `-0.0`.
            let is_negative = cell[0] == b'-' || cell.starts_with(numbers::MINUS.as_bytes());
            let signed = value.map(|value| value.copysign(if is_negative { -1.0 } else { 1.0 }));
            signed.map(Value::Float).ok_or(CellProblem::NoFloat)
        }
    }
}

/// A time in the commonest form, which never leaves the registers. `None` for any other cell or kind.
#[inline(always)]
pub(super) fn iso_time(
    cell: &[u8],
    kind: Kind,
    types: &TypeOptions,
) -> Option<Result<i64, CellProblem>> {
    match kind {
        Kind::Time {
            shape,
            unit,
            spelling,
        } if spelling != Spelling::Pattern => Some(time(times::iso(cell)?, shape, unit, types)),
        _ => None,
    }
}

#[inline(always)]
fn time(
    moment: Moment,
    shape: TimeShape,
    unit: TimeUnit,
    types: &TypeOptions,
) -> Result<i64, CellProblem> {
    if shape == TimeShape::Date {
        let day = moment.day.filter(|_| moment.clock.is_none());
        return day.map(i64::from).ok_or(CellProblem::NoDate);
    }
    if shape == TimeShape::ZonedDate && moment.clock.is_some() {
        return Err(CellProblem::NoDate);
    }
    common_shape(shape, types.shape(moment))?;
    let (per_second, nanos_each) = [
        (1, 1_000_000_000),
        (1_000, 1_000_000),
        (1_000_000, 1_000),
        (1_000_000_000, 1),
    ][unit as usize];
    if !moment.nanos.is_multiple_of(nanos_each) {
        return Err(CellProblem::TooFine);
    }
    let count =
        i128::from(types.seconds(moment)?) * per_second + i128::from(moment.nanos / nanos_each);
    count.try_into().or(Err(CellProblem::TooFar))
}
