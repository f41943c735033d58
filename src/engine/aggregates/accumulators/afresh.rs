//! Any aggregate function over any window, through a fresh accumulator of DataFusion's for each.
//!
//! An accumulator that retracts would keep a trace of what has left. A window is read in pieces, so only the
//! accumulator itself can grow with it, and that is counted.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{SortColumn, concat, lexsort_to_indices};
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::functions_aggregate::array_agg::ArrayAgg;

use crate::columnar::{Waste, compacted, footprint};
use crate::definition::{Aggregation, Call};
use crate::engine::aggregates::aggregate::{Aggregate, Wanted};
use crate::engine::aggregates::arguments::{Arguments, RowsOfB};
use crate::engine::budget::allowance::Allowance;
use crate::joiner::{Outcome, Reads, WindowRows};

/// An accumulator of numbers gets so many rows at a time, counted from the window's start. One that approximates,
/// such as that of `approx_median`, gives another result for other pieces.
const PIECE_ROWS: usize = 8192;
/// What sorting a row takes besides its keys: its handle before and after, and two indices.
const SORTING_BYTES: usize = 2 * size_of::<Outcome>() + 8;

pub(in crate::engine::aggregates) struct Afresh {
    call: Call,
    aggregation: Arc<Aggregation>,
    /// `array_agg` keeps the arrays that it is given, and leaves the text behind their views out of its size.
    keeps_arguments: bool,
}

impl Afresh {
    pub fn new(call: &Call, aggregation: &Arc<Aggregation>) -> Self {
        let mut call = call.clone();
        // Unless it knows that its rows come in order, `last_value` keeps the earlier piece's row among equals.
        if !call.function.order_bys().is_empty()
            && let Ok(Some(told)) = Arc::clone(&call.function).with_beneficial_ordering(true)
        {
            call.function = Arc::new(told);
        }
        Self {
            keeps_arguments: call.function.fun().inner().is::<ArrayAgg>()
                && !call.function.is_distinct(),
            call,
            aggregation: Arc::clone(aggregation),
        }
    }

    /// The rows of each window in the order that the call asks for, and the bytes that were taken to sort them.
    fn sorted_rows(
        &self,
        wanted: &Wanted,
        windows: &impl WindowRows,
        rows: RowsOfB,
    ) -> Result<(Vec<Outcome>, usize)> {
        let sizes = wanted.sizes(windows);
        let order = self.call.function.order_bys();
        let mut taken = SORTING_BYTES * sizes.clone().sum::<usize>();
        rows.allowance.take(taken)?;
        let unsorted = Vec::from_iter(wanted.pairs(windows));

        let mut pieces = Vec::new();
        for batch in rows.gather(&self.aggregation, unsorted.iter().copied()) {
            let values = Arguments::of(&self.call, &batch?)?.values;
            let keys = values[values.len() - order.len()..].iter();
            let keys = keys.map(|key| compacted(key, Waste::Little));
            let keys = keys.collect::<Result<Vec<_>>>()?;
            // Putting the pieces together copies them.
            let bytes = 2 * footprint(&keys);
            rows.allowance.take(bytes)?;
            taken += bytes;
            pieces.push(keys);
        }

        let (keys, mut sorted) = (joined(pieces)?, Vec::with_capacity(unsorted.len()));
        for size in sizes.filter(|size| *size > 0) {
            let start = sorted.len();
            let by = keys.iter().zip(order).map(|(key, by)| SortColumn {
                values: key.slice(start, size),
                options: Some(by.options),
            });
            let for_ties = SortColumn {
                values: Arc::new(UInt32Array::from_iter_values(0..size as u32)),
                options: None,
            };
            let places = lexsort_to_indices(&Vec::from_iter(by.chain([for_ties])), None)?;
            sorted.extend(
                places
                    .values()
                    .iter()
                    .map(|place| unsorted[start + *place as usize]),
            );
        }
        Ok((sorted, taken))
    }

