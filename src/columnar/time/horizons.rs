//! The lengths by which `horizons` moves each row of A, and the column that shows them.
//!
//! That column has the type of a gap. A calendar length has no one duration, so with any such length it holds the
//! horizons as they were typed.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use datafusion::common::{Result, plan_datafusion_err};

use super::calendar::{LocalCalendar, Shift};
use super::scale::TimeScale;
use crate::joiner::Horizons;
use crate::spec::{Bounds, Listed};

#[derive(Debug)]
pub(crate) struct Moves {
    shifts: Vec<Shift>,
    /// `None` if all of them are fixed.
    calendar: Option<Arc<LocalCalendar>>,
    /// The least and the most that any can be.
    pub extent: Bounds,
    /// What the output shows for each.
    pub shown: ArrayRef,
}

impl Moves {
    /// `None` without any.
    pub fn new(
        horizons: &[Listed],
        calendar: &Arc<LocalCalendar>,
        scale: &TimeScale,
    ) -> Result<Option<Self>> {
        let extents = horizons
            .iter()
            .map(|own| calendar.extent(own.length, scale));
        let Some(extent) = extents.reduce(Bounds::hull) else {
            return Ok(None);
        };
        let follows_calendar = horizons.iter().any(|own| own.length.is_calendar());
        let in_ticks = |Listed { text, length }: &Listed| {
            i64::try_from(scale.length(*length)).map_err(|_| {
                plan_datafusion_err!(
                    "`horizons`: '{text}' does not fit 64 bits at the join's unit of time; give a shorter one"
                )
            })
        };
        let ticks = horizons.iter().map(in_ticks).collect::<Result<Vec<_>>>()?;
        let shown = match follows_calendar {
            true => Arc::new(StringArray::from_iter_values(
                horizons.iter().map(|own| &own.text),
            )),
            false => scale.gaps(Int64Array::from(ticks))?,
        };
        Ok(Some(Self {
            shifts: Vec::from_iter(horizons.iter().map(|own| Shift::of(own.length, scale))),
            calendar: follows_calendar.then(|| Arc::clone(calendar)),
            extent,
            shown,
        }))
    }

    /// A time, moved by the horizon at this place in the list.
    #[inline]
    pub fn moved(&self, tick: i64, horizon: usize) -> i128 {
        match &self.calendar {
            Some(calendar) => calendar.moved(tick.into(), self.shifts[horizon]),
            None => i128::from(tick) + self.shifts[horizon].ticks,
        }
    }
}

impl Horizons for Moves {
    fn count(&self) -> usize {
        self.shifts.len()
    }

    fn move_all(&self, tick: i64, times: &mut [i128]) {
        for (horizon, time) in times.iter_mut().enumerate() {
            *time = self.moved(tick, horizon);
        }
    }

    fn fixed(&self) -> Option<Vec<i128>> {
        let ticks = self.shifts.iter().map(|own| own.ticks);
        self.calendar.is_none().then(|| ticks.collect())
    }

    fn last(&self, tick: i64) -> i128 {
        match self.calendar {
            Some(_) => {
                (0..self.count()).fold(i128::MIN, |last, own| last.max(self.moved(tick, own)))
            }
            None => i128::from(tick) + self.extent.upper,
        }
    }
}
