//! Takes all of a join's calls through the rounds.
//!
//! The engine talks only to the [`Aggregator`]. It gathers the new rows of B once for all calls, and cuts the decided
//! windows into batches that fit in memory with everything that is gathered for them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;

use super::aggregate::Aggregate;
use super::arguments::RowsOfB;
use super::choice::aggregate_for;
use crate::columnar::{batch_of, count_fitting, strict_cast};
use crate::definition::{Aggregation, Call};
use crate::joiner::{Serial, Window, Windows};
use crate::spec::RuleSpec;

pub(in crate::engine) struct Aggregator {
    aggregation: Arc<Aggregation>,
    /// One for each call.
    aggregates: Vec<Box<dyn Aggregate>>,
}

impl Aggregator {
    pub fn new(aggregation: &Arc<Aggregation>, rule: RuleSpec) -> Result<Self> {
        let has_lower = matches!(rule, RuleSpec::Aggregate { lower: Some(_), .. });
        let aggregate = |call: &Call| {
            let argument = call.function.expressions()[0].data_type(&aggregation.columns_schema)?;
            aggregate_for(call, &argument, aggregation, has_lower)
        };
        Ok(Self {
            aggregation: Arc::clone(aggregation),
            aggregates: aggregation
                .calls
                .iter()
                .map(aggregate)
                .collect::<Result<_>>()?,
        })
    }

    pub fn reads_windows(&self) -> bool {
        self.aggregates
            .iter()
            .any(|aggregate| aggregate.reads_windows())
    }

    pub fn enter(&mut self, windows: &Windows, rows: RowsOfB) -> Result<()> {
        if self
            .aggregates
            .iter()
            .all(|aggregate| aggregate.reads_windows())
        {
            return Ok(());
        }
        let mut start = windows.entered().start;
        let entered = windows.entered().map(|serial| windows.rows[serial].row);
        for batch in rows.gather(&self.aggregation, entered) {
            let batch = batch?;
            for aggregate in &mut self.aggregates {
                aggregate.enter(&batch, start, windows, rows.allowance)?;
            }
            start += batch.num_rows() as Serial;
        }
        self.aggregates
            .iter_mut()
            .try_for_each(|aggregate| aggregate.catch_up(windows))
    }

    /// How many of these windows make a batch, with all that is gathered for them.
    pub fn count_fitting(&self, decided: &[Window], rows: RowsOfB) -> usize {
        let row_bytes = rows.stores.b.widest_row() + size_of::<usize>();
        let reads_windows = self.reads_windows();
        if !reads_windows {
            return (rows.batching.most_bytes / row_bytes).clamp(1, rows.batching.most_rows);
        }
        let bytes = |window: &Window| row_bytes * window.rows;
        count_fitting(
            decided.iter().take(rows.batching.most_rows).map(bytes),
            rows.batching.most_bytes,
        )
    }

    /// A row for each of these decided windows, and a column for each call.
    pub fn values(
        &mut self,
        decided: Range<usize>,
        windows: &Windows,
        rows: RowsOfB,
    ) -> Result<RecordBatch> {
        let schema = &self.aggregation.calls_schema;
        let columns = self
            .aggregates
            .iter_mut()
            .zip(schema.fields())
            .map(|(aggregate, field)| {
                Ok(strict_cast(
                    &aggregate.values(decided.clone(), windows, rows)?,
                    field.data_type(),
                )?)
            });
        batch_of(schema, columns, decided.len())
    }

    pub fn end_round(&mut self, windows: &mut Windows) {
        self.aggregates
            .iter_mut()
            .for_each(|aggregate| aggregate.end_round(windows));
        windows.end_round();
    }

    pub fn heap_bytes(&self) -> usize {
        self.aggregates
            .iter()
            .map(|aggregate| aggregate.heap_bytes())
            .sum()
    }
}
