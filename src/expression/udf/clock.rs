//! Between instants and the times that a zone's clocks show.
//!
//! The rules for values call DataFusion's calendar functions on local times, between these two. So every conversion
//! uses our zone data, which may be newer than Arrow's.

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use chrono::{FixedOffset, Utc};
use datafusion::common::{Result, exec_datafusion_err};
use serde::{Deserialize, Serialize};

use crate::columnar::{ZoneRules, strict_cast, values_of};

/// Each holds the name of the zone.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Clock {
    /// From an instant to the local time, which has no zone.
    Local(String),
    /// From a local time, a date or text to the first instant at which the clocks have reached it.
    ///
    /// A second argument is an instant nearby. If the local time occurs at its offset, that occurrence is taken.
    Instant(String),
}

/// A time in a literal or a cell of text.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WrittenTime {
    /// From the epoch: in UTC if the text has an offset, else on its own clock.
    pub nanos: i128,
    pub has_offset: bool,
}

const SECOND: i128 = 1_000_000_000;

impl WrittenTime {
    /// As Arrow reads it, and also without the seconds, as people type it.
    pub fn read(text: &str) -> Option<Self> {
        let text = text.trim();
        let with_seconds = match (text.get(..16), text.get(16..)) {
            (Some(start), Some(rest)) if start.as_bytes()[13] == b':' && !rest.starts_with(':') => {
                &format!("{start}:00{rest}")
            }
            _ => text,
        };
        let in_utc = string_to_datetime(&Utc, with_seconds).ok()?;
        let elsewhere = string_to_datetime(&FixedOffset::east_opt(3600)?, with_seconds).ok()?;
        Some(Self {
            nanos: i128::from(in_utc.timestamp()) * SECOND
                + i128::from(in_utc.timestamp_subsec_nanos()),
            has_offset: in_utc == elsewhere,
        })
    }

    /// The nanoseconds from the epoch, if a time without an offset is on the clocks of `zone`.
    pub fn instant_in(self, zone: &ZoneRules) -> i128 {
        match self.has_offset {
            true => self.nanos,
            false => zone.first_reaching(self.nanos, SECOND),
        }
    }
}

fn unit_of(argument: &DataType) -> TimeUnit {
    match values_of(argument) {
        DataType::Timestamp(unit, _) => *unit,
        DataType::Date32 => TimeUnit::Second,
        DataType::Date64 => TimeUnit::Millisecond,
        _ => TimeUnit::Nanosecond,
    }
}

/// The numbers that times are stored as. A date is its midnight.
fn counts(times: &ArrayRef) -> Result<Int64Array> {
    let stored = match values_of(times.data_type()) {
        timestamp @ DataType::Timestamp(..) => timestamp.clone(),
        date => DataType::Timestamp(unit_of(date), None),
    };
    let counts = strict_cast(&strict_cast(times, &stored)?, &DataType::Int64)?;
    Ok(counts.as_primitive::<Int64Type>().clone())
}

fn fitted(count: i128) -> Result<i64> {
    count.try_into().map_err(|_| {
        exec_datafusion_err!("a time does not fit 64 bits in its unit: cast it to a coarser one")
    })
}

impl Clock {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Local(_) => "local_time",
            Self::Instant(_) => "in_zone",
        }
    }

    pub(super) fn data_type(&self, argument: &DataType) -> DataType {
        let zone = match self {
            Self::Local(_) => None,
            Self::Instant(zone) => Some(zone.as_str().into()),
        };
        DataType::Timestamp(unit_of(argument), zone)
    }

    pub(super) fn evaluate(&self, arguments: &[ArrayRef]) -> Result<ArrayRef> {
        let (Self::Local(zone) | Self::Instant(zone)) = self;
        let (zone, times) = (ZoneRules::named("timezone", zone)?, &arguments[0]);
        let per_second = |times: &ArrayRef| 1000_i128.pow(unit_of(times.data_type()) as u32);
        let second = per_second(times);

        let results: Int64Array = match (self, arguments.get(1)) {
            (Self::Local(_), _) => {
                counts(times)?.try_unary(|time| fitted(zone.clock_at(time.into(), second)))?
            }
            _ if values_of(times.data_type()).is_string() => {
                let instant = |text: &str| {
                    let written = WrittenTime::read(text).ok_or_else(|| {
                        exec_datafusion_err!("'{text}' is no time like '2026-03-27 13:05:00'")
                    })?;
                    fitted(written.instant_in(&zone))
                };
                let texts = strict_cast(times, &DataType::Utf8View)?;
                let instants = texts
                    .as_string_view()
                    .iter()
                    .map(|text| text.map(instant).transpose());
                instants.collect::<Result<_>>()?
            }
            (_, None) => counts(times)?
                .try_unary(|local| fitted(zone.first_reaching(local.into(), second)))?,
            (_, Some(nearby)) => {
                let instant = |local: i128, near: i64| {
                    let offset =
                        zone.offset_at(i128::from(near).div_euclid(per_second(nearby)) as i64);
                    let at_offset = local - i128::from(offset) * second;
                    fitted(match zone.clock_at(at_offset, second) == local {
                        true => at_offset,
                        false => zone.first_reaching(local, second),
                    })
                };
                let (locals, nearby) = (counts(times)?, counts(nearby)?);
                let instants = locals.iter().zip(&nearby).map(|(local, near)| {
                    local
                        .zip(near)
                        .map(|(local, near)| instant(local.into(), near))
                        .transpose()
                });
                instants.collect::<Result<_>>()?
            }
        };
        Ok(strict_cast(&results, &self.data_type(times.data_type()))?)
    }
}
