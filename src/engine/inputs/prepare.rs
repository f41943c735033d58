//! Turns an input's batches into those that the engine takes: each row gets its tick, its place in
//! the order, and a mark if it cannot match.
//!
//! The watermark of an ordered source is kept here. It never falls, and no row is given an order below it: a late row
//! gets the watermark itself. So whether a row is late depends only on the rows before it, and not on batch sizes or
//! timing.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Int64Array, RecordBatch, UInt8Array,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};

use super::exclusion::{CAN_MATCH, IS_INVALID, LACKS_TIME, mark_late};
use super::layout::{ColumnRole, Layout};
use super::newest::Newest;
use crate::columnar::{TimeScale, Waste, compacted, int_values, stretches, strict_cast};
use crate::definition::{InputRoles, NamedColumn, TypedJoin};
use crate::engine::saved_rows::PendingRows;
use crate::joiner::{ExactBounds, Stretch};
use crate::spec::Side;

/// How an input is put in order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum OrderMethod {
    /// Read to its end and sorted, by time or by arrival.
    Sort,
    /// In order already, which is checked.
    Check,
    /// Held until the watermark, this many ticks behind the greatest time, has passed.
    Reorder(i128),
    /// Taken in row order.
    AsItComes,
}

/// The rows of a source before its filters, where those that are dropped move the watermark too.
pub(crate) struct Unfiltered {
    /// Of every row.
    pub ticks: Vec<Option<i64>>,
    /// The place among them of each row that was kept.
    pub kept: Vec<u32>,
}

/// Prepares the batches of one ordered source, one after another.
pub(crate) struct Preparer {
    join: Arc<TypedJoin>,
    layout: Arc<Layout>,
    side: Side,
    method: OrderMethod,
    /// The greatest time, or arrival, so far.
    newest: Newest,
    max_jump: Option<i128>,
    /// The times of the strays since they were last taken.
    strays: Vec<i64>,
    rows: usize,
    checks_ends: bool,
}

impl Preparer {
    pub fn new(join: Arc<TypedJoin>, layout: Arc<Layout>, side: Side, method: OrderMethod) -> Self {
        let reorders = matches!(method, OrderMethod::Reorder(_));
        Self {
            max_jump: join.max_jump(side).filter(|_| reorders),
            strays: Vec::new(),
            join,
            layout,
            side,
            method,
            newest: Newest::NONE,
            rows: 0,
            checks_ends: true,
        }
    }

    /// For a source whose first rows an earlier run has read.
    pub fn after(self, rows: u64, newest: Newest) -> Self {
        Self {
            rows: rows as usize,
            newest,
            ..self
        }
    }

    /// For rows that waited in an earlier engine. They were valid then, and an end that has since been widened from a
    /// date to its midnight must not undo that.
    pub fn prepare_waiting(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        self.checks_ends = false;
        self.prepare(rows)
    }

    /// With [`OrderMethod::Sort`]: saved rows, in order again. Those that cannot match may have no
    /// time, or one before `clock`, and then stand there.
    pub fn prepare_pending(&mut self, pending: &PendingRows, clock: i64) -> Result<RecordBatch> {
        let (prepared, layout) = (self.prepare(&pending.rows)?, &self.layout);
        let mut exclusions = layout.exclusions(&prepared).to_vec();
        let mut order = int_values(&prepared, layout.sort.order).to_vec();
        for ((order, exclusion), is_late) in
            order.iter_mut().zip(&mut exclusions).zip(&pending.are_late)
        {
            if *is_late {
                mark_late(exclusion);
            }
            *order = if *exclusion == LACKS_TIME {
                clock
            } else {
                clock.max(*order)
            };
        }

        let (schema, mut columns, _) = prepared.into_parts();
        columns[layout.sort.order] = Arc::new(Int64Array::from(order));
        columns[layout.place(ColumnRole::Exclusion)] = Arc::new(UInt8Array::from(exclusions));
        Ok(layout
            .sort
            .sort(vec![RecordBatch::try_new(schema, columns)?])?
            .remove(0))
    }

    /// No row still to come has an order below this.
    pub fn watermark(&self) -> i64 {
        match self.method {
            OrderMethod::Sort => i64::MIN,
            OrderMethod::Reorder(lateness) => {
                (i128::from(self.newest.time) - lateness).max(i64::MIN.into()) as i64
            }
            OrderMethod::Check | OrderMethod::AsItComes => self.newest.time,
        }
    }

    pub fn newest(&self) -> Newest {
        self.newest
    }

