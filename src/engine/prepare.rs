//! Turns an input's batches into the operator's layout: each row gets its tick, its place in the
//! order and its fate.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt8Array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlan;

use super::layout::{ColumnRole, Layout};
use crate::columnar::{TimeScale, Waste, compacted};
use crate::definition::{InputRoles, NamedColumn};
use crate::exec::input::dropped_rows::{Filtered, FilteredSource};
use crate::exec::input::mode::{InputMode, OrderMethod};
use crate::exec::stream::Run;
use crate::spec::Side;

pub(crate) const CAN_MATCH: u8 = 0;
pub(crate) const FATE_NO_TIME: u8 = 1;
pub(crate) const FATE_NO_KEY: u8 = 2;
pub(crate) const FATE_LATE: u8 = 3;

pub(crate) struct Preparer {
    run: Arc<Run>,
    side: Side,
    method: OrderMethod,
    /// The greatest time, or arrival, so far.
    newest: i64,
    rows: usize,
    /// Set where the rows that the input's filters drop count towards `newest`.
    filters: Option<FilteredSource>,
}

impl Preparer {
    /// Also returns the plan whose batches it takes.
    pub fn new(
        run: Arc<Run>,
        side: Side,
        reading: InputMode,
        input: Arc<dyn ExecutionPlan>,
    ) -> Result<(Self, Arc<dyn ExecutionPlan>)> {
        let mut intake = Self { run, side, method: reading.method, newest: i64::MIN, rows: 0, filters: None };
        if intake.run.config.one_source && reading.live && reading.method != OrderMethod::AsItComes {
            intake.filters = Some(FilteredSource::of(&input, intake.ordered_by().0.column)?)
                .filter(FilteredSource::drops_rows);
        }
        let source = intake.filters.as_ref().map_or(input, |filters| Arc::clone(&filters.source));
        Ok((intake, source))
    }

    /// The arrival column if there is one, else the time.
    fn ordered_by(&self) -> (&NamedColumn, &TimeScale) {
        let (input, typed) = (self.run.input(self.side), &self.run.typed);
        input.arrival.as_ref().zip(typed.arrival_scale.as_ref()).unwrap_or((&input.time, &typed.scale))
    }

    /// No row still to come has an order below this.
    pub fn floor(&self) -> i64 {
        match self.method {
            OrderMethod::Sort => i64::MIN,
            OrderMethod::Reorder(lateness) => {
                (i128::from(self.newest) - lateness).max(i64::MIN.into()) as i64
            }
            OrderMethod::Check | OrderMethod::AsItComes => self.newest,
        }
    }

    pub fn newest(&self) -> i64 {
        self.newest
    }

    pub fn take(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let Some(filters) = &self.filters else { return self.lay_out(batch, &[]) };
        let (_, scale) = self.ordered_by();
        let Filtered { kept, earlier } =
            filters.apply(batch, &|times| scale.ticks(scale.column(self.side), times))?;
        let rows = self.lay_out(&kept, &earlier)?;
        self.newest = self.newest.max(earlier[kept.num_rows()]);
        Ok(rows)
    }

