//! `time_weighted_avg`: each value holds from its time until the next one, or until the window's end.
//!
//! ```text
//!         first      ╭───╮
//!     ●╌╌╌╌┬─────╮   │   ╰───────────╮ last
//!          │     ╰───╯   area        ╰────────┬
//!        start   second tick         last tick  end
//! ```
//!
//! A summary keeps its first and its last value out of the area, since only the window says how long those hold. So the
//! time before the start, when a prevailing row already held, is never added and then taken away.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array};
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL128_MAX_SCALE, Decimal128Type, Float64Type, Int64Type,
};
use datafusion::common::Result;

use super::fold::Fold;
use crate::engine::aggregates::arguments::Arguments;
use crate::joiner::{OPEN_END, Stretch, saturated};

#[derive(Clone, Copy, Default)]
pub(in crate::engine::aggregates) struct Steps {
    /// Of the first value, the second and the last. A single value has its own for all three.
    ticks: [i64; 3],
    first: f64,
    last: f64,
    /// From the second value to the last.
    area: f64,
    /// Two stands for any more.
    values: u8,
}

pub(in crate::engine::aggregates) struct TimeWeighted {
    /// A tick is ten to the minus this. A checkpoint stores times, since a later run may have a finer tick.
    places: i8,
}

/// A value that holds for no time adds nothing, even if it is not finite.
#[inline]
fn area_of(value: f64, ticks: f64) -> f64 {
    if ticks > 0.0 { value * ticks } else { 0.0 }
}

#[inline]
fn between(from: i64, to: i64) -> f64 {
    to.abs_diff(from) as f64
}

impl Steps {
    fn mean(self, span: Stretch) -> Option<f64> {
        let [first, second, last] = self.ticks.map(i128::from);
        let start = first.max(span.first);
        // In a window without an end, the last value outweighs all others.
        if self.values < 2 || span.last <= start || span.last > OPEN_END / 2 {
            return (self.values > 0).then_some(self.last);
        }
        let ends = area_of(self.first, (second - start) as f64)
            + area_of(self.last, (span.last - last) as f64);
        Some((ends + self.area) / (span.last - start) as f64)
    }
}

impl TimeWeighted {
    pub fn new(places: usize) -> Self {
        Self {
            places: places.min(DECIMAL128_MAX_SCALE as usize) as i8,
        }
    }

    fn ticks_in_unit(&self) -> f64 {
        10_f64.powi(self.places.into())
    }
}

impl Fold for TimeWeighted {
    type Summary = Steps;

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Steps>> {
        let (values, complete) = (arguments.first()?, arguments.complete());
        let values = values.as_primitive::<Float64Type>().values();
        let ticks = arguments.values[1].as_primitive::<Int64Type>().values();
        let steps = |row: usize| Steps {
            ticks: [ticks[row]; 3],
            first: values[row],
            last: values[row],
            area: 0.0,
            values: complete.as_ref().is_none_or(|own| own.is_valid(row)).into(),
        };
        Ok((0..values.len()).map(steps).collect())
    }

    #[inline]
    fn combine(&self, earlier: &Steps, later: &Steps) -> Steps {
        if earlier.values == 0 {
            return *later;
        }
        if later.values == 0 {
            return *earlier;
        }
        let (second, bridge) = match earlier.values {
            1 => (later.ticks[0], 0.0),
            _ => (
                earlier.ticks[1],
                area_of(earlier.last, between(earlier.ticks[2], later.ticks[0])),
            ),
        };
        let of_later = area_of(later.first, between(later.ticks[0], later.ticks[1])) + later.area;
        Steps {
            ticks: [earlier.ticks[0], second, later.ticks[2]],
            first: earlier.first,
            last: later.last,
            area: earlier.area + bridge + of_later,
            values: 2,
        }
    }

    fn clip(&self, row: &mut Steps, span: Stretch) {
        row.ticks = [row.ticks[0].max(saturated(span.first)); 3];
    }

    fn values(&self, summaries: Vec<Steps>, spans: &[Stretch]) -> Result<ArrayRef> {
        let means = summaries
            .into_iter()
            .zip(spans)
            .map(|(own, span)| own.mean(*span));
        Ok(Arc::new(Float64Array::from_iter(means)))
    }

    /// The three times, which are NULL for a value that is not there, the two values, and the area.
    fn to_parts(&self, summaries: Vec<Steps>) -> Result<Vec<ArrayRef>> {
        let time = |place: usize, needed: u8| -> Result<ArrayRef> {
            let times = (summaries.iter())
                .map(|own| (own.values >= needed).then_some(own.ticks[place].into()));
            let times = Decimal128Array::from_iter(times);
            Ok(Arc::new(times.with_precision_and_scale(
                DECIMAL128_MAX_PRECISION,
                self.places,
            )?))
        };
        let float = |of: &dyn Fn(&Steps) -> f64| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(summaries.iter().map(of)))
        };
        Ok(vec![
            time(0, 1)?,
            time(1, 2)?,
            time(2, 2)?,
            float(&|own| own.first),
            float(&|own| own.last),
            float(&|own| own.area / self.ticks_in_unit()),
        ])
    }

    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<Steps>> {
        let steps = |row: usize| {
            let values = u8::from(parts[0].is_valid(row)) + u8::from(parts[1].is_valid(row));
            let tick =
                |place: usize| saturated(parts[place].as_primitive::<Decimal128Type>().value(row));
            let [first, last, area] =
                [3, 4, 5].map(|place| parts[place].as_primitive::<Float64Type>().value(row));
            Steps {
                ticks: if values == 2 {
                    [0, 1, 2].map(tick)
                } else {
                    [tick(0); 3]
                },
                first,
                last,
                area: area * self.ticks_in_unit(),
                values,
            }
        };
        Ok((0..parts[0].len()).map(steps).collect())
    }
}
