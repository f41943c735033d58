//! Any aggregate function without a lower bound: one accumulator of DataFusion's for each key, which no row leaves.
//!
//! An accumulator gets its rows one at a time. Larger pieces would end where a batch, a partition or an earlier run
//! does, and one that approximates, such as that of `approx_median`, gives another result for other pieces.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::Accumulator;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::Column;

use super::numbered_texts::NumberedTexts;
use crate::engine::aggregates::aggregate::Entering;
use crate::engine::aggregates::aggregate::{Aggregate, Wanted};
use crate::engine::aggregates::arguments::{Arguments, RowsOfB};

use crate::definition::Call;
use crate::engine::budget::allowance::Allowance;
use crate::joiner::{KeyId, NO_SERIAL, Serial, Windows};

struct OfKey {
    accumulator: Box<dyn Accumulator>,
    rows: usize,
    /// Its size, and its rows when that was asked. Some accumulators go through all that they hold to tell it.
    bytes: usize,
    counted_at: usize,
}

pub(in crate::engine::aggregates) struct Running {
    call: Call,
    /// It makes the accumulators.
    function: Arc<AggregateFunctionExpr>,
    /// If the accumulators get numbers in place of texts.
    texts: Option<NumberedTexts>,
    keys: HashMap<KeyId, OfKey, foldhash::fast::RandomState>,
    accumulator_bytes: usize,
    /// For this round's windows.
    values: Vec<ScalarValue>,
}

impl Running {
    pub fn new(call: &Call) -> Self {
        Self {
            call: call.clone(),
            function: Arc::clone(&call.function),
            texts: None,
            keys: HashMap::default(),
            accumulator_bytes: 0,
            values: Vec::new(),
        }
    }

    /// For `count(DISTINCT text)`.
    pub fn counting_texts(call: &Call, text: &DataType) -> Result<Self> {
        let numbers = Schema::new(vec![Field::new("text", DataType::UInt32, true)]);
        let count = AggregateExprBuilder::new(count_udaf(), vec![Arc::new(Column::new("text", 0))])
            .schema(Arc::new(numbers))
            .alias(call.function.name())
            .distinct();
        Ok(Self {
            function: Arc::new(count.build()?),
            texts: Some(NumberedTexts::new(text)),
            ..Self::new(call)
        })
    }

    fn update(
        &mut self,
        key: KeyId,
        add: impl FnOnce(&mut dyn Accumulator) -> Result<()>,
    ) -> Result<()> {
        let own = match self.keys.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(OfKey {
                accumulator: self.function.create_accumulator()?,
                rows: 0,
                bytes: 0,
                counted_at: 0,
            }),
        };
        add(own.accumulator.as_mut())?;
        own.rows += 1;
        if own.rows > own.counted_at + own.counted_at / 8 {
            self.accumulator_bytes -= own.bytes;
            (own.bytes, own.counted_at) = (own.accumulator.size(), own.rows);
            self.accumulator_bytes += own.bytes;
        }
        Ok(())
    }

    /// Evaluates the windows that end before this row. Without a lower bound there is only one frame.
    fn evaluate_before(&mut self, serial: Serial, windows: &Windows) -> Result<()> {
        while let Some(window) = windows.frames[0].decided.get(self.values.len())
            && (window.rows == 0 || window.last_open() < serial)
        {
            self.values.push(match self.keys.get_mut(&window.key) {
                Some(own) if window.rows > 0 => own.accumulator.evaluate()?,
                _ => self.function.create_accumulator()?.evaluate()?,
            });
        }
        Ok(())
    }
}

impl Aggregate for Running {
    fn enter(
        &mut self,
        rows: Entering,
        start: Serial,
        windows: &Windows,
        allowance: &Allowance,
    ) -> Result<()> {
        let mut counted = self.heap_bytes();
        let (all, arguments) = match (rows, &mut self.texts) {
            (Entering::Summaries(parts), None) => (parts.to_vec(), None),
            (Entering::Summaries(parts), Some(texts)) => {
                (vec![texts.lists_of_numbers(&parts[0])?], None)
            }
            (Entering::Rows(rows), texts) => {
                let arguments = Arguments::of(&self.call, rows)?;
                let all = match texts {
                    Some(texts) => vec![texts.numbers_of(&arguments.first()?)?],
                    None => arguments.values.clone(),
                };
                (all, Some(arguments))
            }
        };
        let mut values = Vec::new();
        for (row, serial) in (0..all[0].len()).zip(start..) {
            self.evaluate_before(serial, windows)?;
            if arguments
                .as_ref()
                .is_none_or(|arguments| arguments.is_kept(row))
            {
                values.clear();
                values.extend(all.iter().map(|all| all.slice(row, 1)));
                self.update(windows.key_of(serial), |own| match arguments {
                    Some(_) => own.update_batch(&values),
                    None => own.merge_batch(&values),
                })?;
            }
            if let Some(growth @ 1..) = self.heap_bytes().checked_sub(counted) {
                allowance.take(growth)?;
                counted += growth;
            }
        }
        Ok(())
    }

    fn catch_up(&mut self, windows: &Windows, _: &Allowance) -> Result<()> {
        self.evaluate_before(NO_SERIAL, windows)
    }

    fn values(&mut self, wanted: &Wanted, _: &Windows, _: RowsOfB) -> Result<ArrayRef> {
        ScalarValue::iter_to_array(self.values[wanted.windows.clone()].iter().cloned())
    }

    fn end_round(&mut self, _: &Windows) {
        self.values.clear();
    }

    fn summary_types(&self) -> Result<Vec<DataType>> {
        Ok(match &self.texts {
            Some(texts) => vec![texts.list_type()],
            None => self
                .function
                .state_fields()?
                .iter()
                .map(|part| part.data_type().clone())
                .collect(),
        })
    }

    fn summaries(&mut self, keys: &[KeyId]) -> Result<Vec<ArrayRef>> {
        let mut parts = vec![Vec::new(); self.function.state_fields()?.len()];
        for key in keys {
            let mut fresh = self.function.create_accumulator()?;
            let state = match self.keys.get_mut(key) {
                None => fresh.state()?,
                // An accumulator may give its state away, so a fresh one goes on from there.
                Some(own) => {
                    let state = own.accumulator.state()?;
                    fresh.merge_batch(
                        &state
                            .iter()
                            .map(ScalarValue::to_array)
                            .collect::<Result<Vec<_>>>()?,
                    )?;
                    own.accumulator = fresh;
                    state
                }
            };
            parts
                .iter_mut()
                .zip(state)
                .for_each(|(part, value)| part.push(value));
        }
        let parts = parts.into_iter().map(ScalarValue::iter_to_array);
        match &self.texts {
            Some(texts) => parts.map(|part| texts.lists_of_texts(&part?)).collect(),
            None => parts.collect(),
        }
    }

    fn heap_bytes(&self) -> usize {
        self.accumulator_bytes
            + self.keys.capacity() * size_of::<(KeyId, OfKey)>()
            + self.texts.as_ref().map_or(0, NumberedTexts::heap_bytes)
    }
}
