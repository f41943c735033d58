//! Debezium's own encodings of times and decimals, which a message's schema names.
//!
//! A date is a count of days, a timestamp one of milliseconds or finer, and a decimal the bytes of its digits as a whole
//! number. Without a schema nothing tells them from plain numbers and text, so they stay as they are.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::TimeUnit::{self, Microsecond, Millisecond, Nanosecond};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use arrow::error::ArrowError;
use chrono::{DateTime, Timelike, Utc};
use num_bigint::BigInt;

use crate::columnar::strict_cast;

const DAY: i64 = 86_400;
/// PostgreSQL's limit. It keeps a damaged scale from asking for gigabytes of zeros.
const MOST_PLACES: u32 = 131_072;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Date,
    TimeOfDay(TimeUnit),
    Local(TimeUnit),
    /// Kafka Connect's own timestamp, in milliseconds.
    Instant,
    /// ISO text with an offset.
    Zoned,
    /// Its scale is in the schema.
    Decimal,
    /// A record of a scale and a value.
    VariableDecimal,
}

impl Encoding {
    pub fn named(name: &str) -> Option<Self> {
        let name = ["io.debezium.", "org.apache.kafka.connect."]
            .iter()
            .find_map(|start| name.strip_prefix(start))?;
        Some(match name {
            "time.Date" | "data.Date" => Self::Date,
            "time.Time" | "data.Time" => Self::TimeOfDay(Millisecond),
            "time.MicroTime" => Self::TimeOfDay(Microsecond),
            "time.NanoTime" => Self::TimeOfDay(Nanosecond),
            "time.Timestamp" => Self::Local(Millisecond),
            "time.MicroTimestamp" => Self::Local(Microsecond),
            "time.NanoTimestamp" => Self::Local(Nanosecond),
            "data.Timestamp" => Self::Instant,
            "time.ZonedTimestamp" => Self::Zoned,
            "data.Decimal" => Self::Decimal,
            "data.VariableScaleDecimal" => Self::VariableDecimal,
            _ => return None,
        })
    }

    /// A column that Avro's own logical types have already decoded stays as it is.
    pub fn decode(self, values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let counts = || {
            strict_cast(values, &DataType::Int64).map(|all| all.as_primitive::<Int64Type>().clone())
        };
        let timestamps = |unit, zone| {
            let counts = finite(&counts()?, |count| count.div_euclid(per_second(unit)));
            strict_cast(&counts, &DataType::Timestamp(unit, zone))
        };
        match (self, values.data_type()) {
            (Self::Zoned, DataType::Utf8) => zoned(values.as_string()),
            (Self::VariableDecimal, DataType::Struct(_)) => variable_decimals(values),
            (_, other) if !other.is_integer() => Ok(Arc::clone(values)),
            (Self::Date, _) => strict_cast(
                &finite(&counts()?, |days| days.saturating_mul(DAY)),
                &DataType::Date32,
            ),
            (Self::TimeOfDay(unit), _) => times_of_day(&counts()?, unit),
            (Self::Local(unit), _) => timestamps(unit, None),
            (Self::Instant, _) => timestamps(Millisecond, Some("UTC".into())),
            _ => Ok(Arc::clone(values)),
        }
    }
}

fn per_second(unit: TimeUnit) -> i64 {
    1000_i64.pow(unit as u32)
}

/// PostgreSQL's `infinity` comes as a count beyond every calendar, and becomes NULL.
fn finite(counts: &Int64Array, seconds: impl Fn(i64) -> i64) -> Int64Array {
    counts.unary_opt(|count| DateTime::from_timestamp(seconds(count), 0).map(|_| count))
}

/// MySQL's `TIME` may also be a length of up to 838 hours, which only text can show.
fn times_of_day(counts: &Int64Array, unit: TimeUnit) -> Result<ArrayRef, ArrowError> {
    let second = per_second(unit);
    if counts
        .iter()
        .flatten()
        .all(|count| (0..DAY * second).contains(&count))
    {
        return match unit {
            Millisecond => strict_cast(
                &strict_cast(counts, &DataType::Int32)?,
                &DataType::Time32(unit),
            ),
            _ => strict_cast(counts, &DataType::Time64(unit)),
        };
    }
    let text = |count: i64| {
        let (whole, part) = ((count / second).abs(), (count % second).abs());
        let (sign, places) = (if count < 0 { "-" } else { "" }, 3 * unit as usize);
        let clock = format!(
            "{sign}{:02}:{:02}:{:02}",
            whole / 3600,
            whole / 60 % 60,
            whole % 60
        );
        match part {
            0 => clock,
            _ => format!("{clock}.{part:0places$}"),
        }
    };
    Ok(Arc::new(StringArray::from_iter(
        counts.iter().map(|count| count.map(text)),
    )))
}

