//! Places zoneless times in a zone.

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use chrono::{DateTime, MappedLocalTime, Offset, TimeZone};
use chrono_tz::OffsetName;
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, exec_datafusion_err, plan_datafusion_err};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::{ColumnarValue, Expr, LogicalPlanBuilder, Volatility, create_udf};

use super::options::{ClockChange, ReadOptions};

/// A zone as `CET` or `AEDT` names it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Abbreviation([u8; 5]);

impl Abbreviation {
    pub fn new(text: &str) -> Option<Self> {
        let capitals = text.bytes().filter(u8::is_ascii_uppercase).count();
        let mut letters = [0; 5];
        letters.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        (capitals >= 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic())).then_some(Self(letters))
    }
}

#[derive(Debug, Clone)]
pub(super) struct Zone {
    pub name: Arc<str>,
    rules: Tz,
    /// The same rules with their abbreviations, unless the zone is a mere offset.
    named: Option<chrono_tz::Tz>,
    clock_change: ClockChange,
}

impl Zone {
    pub fn of(options: &ReadOptions) -> Result<Option<Self>> {
        let Some(given) = options.timezone.as_deref() else { return Ok(None) };
        let name = if ["utc", "z"].contains(&given.to_lowercase().as_str()) { "UTC" } else { given };
        let rules = Tz::from_str(name).map_err(|_| {
            plan_datafusion_err!(
                "--timezone: '{name}' is no known zone; give one like Europe/Berlin, UTC or +02:00"
            )
        })?;
        Ok(Some(Self {
            name: name.into(),
            rules,
            named: name.parse().ok(),
            clock_change: options.clock_change,
        }))
    }

    /// The seconds that a local time is ahead of UTC. The error completes a sentence about that time.
    pub fn offset(&self, local_seconds: i64) -> Result<i32, &'static str> {
        let time = |seconds| {
            DateTime::from_timestamp(seconds, 0).map(|time| time.naive_utc()).ok_or("is out of range")
        };
        let ahead = |offset: <Tz as TimeZone>::Offset| offset.fix().local_minus_utc();
        let (either, problem) = match self.rules.offset_from_local_datetime(&time(local_seconds)?) {
            MappedLocalTime::Single(offset) => return Ok(ahead(offset)),
            MappedLocalTime::Ambiguous(first, second) => (
                [first, second].map(ahead),
                "happens twice, as the clocks go back: pick with --clock-change earlier or later",
            ),
            MappedLocalTime::None => {
                let around = [time(local_seconds - 86_400)?, time(local_seconds + 86_400)?];
                let problem =
                    "never happens, as the clocks go forward: pick with --clock-change earlier or later";
                (around.map(|day| ahead(self.rules.offset_from_utc_datetime(&day))), problem)
            }
        };
        match self.clock_change {
            ClockChange::Error => Err(problem),
            ClockChange::Earlier => Ok(either[0].max(either[1])),
            ClockChange::Later => Ok(either[0].min(either[1])),
        }
    }

    /// As [`offset`](Self::offset), for a time that says which of the zone's offsets it has.
    pub fn offset_named(&self, local_seconds: i64, abbreviation: Abbreviation) -> Result<i32, &'static str> {
        let local = DateTime::from_timestamp(local_seconds, 0).ok_or("is out of range")?.naive_utc();
        let found = self.named.map(|rules| rules.offset_from_local_datetime(&local));
        let mut offsets = found.into_iter().flat_map(|found| [found.earliest(), found.latest()]).flatten();
        let named =
            offsets.find(|offset| offset.abbreviation().and_then(Abbreviation::new) == Some(abbreviation));
        let problem = "has an abbreviation that the zone in --timezone does not use at that time";
        named.map(|offset| offset.fix().local_minus_utc()).ok_or(problem)
    }

    /// A typed table with its zoneless timestamps placed.
    pub fn place_all(&self, name: &str, table: Arc<dyn TableProvider>) -> Result<Arc<dyn TableProvider>> {
        let schema = table.schema();
        if !schema.fields().iter().any(|field| matches!(field.data_type(), DataType::Timestamp(_, None))) {
            return Ok(table);
        }
        let columns = schema.fields().iter().map(|field| {
            let column = Expr::Column(datafusion::common::Column::new_unqualified(field.name()));
            match field.data_type() {
                DataType::Timestamp(unit, None) => self
                    .placed(format!("{name}, column '{}'", field.name()), column, *unit)
                    .alias(field.name()),
                _ => column,
            }
        });
        let plan = LogicalPlanBuilder::scan("zoneless", provider_as_source(table), None)?
            .project(columns)?
            .build()?;
        Ok(Arc::new(ViewTable::new(plan, None)))
    }

    fn placed(&self, place: String, column: Expr, unit: TimeUnit) -> Expr {
        let (zone, zoned) = (self.clone(), DataType::Timestamp(unit, Some(Arc::clone(&self.name))));
        let (per_second, result_type) = (1000_i64.pow(unit as u32), zoned.clone());
        let place_column = move |args: &[ColumnarValue]| {
            let local = cast(&ColumnarValue::values_to_arrays(args)?[0], &DataType::Int64)?;
            let instant = |local: i64| {
                let seconds = local.div_euclid(per_second);
                let placed = zone.offset(seconds).and_then(|ahead| {
                    local.checked_sub(i64::from(ahead) * per_second).ok_or("is out of range")
                });
                let shown = || DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc();
                placed.map_err(|problem| exec_datafusion_err!("{place}: '{}' {problem}", shown()))
            };
            let instants =
                local.as_primitive::<Int64Type>().iter().map(|local| local.map(instant).transpose());
            Ok(ColumnarValue::Array(cast(&instants.collect::<Result<Int64Array>>()?, &zoned)?))
        };
        let input = vec![DataType::Timestamp(unit, None)];
        create_udf("in_timezone", input, result_type, Volatility::Immutable, Arc::new(place_column))
            .call(vec![column])
    }
}
