//! Time columns into ticks, and ticks back into columns.
//!
//! Each input's times are converted once, when its batch is prepared. The way back is for what the join computes
//! itself: gaps, the edges of windows, and times in messages. A time too large for 64 bits is an error.

use std::fmt::LowerExp;
use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, make_array};
use arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int64Type, TimeUnit,
    UInt64Type,
};
use arrow::util::display::array_value_to_string;
use datafusion::common::{DataFusionError, Result, ScalarValue};

use super::scale::{Axis, FLOAT_PLACES, TimeColumn, TimeScale};
use crate::columnar::keys::common_type::values_of;
use crate::columnar::strict_cast::strict_cast;
use crate::error::Overflow;
use crate::joiner::saturated;
use crate::spec::Side;

impl TimeScale {
    /// NULL for a time that is NULL, NaN or infinite.
    pub fn ticks(&self, column: &TimeColumn, times: &ArrayRef) -> Result<Int64Array> {
        let times = plain_times(column, times)?;
        let factor = power_of_ten(self.places - column.places);
        if let Some(ticks) = counts_times(&times, factor)? {
            return Ok(ticks);
        }
        let fit = |(row, value): (usize, Option<i128>)| {
            let tick = value
                .map(|value| i64::try_from(value.saturating_mul(factor)))
                .transpose();
            tick.map_err(|_| self.too_large(column, &times, row))
        };
        wide_values(column, &times)?
            .into_iter()
            .enumerate()
            .map(fit)
            .collect()
    }

    /// The first tick at or after each time. One beyond all ticks is NULL, like one that never comes.
    pub fn end_ticks(&self, column: &TimeColumn, times: &ArrayRef) -> Result<Int64Array> {
        let times = plain_times(column, times)?;
        let up = power_of_ten(self.places - column.places);
        let down = power_of_ten(column.places - self.places);
        if down == 1
            && let Some(ticks) = counts_times(&times, up)?
        {
            return Ok(ticks);
        }
        let fit = |value: Option<i128>| {
            let scaled = value?.saturating_mul(up);
            let tick = scaled.div_euclid(down) + i128::from(scaled.rem_euclid(down) != 0);
            i64::try_from(tick.max(i64::MIN.into())).ok()
        };
        Ok(wide_values(column, &times)?.into_iter().map(fit).collect())
    }

    /// The ticks between two neighbouring values of a column.
    pub fn step_of(&self, column: &TimeColumn) -> i128 {
        power_of_ten(self.places - column.places)
    }

    /// `None` if the value is no time, or is one that ticks only come close to.
    pub fn exact_tick(&self, side: Side, value: &ScalarValue) -> Option<i64> {
        let column = Some(self.column(side)).filter(|column| column.axis != Axis::Float)?;
        self.ticks(column, &value.to_array().ok()?)
            .ok()?
            .iter()
            .next()?
    }

    /// The greatest value of a side's time column, which is of `data_type`, that is not after `tick`.
    pub fn value_until(&self, side: Side, tick: i128, data_type: &DataType) -> Option<ScalarValue> {
        let column = Some(self.column(side))
            .filter(|column| column.axis != Axis::Float && column.dates_in.is_none())?;
        let units = tick.div_euclid(power_of_ten(self.places - column.places));
        let value = match values_of(data_type) {
            DataType::Date32 => ScalarValue::from(i32::try_from(units.div_euclid(86_400)).ok()?),
            DataType::Time32(_) => ScalarValue::from(i32::try_from(units).ok()?),
            DataType::Decimal32(_, scale)
            | DataType::Decimal64(_, scale)
            | DataType::Decimal128(_, scale)
            | DataType::Decimal256(_, scale) => ScalarValue::Decimal128(Some(units), 38, *scale),
            _ => ScalarValue::from(i64::try_from(units).ok()?),
        };
        value
            .cast_to(data_type)
            .ok()
            .filter(|value| !value.is_null())
    }

    pub fn gap_type(&self) -> DataType {
        match self.is_numeric() {
            true => self.number_type(self.gap_places),
            false => DataType::Duration(self.arrow_unit()),
        }
    }

    pub fn gaps(&self, ticks: Int64Array) -> Result<ArrayRef> {
        let places = if self.is_numeric() {
            self.gap_places
        } else {
            self.places.min(9)
        };
        self.column_of(ticks, places, self.gap_type())
    }

    /// The type of a point in time that the join itself works out.
    pub fn point_type(&self) -> DataType {
        match self
            .typed()
            .find(|column| !column.is_number())
            .map(|column| &column.axis)
        {
            None => self.number_type(self.places),
            Some(Axis::Instant(zone)) => {
                DataType::Timestamp(self.arrow_unit(), self.zone.clone().or(zone.clone()))
            }
            // The day's last window ends at 24:00, which is no time of day.
            Some(_) => DataType::Duration(self.arrow_unit()),
        }
    }

