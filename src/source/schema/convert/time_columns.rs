//! A date column and a time column of a typed table as one time, by the rules for text.
//!
//! The two values are written as text and converted as a text file's cells would be. That is slow, but a Parquet file
//! and its CSV export then give the same times.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, TimestampNanosecondArray};
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DataFusionError, Result};

use super::value::{Value, in_spite_of, value_of};
use crate::columnar::strict_cast;
use crate::source::error::ReadError;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::derived::join_date_and_time;
use crate::source::schema::kind::{Kind, Spelling, TimeShape};
use crate::source::schema::problem::BadCell;
use crate::source::schema::read_schema::Manner;
use crate::source::schema::record::Form;
use crate::source::schema::type_options::TypeOptions;

/// A function from the two columns to zoneless nanoseconds. `table` and `name` are for its errors.
pub(crate) fn joined_times(
    table: &str,
    name: String,
    options: &ReadOptions,
) -> Result<impl Fn(&[ArrayRef]) -> Result<ArrayRef> + use<>> {
    let zoneless = ReadOptions {
        timezone: None,
        ..options.clone()
    };
    let types = TypeOptions::new(&zoneless)?;
    let manner = if types.tolerates_bad_times {
        Manner::TolerantTime
    } else {
        Manner::Time
    };
    let table = table.to_owned();

    Ok(move |columns: &[ArrayRef]| {
        let is_text = columns.iter().all(|column| column.data_type().is_string());
        let spelling = if types.pattern.is_some() && is_text {
            Spelling::Pattern
        } else {
            types.spelling
        };
        let kind = Kind::Time {
            shape: TimeShape::Local,
            unit: TimeUnit::Nanosecond,
            spelling,
        };
        let dates = strict_cast(&columns[0], &DataType::Utf8)?;
        let times = strict_cast(&columns[1], &DataType::Utf8)?;

        let mut cell = Vec::new();
        let joined = dates
            .as_string::<i32>()
            .iter()
            .zip(times.as_string::<i32>())
            .map(|(date, time)| {
                cell.clear();
                join_date_and_time(
                    date.unwrap_or("").as_bytes(),
                    time.unwrap_or("").as_bytes(),
                    &mut cell,
                );
                let value = value_of(&cell, Form::Plain, kind, &types).or_else(|problem| {
                    let refusal = |advice| {
                        DataFusionError::from(ReadError::BadTime(
                            table.clone(),
                            BadCell::new(&name, &cell, problem, advice),
                        ))
                    };
                    in_spite_of(&cell, kind, manner, &types).map_err(refusal)
                })?;
                Ok(if let Value::Count(nanos) = value {
                    Some(nanos)
                } else {
                    None
                })
            });
        Ok(Arc::new(joined.collect::<Result<TimestampNanosecondArray>>()?) as ArrayRef)
    })
}