    /// `earlier` has the greatest tick before each row, if dropped rows count.
    fn lay_out(&mut self, batch: &RecordBatch, earlier: &[i64]) -> Result<RecordBatch> {
        let run = Arc::clone(&self.run);
        let (input, layout): (&InputRoles, &Layout) =
            (run.input(self.side), &run.layouts[self.side as usize]);
        let scale = &run.typed.scale;
        let ticks = scale.ticks(scale.column(self.side), batch.column(input.time.column))?;
        let keys =
            run.typed.key_parts.iter().map(|part| part.values(batch.column(input.keys[part.key].column)));
        let keys = keys.collect::<Result<Vec<ArrayRef>>>()?;

        let mut fates = vec![CAN_MATCH; batch.num_rows()];
        for (part, values) in run.typed.key_parts.iter().zip(&keys) {
            mark(&mut fates, part.lacking(values)?.as_ref(), FATE_NO_KEY);
        }
        mark(&mut fates, ticks.nulls(), FATE_NO_TIME);
        let order = match self.arrivals(batch)? {
            Some(arrivals) => self.order(&arrivals, earlier, &mut fates)?,
            None => self.order(&ticks, earlier, &mut fates)?,
        };
        self.rows += batch.num_rows();
        run.metrics.rows[self.side as usize].add(batch.num_rows());

        let fates: ArrayRef = Arc::new(UInt8Array::from(fates));
        let column = |part: &ColumnRole| -> Result<ArrayRef> {
            Ok(match part {
                ColumnRole::Column(index) => Arc::clone(batch.column(*index)),
                ColumnRole::Key(index) => Arc::clone(&keys[*index]),
                ColumnRole::Tick => Arc::new(ticks.clone()),
                ColumnRole::End => Arc::new(self.version_ends(batch)?),
                ColumnRole::Order => Arc::new(order.clone()),
                ColumnRole::Fate => Arc::clone(&fates),
            })
        };
        let travelling = |(place, part)| compacted(&layout.unpacked(place, column(part)?)?, Waste::Much);
        let columns = layout.parts.iter().enumerate().map(travelling).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(Arc::clone(&layout.schema), columns)?)
    }

    fn arrivals(&self, batch: &RecordBatch) -> Result<Option<Int64Array>> {
        let input = self.run.input(self.side);
        let (Some(role), Some(scale)) = (&input.arrival, &self.run.typed.arrival_scale) else {
            return Ok(None);
        };
        let arrivals = scale.ticks(scale.column(self.side), batch.column(role.column))?;
        if let Some(row) = arrivals.nulls().and_then(|nulls| nulls.iter().position(|valid| !valid)) {
            let (column, row) = (input.describe(role), self.rows + row + 1);
            return exec_err!(
                "`arrival`: {column} is NULL in row {row}; every row needs its place in the log"
            );
        }
        Ok(Some(arrivals))
    }

    fn order(&mut self, times: &Int64Array, earlier: &[i64], fates: &mut [u8]) -> Result<Int64Array> {
        let values = times.values();
        if times.null_count() == 0 && earlier.is_empty() {
            let goes_on = || values.first().is_none_or(|first| *first >= self.floor()) && values.is_sorted();
            if self.method == OrderMethod::Sort || goes_on() {
                self.newest = values.last().map_or(self.newest, |last| self.newest.max(*last));
                return Ok(Int64Array::new(values.clone(), None));
            }
        }
        let mut order = Vec::with_capacity(times.len());
        for (row, time) in times.iter().enumerate() {
            self.newest = self.newest.max(time.max(earlier.get(row).copied()).unwrap_or(i64::MIN));
            let floor = self.floor();
            order.push(match (time, self.method) {
                (None, OrderMethod::Sort) => i64::MAX,
                (None, _) | (_, OrderMethod::AsItComes) => floor,
                (Some(time), _) if time >= floor => time,
                (Some(time), OrderMethod::Check) => return self.out_of_order(row, time),
                (Some(_), _) => {
                    fates[row] = if fates[row] == CAN_MATCH { FATE_LATE } else { fates[row] };
                    floor
                }
            });
        }
        Ok(order.into())
    }

    fn out_of_order<T>(&self, row: usize, time: i64) -> Result<T> {
        let (input, (role, scale)) = (self.run.input(self.side), self.ordered_by());
        let advice = match (&input.arrival, &self.filters) {
            (Some(_), _) => "in a live input, `arrival` must never decrease",
            (None, Some(_)) => {
                "the rows that a filter drops count too, so give `lateness` in place of `sorted`"
            }
            (None, None) => "drop the promise that it is sorted, or give `lateness` if it nearly is",
        };
        let (column, row) = (input.describe(role), self.rows + row + 1);
        let (time, newest) = (scale.show(time), scale.show(self.newest));
        exec_err!("{column} is out of order: row {row} has {time}, after {newest}; {advice}")
    }

    /// A deleted version has ended before all times.
    fn version_ends(&self, batch: &RecordBatch) -> Result<Int64Array> {
        let (input, typed) = (self.run.input(self.side), &self.run.typed);
        let ends = match (&input.valid_to, &typed.valid_to) {
            (Some(role), Some(column)) => typed.scale.end_ticks(column, batch.column(role.column))?,
            _ => Int64Array::new_null(batch.num_rows()),
        };
        let Some(role) = &input.deleted else { return Ok(ends) };
        let deleted = cast(batch.column(role.column), &DataType::Boolean)?;
        let end = |(end, deleted)| if deleted == Some(true) { Some(i64::MIN) } else { end };
        Ok(ends.iter().zip(deleted.as_boolean()).map(end).collect())
    }
}

fn mark(fates: &mut [u8], nulls: Option<&NullBuffer>, fate: u8) {
    if let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner()).set_indices().for_each(|row| fates[row] = fate);
    }
}