/// In microseconds, which reach the year 9999, unless a time has more digits.
fn zoned(texts: &StringArray) -> Result<ArrayRef, ArrowError> {
    let finite = texts
        .iter()
        .map(|text| text.filter(|text| !text.ends_with("infinity")));
    let texts = StringArray::from_iter(finite);
    let is_finer =
        |text| string_to_datetime(&Utc, text).is_ok_and(|time| time.nanosecond() % 1000 != 0);
    let unit = match texts.iter().flatten().any(is_finer) {
        true => Nanosecond,
        false => Microsecond,
    };
    strict_cast(&texts, &DataType::Timestamp(unit, Some("UTC".into())))
}

/// With as many places as the longest has, or as text if that takes more than 38 digits.
fn variable_decimals(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let records = values.as_struct();
    let scales = records
        .column_by_name("scale")
        .and_then(|own| own.as_primitive_opt::<Int32Type>());
    let digits = records
        .column_by_name("value")
        .and_then(|own| own.as_binary_opt::<i32>());
    let (Some(scales), Some(digits)) = (scales, digits) else {
        return Ok(Arc::clone(values));
    };
    let rows = || (0..records.len()).map(|row| records.is_valid(row).then_some(row));
    let texts = rows().map(|row| {
        row.map(|row| decimal_text(digits.value(row), scales.value(row)))
            .transpose()
    });
    let texts = texts.collect::<Result<StringArray, _>>()?;
    let places = rows()
        .flatten()
        .map(|row| scales.value(row))
        .max()
        .unwrap_or(0)
        .max(0);
    let decimals = i8::try_from(places).ok().filter(|places| *places <= 38);
    let decimals =
        decimals.and_then(|places| strict_cast(&texts, &DataType::Decimal128(38, places)).ok());
    Ok(decimals.unwrap_or_else(|| Arc::new(texts)))
}

/// `digits` are a whole number in two's complement, with the highest byte first.
pub(super) fn decimal_text(digits: &[u8], scale: i32) -> Result<String, ArrowError> {
    if scale.unsigned_abs() > MOST_PLACES {
        return Err(ArrowError::ParseError(format!(
            "no decimal has the scale {scale}"
        )));
    }
    let whole = BigInt::from_signed_bytes_be(digits).to_string();
    let (sign, whole) = whole.split_at(usize::from(whole.starts_with('-')));
    let places = scale.unsigned_abs() as usize;
    if scale <= 0 {
        let zeros = "0".repeat(if whole == "0" { 0 } else { places });
        return Ok(format!("{sign}{whole}{zeros}"));
    }
    let padded = "0".repeat((places + 1).saturating_sub(whole.len())) + whole;
    let (before, after) = padded.split_at(padded.len() - places);
    Ok(format!("{sign}{before}.{after}"))
}

#[cfg(test)]
mod tests {
    use arrow::util::display::array_value_to_string;

    use super::*;

    #[test]
    fn decimals_have_their_sign_and_their_places() {
        for (digits, scale, text) in [
            (&[0x04, 0xe2][..], 2, "12.50"),
            (&[0xfb], 3, "-0.005"),
            (&[0x00, 0x80], 0, "128"),
            (&[0x07], -2, "700"),
            (&[0x00], -2, "0"),
        ] {
            assert_eq!(decimal_text(digits, scale).unwrap(), text);
        }
        assert!(decimal_text(&[1], i32::MIN).is_err());
    }

    #[test]
    fn counts_become_the_times_that_their_names_say() {
        for (name, count, text) in [
            ("Date", -1, "1969-12-31"),
            ("Date", -2_147_472_692, ""),
            ("Time", 45_296_789, "12:34:56.789"),
            ("MicroTime", 360_000_000_001, "100:00:00.000001"),
            ("MicroTime", -1_000_000, "-00:00:01"),
            (
                "MicroTimestamp",
                1_529_507_596_945_104,
                "2018-06-20T15:13:16.945104",
            ),
            ("MicroTimestamp", 9_223_372_036_825_200_000, ""),
        ] {
            let encoding = Encoding::named(&format!("io.debezium.time.{name}")).unwrap();
            let decoded = encoding.decode(&(Arc::new(Int64Array::from(vec![count])) as _));
            assert_eq!(array_value_to_string(&decoded.unwrap(), 0).unwrap(), text);
        }
    }
}
