//! The common unit, the tick, in which two time columns, any ends and every length are compared.
//!
//! A tick is a power of ten, and the finest that any column or option needs, so comparing ticks rounds nothing. Columns
//! that cannot be compared, such as one with a zone and one without, are refused here.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit as ArrowUnit};
use datafusion::common::{Result, exec_err, plan_err};

use super::zone::ZoneRules;
use crate::columnar::keys::common_type::values_of;
use crate::columnar::schema::NOT_A_TIME;
use crate::spec::{Amount, LONGEST_TICKS, PerSide, Side, TimeUnit};

/// A float is rounded to this many decimal places.
pub(crate) const FLOAT_PLACES: i32 = 9;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Axis {
    Instant(Option<Arc<str>>),
    /// A time of day, or a duration.
    Elapsed,
    Integer,
    Decimal,
    Float,
    /// The column has no type, as in an input without rows.
    Absent,
}

#[derive(Debug, Clone)]
pub(crate) struct TimeColumn {
    /// How messages name it.
    pub(crate) label: String,
    pub(crate) axis: Axis,
    /// The decimal places of its values: of a second if it has a unit, else of its own numbers.
    pub(crate) places: i32,
    /// For a number with a `time_unit`, the decimal places of a second that the unit stands for.
    pub(crate) unit: Option<i32>,
    /// For dates beside zoned times: the zone in which each starts.
    pub(crate) dates_in: Option<ZoneRules>,
}

impl TimeColumn {
    pub fn new(label: String, field: &Field, unit: Option<TimeUnit>) -> Result<Self> {
        use DataType::*;
        if let Some(objection) = field
            .metadata()
            .get(NOT_A_TIME)
            .filter(|_| field.data_type().is_string())
        {
            return exec_err!("{objection}");
        }
        let unit = unit.map(TimeUnit::places);
        let of_second = |unit: &ArrowUnit| 3 * *unit as i32;
        let (axis, places) = match values_of(field.data_type()) {
            Null => (Axis::Absent, 0),
            Timestamp(unit, zone) => (Axis::Instant(zone.clone()), of_second(unit)),
            Date32 => (Axis::Instant(None), 0),
            Date64 => (Axis::Instant(None), 3),
            Time32(unit) | Time64(unit) | Duration(unit) => (Axis::Elapsed, of_second(unit)),
            Decimal32(_, scale)
            | Decimal64(_, scale)
            | Decimal128(_, scale)
            | Decimal256(_, scale) => (Axis::Decimal, unit.unwrap_or(0) + i32::from(*scale)),
            other if other.is_integer() => (Axis::Integer, unit.unwrap_or(0)),
            other if other.is_floating() => (Axis::Float, FLOAT_PLACES),
            other => {
                return plan_err!(
                    "{label} is of type {other}, but a time must be a timestamp, a date, a time of day \
                     or a number: name another column, or cast this one"
                );
            }
        };
        let column = Self {
            label,
            axis,
            places,
            unit,
            dates_in: None,
        };
        Ok(Self {
            unit: unit.filter(|_| column.is_number()),
            ..column
        })
    }

    fn is_zoned(&self) -> bool {
        matches!(self.axis, Axis::Instant(Some(_)))
    }

    /// For a column of dates, which then count as their midnights in the zone.
    pub fn placed_in(self, zone: &ZoneRules) -> Self {
        Self {
            axis: Axis::Instant(Some(Arc::clone(&zone.name))),
            dates_in: Some(zone.clone()),
            ..self
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self.axis, Axis::Integer | Axis::Decimal | Axis::Float)
    }

    fn counts_seconds(&self) -> bool {
        !self.is_number() || self.unit.is_some()
    }

