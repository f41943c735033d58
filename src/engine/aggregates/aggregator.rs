//! Takes all of a join's calls through the rounds.
//!
//! The engine talks only to the [`Aggregator`]. It gathers the new rows of B once for all calls, and cuts the decided
//! windows into batches that fit in memory with everything that is gathered for them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::{exec_err, internal_err};

use super::aggregate::Aggregate;
use super::aggregate::Entering;
use super::arguments::RowsOfB;
use super::choice::{aggregate_for, aggregate_of_ranges};
use super::summaries::{Summaries, names_of_calls};
use crate::columnar::{batch_of, count_fitting, strict_cast};
use crate::definition::TypedJoin;
use crate::definition::{Aggregation, Call};
use crate::engine::results::batching::Ungathered;
use crate::engine::results::gather::Selection;
use crate::joiner::{Outcome, RangeWindows, Reads, Rounds, Serial, WindowCounts, Windows};
use crate::spec::{RuleSpec, Side, Status};

/// A join's aggregator, for the kind of windows that its rule has.
pub(in crate::engine) enum AnyAggregator {
    Sliding(Aggregator<Windows>),
    OfRanges(Aggregator<RangeWindows>),
}

impl AnyAggregator {
    pub fn new(aggregation: &Arc<Aggregation>, rule: RuleSpec) -> Result<Self> {
        Ok(match rule {
            RuleSpec::RangeAggregate { .. } => {
                Self::OfRanges(Aggregator::new(aggregation, |call, argument| {
                    Ok(aggregate_of_ranges(call, argument, aggregation))
                })?)
            }
            _ => Self::Sliding(Aggregator::sliding(aggregation, rule)?),
        })
    }

    pub fn reads(&self, is_resumable: bool) -> Reads {
        match self {
            Self::Sliding(own) => Reads {
                rows: own.needs_all_rows(is_resumable),
                ..own.reads()
            },
            Self::OfRanges(own) => own.reads(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Sliding(own) => own.heap_bytes(),
            Self::OfRanges(own) => own.heap_bytes(),
        }
    }
}

pub(in crate::engine) struct Aggregator<W> {
    aggregation: Arc<Aggregation>,
    /// One for each call.
    aggregates: Vec<Box<dyn Aggregate<W>>>,
    /// Those of the first rows to enter.
    restored: Option<Summaries>,
}

impl Aggregator<Windows> {
    fn sliding(aggregation: &Arc<Aggregation>, rule: RuleSpec) -> Result<Self> {
        let has_lower = matches!(rule, RuleSpec::Aggregate { lower: Some(_), .. });
        Self::new(aggregation, |call, argument| {
            aggregate_for(call, argument, aggregation, has_lower)
        })
    }

    /// Whether some call cannot do with a summary of the earlier rows.
    fn needs_all_rows(&self, is_resumable: bool) -> bool {
        self.reads().rows || (is_resumable && self.aggregation.estimates())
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
}

impl<W: Rounds> Aggregator<W> {
    /// `choose` gets each call with the type of its first argument.
    fn new(
        aggregation: &Arc<Aggregation>,
        choose: impl Fn(&Call, &DataType) -> Result<Box<dyn Aggregate<W>>>,
    ) -> Result<Self> {
        let aggregate = |call: &Call| {
            let argument = call.function.expressions()[0].data_type(&aggregation.columns_schema)?;
            choose(call, &argument)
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

    /// Returns the first serial of this round that is no stand-in.
    fn enter_stand_ins(&mut self, windows: &W, rows: RowsOfB) -> Result<Serial> {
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

    fn reads(&self) -> Reads {
        Reads {
            summaries: self.aggregates.iter().any(|own| own.keeps_summaries()),
            rows: self.aggregates.iter().any(|own| own.reads_windows()),
        }
    }

    /// Lets the calls catch up with the rule. Returns what it has found out about the rows of B.
    pub fn catch_up(&mut self, windows: &mut W, rows: RowsOfB) -> Result<WindowCounts> {
        if self.reads().summaries {
            self.enter(windows, rows)?;
        }
        Ok(windows.take_counts())
    }

    fn enter(&mut self, windows: &W, rows: RowsOfB) -> Result<()> {
        let mut start = self.enter_stand_ins(windows, rows)?;
        let entered = (start..windows.entered().end)
            .map(|number| Outcome::alone(Side::B, windows.entered_row(number), Status::Matched));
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

    /// The next batch of the rows that this round returns, with their aggregates. After the last, it ends the round.
    pub fn select(
        &mut self,
        returned: &mut Ungathered,
        windows: &mut W,
        rows: RowsOfB,
    ) -> Result<Option<Selection>> {
        let rest = windows.decided() - returned.as_slice().len()..windows.decided();
        let most_rows = self.count_fitting(rest.map(|window| windows.size_of(window)), rows);
        let Some(mut selection) = rows
            .batching
            .next_of_at_most(most_rows, returned, rows.stores)
        else {
            self.end_round(windows);
            return Ok(None);
        };
        selection.calls = Some(self.values(selection.range.clone(), windows, rows)?);
        Ok(Some(selection))
    }

    /// How many windows of these sizes make a batch, with all that is gathered for them.
    fn count_fitting(&self, sizes: impl Iterator<Item = usize>, rows: RowsOfB) -> usize {
        let row_bytes = rows.stores.b.widest_row() + size_of::<usize>();
        if !self.reads().rows {
            return (rows.batching.most_bytes / row_bytes).clamp(1, rows.batching.most_rows);
        }
        let bytes = sizes
            .take(rows.batching.most_rows)
            .map(|size| row_bytes * size);
        count_fitting(bytes, rows.batching.most_bytes)
    }

    /// A row for each of these decided windows, and a column for each call.
    fn values(&mut self, decided: Range<usize>, windows: &W, rows: RowsOfB) -> Result<RecordBatch> {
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

    fn end_round(&mut self, windows: &mut W) {
        self.aggregates
            .iter_mut()
            .for_each(|aggregate| aggregate.end_round(windows));
        windows.end_round();
    }

    fn heap_bytes(&self) -> usize {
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
    let aggregator = Aggregator::sliding(aggregation, join.rule)?;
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
