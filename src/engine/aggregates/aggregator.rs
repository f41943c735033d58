//! Takes all of a join's calls through the rounds.
//!
//! The engine talks only to the [`Aggregator`]. It gathers the new rows of B once for all calls, and cuts the decided
//! windows into batches that fit in memory with everything that is gathered for them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::{exec_err, internal_err};

use super::aggregate::Aggregate;
use super::aggregate::Entering;
use super::arguments::RowsOfB;
use super::choice::aggregate_for;
use super::summaries::{Summaries, names_of_calls};
use crate::columnar::{batch_of, count_fitting, strict_cast};
use crate::definition::TypedJoin;
use crate::definition::{Aggregation, Call};
use crate::joiner::{Serial, Window, Windows};
use crate::spec::RuleSpec;

pub(in crate::engine) struct Aggregator {
    aggregation: Arc<Aggregation>,
    /// One for each call.
    aggregates: Vec<Box<dyn Aggregate>>,
    /// Those of the first rows to enter.
    restored: Option<Summaries>,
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
            restored: None,
            aggregates: aggregation
                .calls
                .iter()
                .map(aggregate)
                .collect::<Result<_>>()?,
        })
    }

    pub fn needs_all_rows(&self, is_resumable: bool) -> bool {
        self.reads_windows() || (is_resumable && self.aggregation.estimates())
    }

    /// `None` if the rule still holds every row that matters.
    pub fn summaries(&mut self, windows: &Windows) -> Result<Option<Summaries>> {
        let (ids, keys): (Vec<_>, Vec<_>) = windows.summarized().into_iter().unzip();
        if keys.is_empty() {
            return Ok(None);
        }
        let calls = names_of_calls(&self.aggregation)
            .into_iter()
            .zip(&mut self.aggregates);
        let calls = calls.map(|(names, aggregate)| Ok((names, aggregate.summaries(&ids)?)));
        Ok(Some(Summaries {
            keys,
            calls: calls.collect::<Result<_>>()?,
        }))
    }

    pub fn restore(&mut self, summaries: Summaries) {
        self.restored = Some(summaries);
    }

    /// Returns the first serial of this round that is no stand-in.
    fn enter_stand_ins(&mut self, windows: &Windows, rows: RowsOfB) -> Result<Serial> {
        let Range { start, end } = windows.entered();
        let Some(restored) = &self.restored else {
            return Ok(start);
        };
        // Serials count from zero, so a stand-in's is its row among the summaries.
        let all = restored.keys.len() as Serial;
        let (first, count) = (start as usize, (end.min(all) - start) as usize);
        for (aggregate, (_, parts)) in self.aggregates.iter_mut().zip(&restored.calls) {
            let parts = Vec::from_iter(parts.iter().map(|part| part.slice(first, count)));
            aggregate.enter(Entering::Summaries(&parts), start, windows, rows.allowance)?;
        }
        self.restored.take_if(|_| end >= all);
        Ok(end.min(all))
    }

    fn reads_windows(&self) -> bool {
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
        let mut start = self.enter_stand_ins(windows, rows)?;
        let entered = (start..windows.entered().end).map(|serial| windows.rows[serial].row);
        for batch in rows.gather(&self.aggregation, entered) {
            let batch = batch?;
            for aggregate in &mut self.aggregates {
                aggregate.enter(Entering::Rows(&batch), start, windows, rows.allowance)?;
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

/// Saved summaries, in the types that this join has for them.
///
/// # Errors
///
/// If B's types have changed so that the join cannot go on from them.
pub(crate) fn summaries_for(join: &TypedJoin, saved: &RecordBatch) -> Result<Summaries> {
    let Some(aggregation) = &join.aggregation else {
        return internal_err!("only an aggregating join has summaries");
    };
    let aggregator = Aggregator::new(aggregation, join.rule)?;
    if aggregator.needs_all_rows(true) {
        return exec_err!(
            "`aggregates` would need the earlier rows for these types, and has only their summaries"
        );
    }
    let calls = names_of_calls(aggregation)
        .into_iter()
        .zip(&aggregator.aggregates);
    let wanted = calls.map(|(names, aggregate)| Ok((names, aggregate.summary_types()?)));
    Summaries::of_batch(saved, wanted.collect::<Result<_>>()?)
}
