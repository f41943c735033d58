//! What the end of a range means: whether the row is valid, its last instant, and where its length stops.
//!
//! An end travels as a tick, which is NULL for a range that is open. The rules only know closed ranges of ticks, so an
//! end that is not included becomes the tick before it. That gives the same pairs at any unit.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, Field, Float64Type};
use datafusion::common::Result;

use super::scale::{Axis, TimeColumn, TimeScale};
use super::zone::ZoneRules;
use crate::columnar::keys::common_type::values_of;
use crate::columnar::schema::WHOLE_DAYS;
use crate::columnar::strict_cast::strict_cast;
use crate::joiner::{OPEN_END, Stretch};
use crate::spec::Amount;

/// The end column of one side.
#[derive(Debug)]
pub(crate) struct RangeEnds {
    column: TimeColumn,
    is_included: bool,
    /// For included dates: the zone whose days they are.
    days_of: Option<ZoneRules>,
    /// The ticks after an included end that still count towards the range's length.
    length_beyond: i128,
    /// The end is one side of a comparison in SQL. Then a NULL pairs with nothing, and a reversed range is compared
    /// like any other.
    is_operand: bool,
}

impl RangeEnds {
    pub fn new(column: TimeColumn, field: &Field, is_included: bool, scale: &TimeScale) -> Self {
        let days_of = match values_of(field.data_type()) {
            DataType::Date32 | DataType::Date64 => {
                column.dates_in.clone().or(Some(ZoneRules::utc()))
            }
            DataType::Timestamp(_, Some(zone)) if field.metadata().contains_key(WHOLE_DAYS) => {
                ZoneRules::of(zone)
            }
            _ => None,
        };
        let length_beyond = match () {
            _ if !is_included => 0,
            _ if days_of.is_some() => 1,
            // Among decimals, a column of ends that happen to be whole counts no positions.
            _ if scale.typed().all(|own| own.axis == Axis::Integer) => scale.step_of(&column),
            _ => 0,
        };
        Self {
            column,
            is_included,
            days_of: days_of.filter(|_| is_included),
            length_beyond,
            is_operand: false,
        }
    }

    /// The greater side of a `<`, or with `is_included` of a `<=`.
    pub fn operand(column: TimeColumn, is_included: bool) -> Self {
        Self {
            column,
            is_included,
            days_of: None,
            length_beyond: 0,
            is_operand: true,
        }
    }

    /// The ticks of the ends, and which rows are valid if not all are. An included date gives the last tick of its day.
    pub fn read(
        &self,
        values: &ArrayRef,
        starts: &Int64Array,
        scale: &TimeScale,
    ) -> Result<(Int64Array, Option<NullBuffer>)> {
        let mut ends = scale.end_ticks(&self.column, values)?;
        if self.is_operand {
            return Ok((ends, values.logical_nulls()));
        }
        if let Some(zone) = &self.days_of {
            let (day, second) = (scale.length(Amount::DAY), scale.length(Amount::SECOND));
            ends = ends.unary_opt(|end| {
                let today = zone.clock_at(end.into(), second).div_euclid(day);
                i64::try_from(zone.first_reaching((today + 1) * day, second) - 1).ok()
            });
        }
        // The greatest number is a common way to say "never".
        if ends.values().contains(&i64::MAX) {
            ends = ends.unary_opt(|end| (end < i64::MAX).then_some(end));
        }

        let (own, starts) = (ends.values(), starts.values());
        let mut valid = BooleanBuffer::collect_bool(own.len(), |row| own[row] >= starts[row]);
        if let Some(has_end) = ends.nulls() {
            valid = &valid | &!has_end.inner();
        }
        if self.column.axis == Axis::Float {
            let floats = strict_cast(values, &DataType::Float64)?;
            let floats = floats.as_primitive::<Float64Type>().iter();
            valid = &valid & &floats.map(|end| end != Some(f64::NEG_INFINITY)).collect();
        }
        Ok((ends, Some(valid.into())))
    }

    /// The last instant of each range. One of length zero is its instant.
    pub fn lasts(&self, starts: &[i64], ends: &Int64Array) -> Vec<i128> {
        let ranges = starts.iter().zip(ends.values());
        let mut lasts: Vec<i128> = match (self.is_included, self.is_operand) {
            (true, _) => ranges.map(|(_, end)| (*end).into()).collect(),
            (false, true) => ranges.map(|(_, end)| i128::from(*end) - 1).collect(),
            (false, false) => ranges
                .map(|(start, end)| (end - i64::from(end > start)).into())
                .collect(),
        };
        if let Some(has_end) = ends.nulls() {
            (!has_end.inner())
                .set_indices()
                .for_each(|row| lasts[row] = OPEN_END);
        }
        lasts
    }

    /// Where the range's length stops. `None` if it is open.
    #[inline]
    pub fn stop(&self, end: Option<i64>) -> Option<i128> {
        Some(i128::from(end?) + self.length_beyond)
    }
}

/// The first and the last instant of each row. Without ends, the rows are instants.
pub(crate) fn stretches(
    starts: &Int64Array,
    ends: Option<(&RangeEnds, &Int64Array)>,
) -> Vec<Stretch> {
    let mut rows = Vec::from_iter(starts.values().iter().copied().map(Stretch::at));
    if let Some((own, ends)) = ends {
        let lasts = own.lasts(starts.values(), ends);
        rows.iter_mut()
            .zip(lasts)
            .for_each(|(row, last)| row.last = last);
    }
    rows
}
