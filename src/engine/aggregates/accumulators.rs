//! Any aggregate function, through DataFusion's accumulators.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{SortColumn, concat_batches, lexsort_to_indices, take_arrays};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Accumulator;

use super::aggregate::Aggregate;
use super::arguments::{Arguments, RowsOfB};
use crate::definition::{Aggregation, Call};
use crate::joiner::{KeyId, Serial, Window, Windows};

/// A fresh accumulator for each window. One that retracts would keep a trace of what has left.
pub(super) struct Afresh {
    pub call: Call,
    pub aggregation: Arc<Aggregation>,
}

impl Afresh {
    /// An accumulator may expect its rows in the order that the call asks for.
    fn ordered(&self, values: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let order = self.call.function.order_bys();
        if order.is_empty() {
            return Ok(values);
        }
        let by = values[values.len() - order.len()..].iter().zip(order);
        let by = by.map(|(values, by)| SortColumn {
            values: Arc::clone(values),
            options: Some(by.options),
        });
        let for_ties = SortColumn {
            values: Arc::new(UInt32Array::from_iter_values(0..values[0].len() as u32)),
            options: None,
        };
        let indices = lexsort_to_indices(&Vec::from_iter(by.chain([for_ties])), None)?;
        Ok(take_arrays(&values, &indices, None)?)
    }
}

impl Aggregate for Afresh {
    fn values(
        &mut self,
        decided: Range<usize>,
        windows: &Windows,
        rows: RowsOfB,
    ) -> Result<ArrayRef> {
        let decided = &windows.decided[decided];
        let parts = rows.gather(
            &self.aggregation,
            decided.iter().flat_map(|window| windows.rows_in(window)),
        )?;
        let arguments = Arguments::of(
            &self.call,
            &concat_batches(&self.aggregation.columns_schema, &parts)?,
        )?;

        let mut start = 0;
        let values = decided.iter().map(|window| {
            let (values, mut accumulator) = (
                arguments.slice(start, window.rows)?,
                self.call.function.create_accumulator()?,
            );
            start += window.rows;
            if !values[0].is_empty() {
                accumulator.update_batch(&self.ordered(values)?)?;
            }
            accumulator.evaluate()
        });
        ScalarValue::iter_to_array(values.collect::<Result<Vec<_>>>()?)
    }

    fn reads_windows(&self) -> bool {
        true
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

/// One accumulator for each key, where no row ever leaves a window.
pub(super) struct Running {
    call: Call,
    accumulators: HashMap<KeyId, Box<dyn Accumulator>>,
    accumulator_bytes: usize,
    /// For this round's windows.
    values: Vec<ScalarValue>,
}

impl Running {
    pub fn new(call: &Call) -> Self {
        Self {
            call: call.clone(),
            accumulators: HashMap::new(),
            accumulator_bytes: 0,
            values: Vec::new(),
        }
    }

    fn update(&mut self, key: KeyId, arguments: &Arguments, rows: Vec<u32>) -> Result<()> {
        let mut accumulator = match self.accumulators.remove(&key) {
            Some(known) => {
                self.accumulator_bytes = self.accumulator_bytes.saturating_sub(known.size());
                known
            }
            None => self.call.function.create_accumulator()?,
        };
        accumulator.update_batch(&take_arrays(
            &arguments.values,
            &UInt32Array::from(rows),
            None,
        )?)?;
        self.accumulator_bytes += accumulator.size();
        self.accumulators.insert(key, accumulator);
        Ok(())
    }

    fn evaluate(&mut self, window: &Window) -> Result<()> {
        let value = match self.accumulators.get_mut(&window.key) {
            Some(accumulator) if window.rows > 0 => accumulator.evaluate()?,
            _ => self.call.function.create_accumulator()?.evaluate()?,
        };
        self.values.push(value);
        Ok(())
    }

    /// Takes a batch of rows from `start` on, and evaluates the windows that end before its end.
    fn enter_batch(
        &mut self,
        arguments: &Arguments,
        start: Serial,
        windows: &Windows,
    ) -> Result<()> {
        // A key's rows are saved up until its value is wanted.
        let mut saved: HashMap<KeyId, Vec<u32>> = HashMap::new();
        for row in 0..=arguments.len() {
            let serial = start + row as Serial;
            while let Some(window) = windows.decided.get(self.values.len())
                && (window.rows == 0 || window.last_open < serial)
            {
                if let Some(rows) = saved.remove(&window.key) {
                    self.update(window.key, arguments, rows)?;
                }
                self.evaluate(window)?;
            }
            if row < arguments.len() && arguments.is_kept(row) {
                saved
                    .entry(windows.rows[serial].key)
                    .or_default()
                    .push(row as u32);
            }
        }
        saved
            .into_iter()
            .try_for_each(|(key, rows)| self.update(key, arguments, rows))
    }
}

impl Aggregate for Running {
    fn enter(&mut self, rows: &[RecordBatch], windows: &Windows) -> Result<()> {
        let mut start = windows.entered().start;
        for rows in rows {
            self.enter_batch(&Arguments::of(&self.call, rows)?, start, windows)?;
            start += rows.num_rows() as Serial;
        }
        windows.decided[self.values.len()..]
            .iter()
            .try_for_each(|window| self.evaluate(window))
    }

    fn values(&mut self, decided: Range<usize>, _: &Windows, _: RowsOfB) -> Result<ArrayRef> {
        ScalarValue::iter_to_array(self.values[decided].iter().cloned())
    }

    fn end_round(&mut self, _: &Windows) {
        self.values.clear();
    }

    fn heap_bytes(&self) -> usize {
        self.accumulator_bytes
            + self.accumulators.capacity() * size_of::<(KeyId, Box<dyn Accumulator>)>()
    }
}
