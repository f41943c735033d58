//! Values as text. The common types are written by hand, since Arrow's formatter is several times slower.
//!
//! CSV and the table for a terminal take all their cells from here, and JSON Lines some, so a time looks the same in
//! each. What is written reads back as the same value.

use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Decimal128Type, Field, Int64Type, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{Datelike, NaiveDate};
use datafusion::common::Result;

use crate::columnar::{TRIM_ZEROS, ZoneRules, strict_cast};

enum Values<'a> {
    Text(&'a arrow::array::StringViewArray),
    Integer(&'a [i64]),
    Decimal {
        units: &'a [i128],
        places: u32,
        trim: bool,
    },
    Seconds {
        counts: ScalarBuffer<i64>,
        places: u32,
    },
    Timestamp {
        counts: ScalarBuffer<i64>,
        places: u32,
        zone: Option<ZoneRules>,
    },
    Other,
}

pub(crate) struct Cells<'a> {
    values: Values<'a>,
    nulls: Option<NullBuffer>,
    formatter: ArrayFormatter<'a>,
    /// Its text may hold any character.
    pub is_free_text: bool,
    pub is_number: bool,
}

impl<'a> Cells<'a> {
    pub fn new(field: &Field, array: &'a dyn Array) -> Result<Self> {
        let counts = || {
            Ok::<_, arrow::error::ArrowError>(
                strict_cast(array, &DataType::Int64)?
                    .as_primitive::<Int64Type>()
                    .values()
                    .clone(),
            )
        };
        let places = |unit: &TimeUnit| 3 * *unit as u32;
        let values = match array.data_type() {
            DataType::Utf8View => Values::Text(array.as_string_view()),
            DataType::Int64 => Values::Integer(array.as_primitive::<Int64Type>().values()),
            DataType::Decimal128(_, places @ 0..) => {
                let units = array.as_primitive::<Decimal128Type>().values();
                Values::Decimal {
                    units,
                    places: *places as u32,
                    trim: field.metadata().contains_key(TRIM_ZEROS),
                }
            }
            DataType::Duration(unit) => Values::Seconds {
                counts: counts()?,
                places: places(unit),
            },
            DataType::Timestamp(unit, zone) => Values::Timestamp {
                counts: counts()?,
                places: places(unit),
                zone: zone.as_deref().and_then(ZoneRules::of),
            },
            _ => Values::Other,
        };
        let is_number = array.data_type().is_numeric() || matches!(values, Values::Seconds { .. });
        let is_free_text = !(is_number || array.data_type().is_temporal());
        let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL"))?;
        Ok(Self {
            values,
            nulls: array.logical_nulls(),
            formatter,
            is_free_text,
            is_number,
        })
    }

    /// Appends the cell's text, and says whether it has any, as opposed to being NULL.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<bool> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(false);
        }
        match &self.values {
            Values::Text(texts) => out.extend_from_slice(texts.value(row).as_bytes()),
            Values::Integer(values) => {
                out.extend_from_slice(itoa::Buffer::new().format(values[row]).as_bytes())
            }
            Values::Decimal {
                units,
                places,
                trim,
            } => write_decimal(units[row], *places, *trim, out),
            Values::Seconds { counts, places } => {
                write_decimal(counts[row].into(), *places, true, out)
            }
            Values::Timestamp {
                counts,
                places,
                zone,
            } if write_in_zone(counts[row], *places, zone.as_ref(), out).is_some() => {}
            _ => out.write_all(self.formatter.value(row).try_to_string()?.as_bytes())?,
        }
        Ok(true)
    }
}

/// Every kind of text as views, and dictionaries as their values, so that they take the quick paths.
pub(crate) fn simplified(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Dictionary(_, values) => simplified(&strict_cast(array, values)?),
        text if text.is_string() => Ok(strict_cast(array, &DataType::Utf8View)?),
        _ => Ok(array.clone()),
    }
}