    /// `rows` are those of all the windows, one window after another.
    fn of_windows(
        &self,
        sizes: impl Iterator<Item = usize>,
        rows: impl Iterator<Item = Outcome>,
        stored: RowsOfB,
    ) -> Result<ArrayRef> {
        let mut pieces = Pieces {
            call: &self.call,
            batches: stored.gather(&self.aggregation, rows),
            current: None,
        };
        let values = sizes.map(|size| self.of_window(size, &mut pieces, stored.allowance));
        ScalarValue::iter_to_array(values.collect::<Result<Vec<_>>>()?)
    }

    fn of_window(
        &self,
        rows: usize,
        pieces: &mut Pieces<impl Iterator<Item = Result<RecordBatch>>>,
        allowance: &Allowance,
    ) -> Result<ScalarValue> {
        let mut accumulator = self.call.function.create_accumulator()?;
        let (mut done, mut counted_at, mut taken, mut kept_bytes) = (0, 0, 0, 0);
        while done < rows {
            let (values, count) = pieces.next(PIECE_ROWS.min(rows - done))?;
            if !values[0].is_empty() {
                accumulator.update_batch(&values)?;
            }
            done += count;
            if self.keeps_arguments && done < rows {
                kept_bytes += footprint(&values);
            }
            // Some accumulators go through all that they hold to tell their size.
            if done < rows && done > counted_at + counted_at / 8 {
                // Their value is a copy of it.
                let growth = (2 * accumulator.size().max(kept_bytes)).saturating_sub(taken);
                allowance.take(growth)?;
                (counted_at, taken) = (done, taken + growth);
            }
        }
        allowance.give_back(taken);
        accumulator.evaluate()
    }
}

impl<W: WindowRows> Aggregate<W> for Afresh {
    fn values(&mut self, wanted: &Wanted, windows: &W, rows: RowsOfB) -> Result<ArrayRef> {
        let sizes = wanted.sizes(windows);
        if self.call.function.order_bys().is_empty() {
            let in_time_order = wanted.pairs(windows);
            return self.of_windows(sizes, in_time_order, rows);
        }
        let (sorted, taken) = self.sorted_rows(wanted, windows, rows)?;
        let values = self.of_windows(sizes, sorted.into_iter(), rows);
        rows.allowance.give_back(taken);
        values
    }

    fn reads(&self) -> Reads {
        Reads {
            rows: true,
            ..Reads::default()
        }
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

/// A call's arguments, cut apart from the batches in which their rows were gathered.
struct Pieces<'a, Batches> {
    call: &'a Call,
    batches: Batches,
    /// With how many of its rows have been used.
    current: Option<(Arguments, usize)>,
}

impl<Batches: Iterator<Item = Result<RecordBatch>>> Pieces<'_, Batches> {
    /// The arguments of the next rows that the call's `FILTER` keeps, and how many rows were looked at. Those are
    /// just as many as `wanted`, unless an argument can be of any size.
    fn next(&mut self, wanted: usize) -> Result<(Vec<ArrayRef>, usize)> {
        let (first, mut count) = self.rest_of_batch(wanted)?;
        if count == wanted || !first.iter().all(|values| values.data_type().is_primitive()) {
            return Ok((first, count));
        }
        let mut parts = vec![first];
        while count < wanted {
            let (values, more) = self.rest_of_batch(wanted - count)?;
            parts.push(values);
            count += more;
        }
        Ok((joined(parts)?, count))
    }

    fn rest_of_batch(&mut self, most: usize) -> Result<(Vec<ArrayRef>, usize)> {
        self.current
            .take_if(|(arguments, used)| *used == arguments.len());
        let (arguments, used) = match &mut self.current {
            Some(current) => current,
            used_up => {
                let batch = self.batches.next();
                let batch =
                    batch.ok_or_else(|| internal_datafusion_err!("a window lacks rows"))??;
                used_up.insert((Arguments::of(self.call, &batch)?, 0))
            }
        };
        let count = most.min(arguments.len() - *used);
        *used += count;
        Ok((arguments.slice(*used - count, count)?, count))
    }
}

/// Each column of the parts, put together.
fn joined(parts: Vec<Vec<ArrayRef>>) -> Result<Vec<ArrayRef>> {
    let column = |place: usize| {
        Ok(concat(&Vec::from_iter(
            parts.iter().map(|part| part[place].as_ref()),
        ))?)
    };
    (0..parts.first().map_or(0, Vec::len)).map(column).collect()
}
