//! Places zoneless times in a zone.
//!
//! A local time that a clock change skips or repeats has no single instant. By default that is an error, and
//! `clock_change` says which instant to take instead.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Field, Int64Type};
use chrono::DateTime;
use datafusion::common::Result;

use super::clock_order::ClockOrder;
use crate::columnar::{LocalTime, ZoneRules, strict_cast};
use crate::definition::shown_name;
use crate::source::error::ReadError;
use crate::source::options::read_options::ReadOptions;
use crate::source::options::values::ClockChange;
use crate::source::schema::problem::CellProblem;

/// A zone as `CET` or `AEDT` names it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Abbreviation([u8; 5]);

impl Abbreviation {
    pub fn new(text: &str) -> Option<Self> {
        let capitals = text.bytes().filter(u8::is_ascii_uppercase).count();
        let mut letters = [0; 5];
        letters
            .get_mut(..text.len())?
            .copy_from_slice(text.as_bytes());
        (capitals >= 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .then_some(Self(letters))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Zone {
    pub name: Arc<str>,
    rules: ZoneRules,
    clock_change: ClockChange,
}

impl Zone {
    pub fn of(options: &ReadOptions) -> Result<Option<Self>> {
        let given = options.timezone.as_deref();
        given
            .map(|given| Self::named(given, options.clock_change))
            .transpose()
    }

    pub fn named(given: &str, clock_change: ClockChange) -> Result<Self> {
        let rules = ZoneRules::named("timezone", given)?;
        Ok(Self {
            name: Arc::clone(&rules.name),
            rules,
            clock_change,
        })
    }

    /// Whether a [`ClockOrder`] must correct what [`offset`](Self::offset) gives.
    pub fn goes_by_order(&self) -> bool {
        self.clock_change == ClockChange::InOrder
    }

    /// The seconds by which the clocks go back, if they make this time happen twice.
    pub fn repeat_at(&self, local_seconds: i64) -> Option<i64> {
        match self.rules.local_time(local_seconds) {
            LocalTime::Twice { before, after } => Some(before.abs_diff(after).into()),
            _ => None,
        }
    }

    /// The seconds that a local time is ahead of UTC.
    pub fn offset(&self, local_seconds: i64) -> Result<i32, CellProblem> {
        let (either, problem) = match self.rules.local_time(local_seconds) {
            LocalTime::Once(offset) => return Ok(offset),
            LocalTime::Twice { before, after } => ([before, after], CellProblem::HappensTwice),
            LocalTime::Never { before, after } => ([before, after], CellProblem::NeverHappens),
        };
        match self.clock_change {
            ClockChange::Error => Err(problem),
            ClockChange::InOrder if self.repeat_at(local_seconds).is_none() => Err(problem),
            ClockChange::Earlier | ClockChange::InOrder => Ok(either[0].max(either[1])),
            ClockChange::Later => Ok(either[0].min(either[1])),
        }
    }

    /// As [`offset`](Self::offset), for a time that says which of the zone's offsets it has.
    pub fn offset_named(
        &self,
        local_seconds: i64,
        abbreviation: Abbreviation,
    ) -> Result<i32, CellProblem> {
        let offsets = match self.rules.local_time(local_seconds) {
            LocalTime::Once(offset) => vec![offset],
            LocalTime::Twice { before, after } => vec![before, after],
            LocalTime::Never { .. } => Vec::new(),
        };
        let is_named = |offset: &i32| {
            let own = self
                .rules
                .abbreviation_at(local_seconds - i64::from(*offset));
            Abbreviation::new(&own) == Some(abbreviation)
        };
        let problem = CellProblem::ForeignAbbreviation;
        offsets.into_iter().find(is_named).ok_or(problem)
    }

    /// The type that zoneless timestamps have once they are placed. `None` for any other type.
    pub fn type_for(&self, data_type: &DataType) -> Option<DataType> {
        let DataType::Timestamp(unit, None) = data_type else {
            return None;
        };
        Some(DataType::Timestamp(*unit, Some(Arc::clone(&self.name))))
    }

    /// Places zoneless timestamps. `place` names them in an error.
    pub fn place(
        &self,
        local: &ArrayRef,
        place: &str,
        mut order: Option<&mut ClockOrder>,
    ) -> Result<ArrayRef> {
        let Some(zoned @ DataType::Timestamp(unit, _)) = self.type_for(local.data_type()) else {
            return Ok(Arc::clone(local));
        };
        let per_second = 1000_i64.pow(unit as u32);
        let mut instant = |local: i64| {
            let time = (
                local.div_euclid(per_second),
                local.rem_euclid(per_second) as u32,
            );
            let shown = || {
                DateTime::from_timestamp(time.0, 0)
                    .unwrap_or_default()
                    .naive_utc()
                    .to_string()
            };
            let delay = order
                .as_mut()
                .map_or(Ok(0), |order| order.delay(time, self.repeat_at(time.0)));
            let delay = delay.map_err(|problem| ReadError::ClockAt {
                place: place.to_owned(),
                time: shown(),
                problem,
            })?;
            let placed = self.offset(time.0).and_then(|ahead| {
                local
                    .checked_add((delay - i64::from(ahead)) * per_second)
                    .ok_or(CellProblem::OutOfRange)
            });
            placed.map_err(|problem| {
                ReadError::Unplaceable {
                    place: place.to_owned(),
                    time: shown(),
                    problem,
                }
                .into()
            })
        };
        let counts = strict_cast(local, &DataType::Int64)?;
        let instants = counts
            .as_primitive::<Int64Type>()
            .iter()
            .map(|local| local.map(&mut instant).transpose());
        Ok(strict_cast(
            &instants.collect::<Result<Int64Array>>()?,
            &zoned,
        )?)
    }
}

pub(crate) fn place_of(table: &str, field: &Field) -> String {
    format!(
        "{table}, column '{}'",
        shown_name(field.name()).unwrap_or(field.name())
    )
}