fn write_decimal(units: i128, places: u32, trim: bool, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places as usize));
    out.extend((units < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if places > 0 {
        out.push(b'.');
        out.extend(std::iter::repeat_n(b'0', places as usize - fraction.len()));
        out.extend_from_slice(fraction);
        if trim {
            while out.pop_if(|last| *last == b'0').is_some() {}
            out.pop_if(|last| *last == b'.');
        }
    }
}

/// The local time, and its offset if it has a zone. Arrow would go by older zone data.
fn write_in_zone(
    count: i64,
    places: u32,
    zone: Option<&ZoneRules>,
    out: &mut Vec<u8>,
) -> Option<()> {
    let Some(zone) = zone else {
        return write_timestamp(count, places, out);
    };
    let second = 10_i64.pow(places);
    // An offset is written in whole minutes, which the local mean times of long ago are not.
    let minutes = match zone.is_utc() {
        true => 0,
        false => i64::from(zone.offset_at(count.div_euclid(second))) / 60,
    };
    write_timestamp(count.checked_add(minutes * 60 * second)?, places, out)?;
    match (minutes, minutes.abs()) {
        (0, _) => out.push(b'Z'),
        (1.., size) => _ = write!(out, "+{:02}:{:02}", size / 60, size % 60),
        (_, size) => _ = write!(out, "-{:02}:{:02}", size / 60, size % 60),
    }
    Some(())
}

/// As Arrow writes it, for the years 0 to 9999.
fn write_timestamp(count: i64, places: u32, out: &mut Vec<u8>) -> Option<()> {
    let (seconds, nanos) = match places {
        0 => (count, 0),
        3 => (count.div_euclid(1_000), count.rem_euclid(1_000) * 1_000_000),
        6 => (
            count.div_euclid(1_000_000),
            count.rem_euclid(1_000_000) * 1_000,
        ),
        _ => (
            count.div_euclid(1_000_000_000),
            count.rem_euclid(1_000_000_000),
        ),
    };
    let date = NaiveDate::from_epoch_days(seconds.div_euclid(86_400).try_into().ok()?)?;
    let year = u32::try_from(date.year())
        .ok()
        .filter(|year| *year < 10_000)?;
    let clock = seconds.rem_euclid(86_400) as u32;
    let mut text = *b"0000-00-00T00:00:00.000000000";
    let mut put = |end: usize, width: usize, mut value: u32| {
        for digit in text[end - width..end].iter_mut().rev() {
            *digit = b'0' + (value % 10) as u8;
            value /= 10;
        }
    };
    put(4, 4, year);
    put(7, 2, date.month());
    put(10, 2, date.day());
    put(13, 2, clock / 3600);
    put(16, 2, clock / 60 % 60);
    put(19, 2, clock % 60);
    put(29, 9, nanos as u32);
    let len = [(1_000_000_000, 19), (1_000_000, 23), (1_000, 26)]
        .into_iter()
        .find(|(unit, _)| nanos % unit == 0);
    out.extend_from_slice(&text[..len.map_or(29, |(_, len)| len)]);
    Some(())
}

/// Text that cannot command a terminal, or turn its writing direction.
pub(crate) fn printable(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| {
            if is_unsafe(c) {
                c.escape_default().to_string()
            } else {
                c.into()
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, TimestampMicrosecondArray};

    use super::*;

    #[test]
    fn the_quick_paths_write_what_arrow_writes() {
        let mut rng = fastrand::Rng::with_seed(3);
        let values: Vec<i64> = (0..2000)
            .map(|_| rng.i64(..) >> rng.u32(4..64))
            .map(|v| v - v % 10_i64.pow(v as u32 % 7))
            .collect();
        let times = TimestampMicrosecondArray::from(values.clone()).with_timezone("UTC");
        let decimals = Decimal128Array::from_iter_values(values.into_iter().map(i128::from))
            .with_precision_and_scale(38, 4)
            .unwrap();
        for array in [&times as &dyn Array, &decimals] {
            let cells = Cells::new(&Field::new("", DataType::Null, true), array).unwrap();
            for row in 0..array.len() {
                let mut text = Vec::new();
                cells.write(row, &mut text).unwrap();
                assert_eq!(
                    String::from_utf8(text).unwrap(),
                    cells.formatter.value(row).to_string()
                );
            }
        }
    }
}