    /// The times of the strays since the last call.
    pub fn take_strays(&mut self) -> Vec<i64> {
        std::mem::take(&mut self.strays)
    }

    /// The ticks of values from the column that gives the order.
    pub fn order_ticks(&self, values: &ArrayRef) -> Result<Int64Array> {
        let (_, scale) = self.ordered_by();
        scale.ticks(scale.column(self.side), values)
    }

    pub fn prepare(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.prepare_filtered(batch, None)
    }

    /// For the rows that a filter has kept, where those that it dropped move the watermark too.
    pub fn prepare_filtered(
        &mut self,
        batch: &RecordBatch,
        unfiltered: Option<&Unfiltered>,
    ) -> Result<RecordBatch> {
        let join = Arc::clone(&self.join);
        let input = &join.inputs[self.side];
        let ticks = join.scale.ticks(
            join.scale.column(self.side),
            batch.column(input.time.column),
        )?;
        let keys = join
            .key_parts
            .iter()
            .map(|part| part.values(self.side, batch.column(input.keys[part.key].column)));
        let keys = keys.collect::<Result<Vec<ArrayRef>>>()?;

        let mut exclusions = vec![CAN_MATCH; batch.num_rows()];
        for (part, values) in join.key_parts.iter().zip(&keys) {
            exclude(&mut exclusions, part.lacking(values)?.as_ref(), IS_INVALID);
        }
        let mut ends = None;
        if let (Some(range_ends), Some(end)) = (&join.ends[self.side], &input.end) {
            let (own, valid) = range_ends.read(batch.column(end.column), &ticks, &join.scale)?;
            exclude(
                &mut exclusions,
                valid.as_ref().filter(|_| self.checks_ends),
                IS_INVALID,
            );
            ends = Some(own);
        }
        exclude(&mut exclusions, ticks.nulls(), LACKS_TIME);
        let watermark = self.watermark();
        let arrivals = self.arrivals(batch)?;
        let order = self.order(
            arrivals.as_ref().unwrap_or(&ticks),
            unfiltered,
            &mut exclusions,
        )?;
        debug_assert!(order.values().iter().all(|order| *order >= watermark));
        self.rows += batch.num_rows();

        let partner_times = self.partner_times(&ticks, ends.as_ref());
        let of_partners = |time: fn(&Stretch) -> i128| {
            Decimal128Array::from_iter_values(partner_times.iter().map(time))
        };
        let exclusions: ArrayRef = Arc::new(UInt8Array::from(exclusions));
        let column = |role: &ColumnRole| -> Result<ArrayRef> {
            Ok(match role {
                ColumnRole::Input(index) => Arc::clone(batch.column(*index)),
                ColumnRole::Key(index) => Arc::clone(&keys[*index]),
                ColumnRole::Tick => Arc::new(ticks.clone()),
                ColumnRole::End if let Some(ends) = &ends => Arc::new(ends.clone()),
                ColumnRole::End => Arc::new(self.version_ends(batch)?),
                ColumnRole::Earliest => Arc::new(of_partners(|times| times.first)),
                ColumnRole::Latest => Arc::new(of_partners(|times| times.last)),
                ColumnRole::Order => Arc::new(order.clone()),
                ColumnRole::Exclusion => Arc::clone(&exclusions),
            })
        };
        let travelling =
            |(place, role)| compacted(&self.layout.unpacked(place, column(role)?)?, Waste::Much);
        let columns = self
            .layout
            .roles
            .iter()
            .enumerate()
            .map(travelling)
            .collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(
            Arc::clone(&self.layout.schema),
            columns,
        )?)
    }

    /// How messages name the input.
    pub fn label(&self) -> &str {
        &self.input().label
    }

    fn input(&self) -> &InputRoles {
        &self.join.inputs[self.side]
    }

    fn ordered_by(&self) -> (&NamedColumn, &TimeScale) {
        (
            self.input().ordered_by(),
            self.join.arrival_scale.as_ref().unwrap_or(&self.join.scale),
        )
    }

    fn arrivals(&self, batch: &RecordBatch) -> Result<Option<Int64Array>> {
        let Some(arrival) = &self.input().arrival else {
            return Ok(None);
        };
        let arrivals = self.order_ticks(batch.column(arrival.column))?;
        if let Some(row) = arrivals
            .nulls()
            .and_then(|nulls| nulls.iter().position(|valid| !valid))
        {
            let (column, row) = (self.input().describe(arrival), self.rows + row + 1);
            return exec_err!(
                "`arrival`: {column} is NULL in row {row}; every row needs its place in the log"
            );
        }
        Ok(Some(arrivals))
    }

    #[inline]
    fn see(&mut self, time: Option<i64>) {
        if let Some(stray) = time.and_then(|time| self.newest.see(time, self.max_jump)) {
            self.strays.push(stray);
        }
    }

    fn order(
        &mut self,
        times: &Int64Array,
        unfiltered: Option<&Unfiltered>,
        exclusions: &mut [u8],
    ) -> Result<Int64Array> {
        let values = times.values();
        if times.null_count() == 0 && unfiltered.is_none() {
            let goes_on = || {
                let so_far = self.newest.leap.unwrap_or(self.watermark());
                values.first().is_none_or(|first| *first >= so_far) && values.is_sorted()
            };
            if self.method == OrderMethod::Sort || goes_on() {
                // Among rows that only rise, none is a stray, and only the last can still turn out to be one.
                values[values.len().saturating_sub(2)..]
                    .iter()
                    .for_each(|time| self.see(Some(*time)));
                return Ok(Int64Array::new(values.clone(), None));
            }
        }
        let mut order = Vec::with_capacity(times.len());
        let (all, mut seen) = (unfiltered.map_or(&[][..], |rows| &rows.ticks), 0);
        for (row, time) in times.iter().enumerate() {
            if let Some(Unfiltered { kept, .. }) = unfiltered {
                let place = kept[row] as usize;
                all[seen..place]
                    .iter()
                    .for_each(|dropped| self.see(*dropped));
                seen = place + 1;
            }
            self.see(time);
            let watermark = self.watermark();
            order.push(match (time, self.method) {
                (None, OrderMethod::Sort) => i64::MAX,
                (None, _) | (_, OrderMethod::AsItComes) => watermark,
                (Some(time), _) if time >= watermark => time,
                (Some(time), OrderMethod::Check) => {
                    return self.out_of_order(row, time, unfiltered.is_some());
                }
                (Some(_), _) => {
                    mark_late(&mut exclusions[row]);
                    watermark
                }
            });
        }
        all[seen..].iter().for_each(|dropped| self.see(*dropped));
        Ok(order.into())
    }

    fn out_of_order<T>(&self, row: usize, time: i64, is_filtered: bool) -> Result<T> {
        let advice = match (&self.input().arrival, is_filtered) {
            (Some(_), _) => "in a live input, `arrival` must never decrease",
            (None, false) => {
                "drop the promise that it is sorted, or give `lateness` if it nearly is"
            }
            (None, true) => {
                "the rows that a filter drops count too, so give `lateness` in place of `sorted`"
            }
        };
        let (named, scale) = self.ordered_by();
        let (column, row) = (self.input().describe(named), self.rows + row + 1);
        let (time, newest) = (scale.show(time), scale.show(self.newest.time));
        exec_err!("{column} is out of order: row {row} has {time}, after {newest}; {advice}")
    }

    /// A row can be in many pairs, so the calendar is asked here, once for each. Empty where no pair is tested by it.
    fn partner_times(&self, ticks: &Int64Array, ends: Option<&Int64Array>) -> Vec<Stretch> {
        match &self.join.calendar_bounds {
            Some(bounds) if self.side == Side::A && self.join.tests_calendar_bounds() => {
                let rows = stretches(ticks, self.join.ends.a.as_ref().zip(ends));
                rows.into_iter().map(|row| bounds.around(row)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A deleted version has ended before all times.
    fn version_ends(&self, batch: &RecordBatch) -> Result<Int64Array> {
        let (input, join) = (self.input(), &self.join);
        let ends = match (&input.valid_to, &join.valid_to) {
            (Some(role), Some(column)) => {
                join.scale.end_ticks(column, batch.column(role.column))?
            }
            _ => Int64Array::new_null(batch.num_rows()),
        };
        let Some(role) = &input.deleted else {
            return Ok(ends);
        };
        let deleted = strict_cast(batch.column(role.column), &DataType::Boolean)?;
        let end = |(end, deleted)| {
            if deleted == Some(true) {
                Some(i64::MIN)
            } else {
                end
            }
        };
        Ok(ends.iter().zip(deleted.as_boolean()).map(end).collect())
    }
}

fn exclude(exclusions: &mut [u8], nulls: Option<&NullBuffer>, reason: u8) {
    if let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner())
            .set_indices()
            .for_each(|row| exclusions[row] = reason);
    }
}