    pub fn points(&self, ticks: Int64Array) -> Result<ArrayRef> {
        let places = if self.is_numeric() {
            self.places
        } else {
            self.places.min(9)
        };
        self.column_of(ticks, places, self.point_type())
    }

    /// A tick as a message shows it.
    pub fn show(&self, tick: i64) -> String {
        let point = self.points(Int64Array::from(vec![tick])).ok();
        point
            .and_then(|point| array_value_to_string(&point, 0).ok())
            .unwrap_or_else(|| tick.to_string())
    }

    fn number_type(&self, places: i32) -> DataType {
        let scale = (places - self.unit().unwrap_or(0)).min(38);
        if self.typed().any(|column| column.axis == Axis::Float) {
            DataType::Float64
        } else if scale == 0 && self.typed().all(|column| column.axis == Axis::Integer) {
            DataType::Int64
        } else {
            DataType::Decimal128(scale.max(19) as u8, scale as i8)
        }
    }

    fn arrow_unit(&self) -> TimeUnit {
        match self.places {
            0 => TimeUnit::Second,
            3 => TimeUnit::Millisecond,
            6 => TimeUnit::Microsecond,
            _ => TimeUnit::Nanosecond,
        }
    }

    fn column_of(
        &self,
        mut ticks: Int64Array,
        places: i32,
        data_type: DataType,
    ) -> Result<ArrayRef> {
        if places < self.places {
            let divisor = power_of_ten(self.places - places);
            ticks = ticks.unary(|tick| (i128::from(tick) / divisor) as i64);
        }
        Ok(match data_type {
            DataType::Float64 => {
                let divisor = 10_f64.powi(places - self.unit().unwrap_or(0));
                let whole = power_of_ten(places - self.unit().unwrap_or(0));
                // Above 2^53 a tick is no exact float, so its whole part is split off first.
                let float = |tick: i64| match tick.unsigned_abs() < 1 << 53 {
                    true => tick as f64 / divisor,
                    false => {
                        (i128::from(tick) / whole) as f64
                            + (i128::from(tick) % whole) as f64 / divisor
                    }
                };
                let floats: Float64Array = ticks.unary(float);
                Arc::new(floats)
            }
            DataType::Decimal128(..) => Arc::new(
                ticks
                    .unary::<_, Decimal128Type>(i128::from)
                    .with_data_type(data_type),
            ),
            _ => make_array(
                ticks
                    .into_data()
                    .into_builder()
                    .data_type(data_type)
                    .build()?,
            ),
        })
    }

    fn too_large(&self, column: &TimeColumn, times: &ArrayRef, row: usize) -> DataFusionError {
        let value = array_value_to_string(times, row).unwrap_or_default();
        let is_bare_float = |own: &TimeColumn| own.axis == Axis::Float && own.unit.is_none();
        let hint = if is_bare_float(column) {
            "give `time_unit`, or cast it to an integer"
        } else if self.typed().any(is_bare_float) {
            "give `time_unit`, or cast the floats that it is compared with to integers"
        } else {
            "use a coarser unit for the other time column and the durations, or leave this row out"
        };
        let (label, places) = (&column.label, self.places);
        Overflow(format!(
            "the time {value} in {label} does not fit 64 bits at {places} decimal places: {hint}"
        ))
        .into()
    }
}

fn power_of_ten(exponent: i32) -> i128 {
    10_i128
        .checked_pow(exponent.max(0) as u32)
        .unwrap_or(i128::MAX)
}

/// Without any dictionary, and with dates that are placed in a zone as counts of the column's steps.
fn plain_times(column: &TimeColumn, times: &ArrayRef) -> Result<ArrayRef> {
    let times = strict_cast(times, values_of(times.data_type()))?;
    let Some(zone) = &column.dates_in else {
        return Ok(times);
    };
    let second = power_of_ten(column.places);
    let instant = |local| saturated(zone.first_reaching(local, second));
    let instants = wide_values(column, &times)?
        .into_iter()
        .map(|local| local.map(instant));
    Ok(Arc::new(Int64Array::from_iter(instants)))
}

/// The quick way to ticks, for times that are 64-bit counts and all still fit once they are multiplied.
fn counts_times(times: &ArrayRef, factor: i128) -> Result<Option<Int64Array>> {
    let Some((counts, unit)) = as_counts(times)? else {
        return Ok(None);
    };
    Ok(match i64::try_from(factor.saturating_mul(unit)) {
        Ok(1) => Some(counts),
        Ok(factor) => counts
            .try_unary(|count| count.checked_mul(factor).ok_or(()))
            .ok(),
        Err(_) => None,
    })
}