    /// Fails unless the two columns tell time in ways that can be compared.
    pub fn check_against(&self, other: &Self) -> Result<()> {
        for (one, another) in [(self, other), (other, self)] {
            let (first, second) = (&one.label, &another.label);
            match (&one.axis, &another.axis) {
                (Axis::Absent, _) | (_, Axis::Absent) => {}
                (Axis::Instant(Some(_)), Axis::Instant(None)) => {
                    return plan_err!(
                        "{first} has a time zone and {second} has none: place the zoneless one with \
                         `timezone`, or in SQL with AT TIME ZONE"
                    );
                }
                (Axis::Instant(_), Axis::Elapsed) => {
                    return plan_err!(
                        "{first} has a date and {second} has none: cast one to the type of the other"
                    );
                }
                _ if one.counts_seconds() && !another.counts_seconds() => {
                    return plan_err!(
                        "{second} holds plain numbers, unlike {first}: say what they count with `time_unit` \
                         (s, ms, us or ns)"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub(crate) struct TimeScale {
    pub(crate) columns: PerSide<TimeColumn>,
    /// Where a side's rows are ranges.
    pub(crate) ends: PerSide<Option<TimeColumn>>,
    /// A tick is ten to the minus this, of a second or of the columns' own numbers.
    pub(crate) places: i32,
    /// The places that a gap can have. A length may make the tick finer, but only a horizon does so to a gap.
    pub(crate) gap_places: i32,
    /// The zone in which points in time are given, if not in the columns' own.
    pub(crate) zone: Option<Arc<str>>,
}

impl TimeScale {
    pub fn new<'a>(
        columns: PerSide<TimeColumn>,
        ends: PerSide<Option<TimeColumn>>,
        lengths: impl IntoIterator<Item = (&'a str, Amount)>,
    ) -> Result<Self> {
        let mut scale = Self {
            columns,
            ends,
            places: 0,
            gap_places: 0,
            zone: None,
        };
        for (place, column) in scale.typed().enumerate() {
            let mut later = scale.typed().skip(place + 1);
            later.try_for_each(|other| column.check_against(other))?;
        }
        scale.places = scale.typed().map(|own| own.places).fold(0, i32::max);
        scale.gap_places = scale.places.max(scale.unit().unwrap_or(0));
        for (name, length) in lengths {
            scale.check_length(name, length)?;
            scale.places = scale.places.max(scale.placed(length).places);
            if name == "horizons" {
                scale.gap_places = scale.gap_places.max(scale.placed(length).places);
            }
        }
        if !scale.is_numeric() {
            scale.places = (scale.places + 2) / 3 * 3;
        }
        Ok(scale)
    }

    pub fn column(&self, side: Side) -> &TimeColumn {
        &self.columns[side]
    }

    pub fn is_zoned(&self) -> bool {
        self.typed().any(TimeColumn::is_zoned)
    }

    /// For `window_zone`. An input without rows has times of any kind.
    pub fn show_in(&mut self, zone: Arc<str>) -> Result<()> {
        if let Some(column) = self.typed().next().filter(|_| !self.is_zoned()) {
            return plan_err!(
                "`window_zone` needs times with a zone, and {} has none. If they are local times, leave it out; \
                 else place them with `timezone`, or in SQL with AT TIME ZONE",
                column.label
            );
        }
        self.zone = Some(zone);
        Ok(())
    }

    pub fn is_numeric(&self) -> bool {
        self.typed().all(TimeColumn::is_number)
    }

    pub fn has_unit(&self) -> bool {
        self.unit().is_some() || self.typed().next().is_none()
    }

    pub fn places(&self) -> usize {
        self.places as usize
    }

    /// A number of ticks as a user would write it.
    pub fn show_length(&self, ticks: i128) -> String {
        match self.counts_seconds() && self.places <= 9 {
            true => Amount::from_nanos(
                Amount {
                    units: ticks,
                    places: self.places,
                    ..Amount::SECOND
                }
                .at(9),
            )
            .text(),
            false => decimal_text(
                ticks,
                (self.places - self.unit().unwrap_or(0)).max(0) as usize,
            ),
        }
    }

    pub fn counts_seconds(&self) -> bool {
        self.typed().all(TimeColumn::counts_seconds)
    }

    /// Without any calendar steps.
    pub fn length(&self, length: Amount) -> i128 {
        self.placed(length)
            .at(self.places)
            .clamp(-LONGEST_TICKS, LONGEST_TICKS)
    }

    pub(crate) fn typed(&self) -> impl Iterator<Item = &TimeColumn> {
        self.columns
            .iter()
            .chain(self.ends.iter().flatten())
            .filter(|column| column.axis != Axis::Absent)
    }

    /// The finer of the numeric columns' units.
    pub(crate) fn unit(&self) -> Option<i32> {
        self.typed().filter_map(|column| column.unit).max()
    }

    /// The length with its places counted as those of the columns are.
    fn placed(&self, length: Amount) -> Amount {
        let own_units = !length.timed && length.units != 0;
        Amount {
            places: length.places + self.unit().filter(|_| own_units).unwrap_or(0),
            ..length
        }
    }

    fn check_length(&self, name: &str, length: Amount) -> Result<()> {
        for column in self.typed().filter(|_| !length.is_zero()) {
            let label = &column.label;
            if length.is_calendar() && column.axis == Axis::Elapsed {
                return plan_err!(
                    "`{name}` is a calendar length, but {label} has no date: give a fixed length, such as 24h"
                );
            }
            if length.timed && !column.counts_seconds() {
                return plan_err!(
                    "`{name}` is a duration, but {label} holds plain numbers: say what they count with \
                     `time_unit` (s, ms, us or ns), or give a bare number"
                );
            }
            if !length.timed && (!column.is_number() || column.unit != self.unit()) {
                return plan_err!(
                    "`{name}` is a bare number, which means nothing for {label}: add a unit, as in 5s or 20ms"
                );
            }
        }
        Ok(())
    }
}

/// A count of a decimal place, with every digit that it needs and no more.
pub(crate) fn decimal_text(units: i128, places: usize) -> String {
    let digits = format!("{:0width$}", units.unsigned_abs(), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    let (sign, fraction) = (
        if units < 0 { "-" } else { "" },
        fraction.trim_end_matches('0'),
    );
    format!("{sign}{whole}.{fraction}")
        .trim_end_matches('.')
        .to_owned()
}
