//! What a call gets from some rows of B.
//!
//! A call's `FILTER` is evaluated first, and its arguments only on the rows that pass, so that a filter can guard
//! against a division by zero. A failure names the function and the option.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{filter, prep_null_mask_filter};
use arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result};

use crate::columnar::{RowStore, strict_cast, values_of};
use crate::definition::{Aggregation, Call, TypedJoin};
use crate::engine::budget::allowance::Allowance;
use crate::engine::inputs::layout::ColumnRole;
use crate::engine::pair_filter::PairFilter;
use crate::engine::results::batching::{Batching, Ungathered};
use crate::engine::results::gather::Gather;
use crate::engine::results::lengths::overlaps;
use crate::error::reworded;
use crate::expression::TICK;
use crate::joiner::Outcome;
use crate::spec::{PerSide, Side};

/// Gathers the columns that the calls read, and counts what is made of them.
#[derive(Clone, Copy)]
pub(in crate::engine) struct RowsOfB<'a> {
    pub join: &'a TypedJoin,
    pub condition: Option<&'a PairFilter>,
    pub batching: &'a Batching,
    pub stores: &'a PerSide<RowStore>,
    pub allowance: &'a Allowance,
}

impl RowsOfB<'_> {
    /// Each batch is gathered only when it is asked for, so the rows may be any number. They are all pairs, or all
    /// rows of B alone, for which the overlap and the columns of A are NULL.
    pub(super) fn gather(
        self,
        aggregation: &Aggregation,
        mut rows: impl Iterator<Item = Outcome>,
    ) -> impl Iterator<Item = Result<RecordBatch>> {
        let (mut listed, mut gathered) = (Ungathered::default(), Vec::new().into_iter());
        let read = move |rows: &Gather| {
            let (schema, are_pairs) = (&aggregation.columns_schema, rows.outcomes[0].is_pair());
            let columns =
                schema.fields().iter().enumerate().map(|(place, field)| {
                    match aggregation.columns.get(place) {
                        Some(own) if are_pairs || own.side == Side::B => {
                            rows.input_column(own.side, own.index)
                        }
                        None if field.name() == TICK => rows.values(Side::B, ColumnRole::Tick),
                        None if are_pairs => overlaps(rows, self.join, "overlap"),
                        _ => Ok(new_null_array(field.data_type(), rows.outcomes.len())),
                    }
                });
            rows.batch(schema, columns)
        };
        std::iter::from_fn(move || {
            if gathered.len() == 0 {
                if listed.as_slice().is_empty() {
                    listed =
                        Ungathered::pairs(rows.by_ref().take(self.batching.most_rows).collect());
                }
                match self.batching.next(&mut listed, self.stores)?.gather(read) {
                    Ok(batches) => gathered = batches.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
            }
            gathered.next().map(Ok)
        })
    }
}

pub(super) struct Arguments {
    /// The function's own, and then those of its `ORDER BY`. They are NULL where a row is not kept.
    pub values: Vec<ArrayRef>,
    /// By the call's `FILTER`. It has no NULL.
    kept: Option<BooleanArray>,
}

impl Arguments {
    pub fn of(call: &Call, rows: &RecordBatch) -> Result<Self> {
        Self::evaluated(call, rows).map_err(|error| failure(call, &error))
    }

    /// The filter goes first, so that it can guard the arguments.
    fn evaluated(call: &Call, rows: &RecordBatch) -> Result<Self> {
        let mut kept = None;
        if let Some(filter) = &call.filter {
            let met = strict_cast(
                &filter.evaluate(rows)?.into_array(rows.num_rows())?,
                &DataType::Boolean,
            )?;
            kept = Some(match met.null_count() {
                0 => met.as_boolean().clone(),
                _ => prep_null_mask_filter(met.as_boolean()),
            });
        }

        let values = call.operands().map(|expr| {
            let values = match &kept {
                Some(kept) => expr.evaluate_selection(rows, kept)?,
                None => expr.evaluate(rows)?,
            };
            values.into_array(rows.num_rows())
        });
        Ok(Self {
            values: values.collect::<Result<_>>()?,
            kept,
        })
    }

    pub fn len(&self) -> usize {
        self.values[0].len()
    }

    /// The first argument, without any dictionary.
    pub fn first(&self) -> Result<ArrayRef> {
        self.plain(0)
    }

    /// The argument at this place, without any dictionary.
    pub fn plain(&self, place: usize) -> Result<ArrayRef> {
        let values = &self.values[place];
        Ok(strict_cast(values, values_of(values.data_type()))?)
    }

    pub fn is_kept(&self, row: usize) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept.value(row))
    }

    /// The rows that are kept and have no NULL. `None` if all are.
    pub fn complete(&self) -> Option<NullBuffer> {
        (0..self.values.len()).fold(None, |complete, place| {
            NullBuffer::union(complete.as_ref(), self.present(place).as_ref())
        })
    }

    /// The same for the argument at this place alone.
    pub fn present(&self, place: usize) -> Option<NullBuffer> {
        let kept = (self.kept.as_ref()).map(|kept| NullBuffer::new(kept.values().clone()));
        NullBuffer::union(kept.as_ref(), self.values[place].logical_nulls().as_ref())
    }

    /// The rows that are kept, of those in a stretch.
    pub fn slice(&self, start: usize, len: usize) -> Result<Vec<ArrayRef>> {
        let slices = self.values.iter().map(|values| values.slice(start, len));
        let Some(kept) = &self.kept else {
            return Ok(slices.collect());
        };
        let kept = kept.slice(start, len);
        slices.map(|values| Ok(filter(&values, &kept)?)).collect()
    }
}

fn failure(call: &Call, error: &DataFusionError) -> DataFusionError {
    let function = call.function.fun().name();
    reworded(error, |cause| {
        format!(
            "`aggregates`: {function}() failed on a row of B: {cause}. Guard it with FILTER, CASE or nullif"
        )
    })
}