/// Times that are 64-bit counts, with how many of the column's steps one count stands for.
fn as_counts(times: &ArrayRef) -> Result<Option<(Int64Array, i128)>> {
    let data_type = times.data_type();
    if *data_type == DataType::UInt64 || !(data_type.is_integer() || data_type.is_temporal()) {
        return Ok(None);
    }
    let counts = match data_type {
        DataType::Time32(_) => {
            strict_cast(&strict_cast(times, &DataType::Int32)?, &DataType::Int64)?
        }
        _ => strict_cast(times, &DataType::Int64)?,
    };
    Ok(Some((
        counts.as_primitive::<Int64Type>().clone(),
        if *data_type == DataType::Date32 {
            86_400
        } else {
            1
        },
    )))
}

/// Each time in steps of the column's own places. One too large for even this is the largest there is.
fn wide_values(column: &TimeColumn, times: &ArrayRef) -> Result<Vec<Option<i128>>> {
    if let Some((counts, unit)) = as_counts(times)? {
        return Ok(counts
            .iter()
            .map(|count| Some(i128::from(count?) * unit))
            .collect());
    }
    let places = FLOAT_PLACES - column.unit.unwrap_or(0);
    Ok(match times.data_type() {
        DataType::UInt64 => times
            .as_primitive::<UInt64Type>()
            .iter()
            .map(|count| count.map(i128::from))
            .collect(),
        DataType::Float64 => {
            let finite = times
                .as_primitive::<Float64Type>()
                .iter()
                .map(|v| v.filter(|v| v.is_finite()));
            finite
                .map(|v| v.map(|v| short_decimal(v, places).unwrap_or_else(|| rounded(v, places))))
                .collect()
        }
        DataType::Float32 | DataType::Float16 => {
            let floats = strict_cast(times, &DataType::Float32)?;
            let finite = floats
                .as_primitive::<Float32Type>()
                .iter()
                .map(|v| v.filter(|v| v.is_finite()));
            finite.map(|v| v.map(|v| rounded(v, places))).collect()
        }
        DataType::Decimal256(..) => {
            let narrow = |v: arrow::datatypes::i256| {
                v.to_i128().unwrap_or(if v.is_negative() {
                    i128::MIN
                } else {
                    i128::MAX
                })
            };
            times
                .as_primitive::<Decimal256Type>()
                .iter()
                .map(|v| v.map(narrow))
                .collect()
        }
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale) => strict_cast(times, &DataType::Decimal128(38, *scale))?
            .as_primitive::<Decimal128Type>()
            .iter()
            .collect(),
        _ => vec![None; times.len()],
    })
}

/// The quick way for a float that some decimal of at most 15 digits and 3 places rounds to: that
/// decimal is its shortest text.
fn short_decimal(value: f64, places: i32) -> Option<i128> {
    let thousandths = (value * 1e3).round();
    let exact = places >= 3 && thousandths.abs() < 1e15 && thousandths / 1e3 == value;
    exact.then(|| i128::from(thousandths as i64) * power_of_ten(places - 3))
}

/// The float's shortest decimal text, rounded to `places`, halves to even.
fn rounded(value: impl LowerExp, places: i32) -> i128 {
    let mut buffer = [0_u8; 32];
    let mut unwritten = &mut buffer[..];
    write!(unwritten, "{value:e}").expect("a float's exponent form has at most 24 characters");
    let len = 32 - unwritten.len();
    let text = std::str::from_utf8(&buffer[..len]).unwrap_or_default();
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let digits = mantissa.bytes().filter(u8::is_ascii_digit);
    let (units, count) = digits.fold((0, 0), |(units, count), digit| {
        (units * 10 + i128::from(digit - b'0'), count + 1)
    });
    let shift = exponent.parse().unwrap_or(0) - (count - 1) + places;
    let divisor = power_of_ten(-shift);
    let (whole, rest) = (units / divisor, units % divisor);
    let up = 2 * rest > divisor || (2 * rest == divisor && whole % 2 == 1);
    let magnitude = (whole + i128::from(up)).saturating_mul(power_of_ten(shift));
    if mantissa.starts_with('-') {
        -magnitude
    } else {
        magnitude
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_is_its_shortest_text() {
        assert_eq!(rounded(1305031102.175304_f64, 9), 1_305_031_102_175_304_000);
        assert_eq!(rounded(0.1_f32, 9), 100_000_000);
        assert_eq!(rounded(0.1_f64 + 0.2, 9), 300_000_000);
        assert_eq!(
            [rounded(-2.5, 0), rounded(3.5, 0), rounded(1e-300, 9)],
            [-2, 4, 0]
        );
        assert_eq!(rounded(f64::MAX, 9), i128::MAX);
    }

    #[test]
    fn the_quick_way_agrees() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let value = rng.i64(-1 << 45..1 << 45) as f64 / 1e3;
            assert_eq!(short_decimal(value, 9), Some(rounded(value, 9)), "{value}");
        }
    }
}
