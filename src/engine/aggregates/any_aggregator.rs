//! A join's aggregator, for the kind of windows that its rule has.
//!
//! This is all that the engine sees of the aggregates. Each call takes the rule, and finds its windows there.

use std::sync::Arc;

use datafusion::common::{Result, internal_err};

use super::aggregator::{Aggregator, Selected};
use super::arguments::RowsOfB;
use super::summaries::Summaries;
use crate::definition::{Aggregation, TypedJoin};
use crate::engine::results::batching::Ungathered;
use crate::joiner::{Driver, RangeWindows, Reads, WindowCounts, Windows};
use crate::spec::RuleSpec;

pub(in crate::engine) struct AnyAggregator(Kind);

enum Kind {
    Sliding(Aggregator<Windows>),
    OfRanges(Aggregator<RangeWindows>),
}

impl AnyAggregator {
    pub fn new(aggregation: &Arc<Aggregation>, join: &TypedJoin) -> Result<Self> {
        Ok(Self(match join.rule {
            RuleSpec::RangeAggregate { .. } => Kind::OfRanges(Aggregator::new(aggregation, join)?),
            _ => Kind::Sliding(Aggregator::new(aggregation, join)?),
        }))
    }

    pub fn reads(&self, is_resumable: bool) -> Reads {
        match &self.0 {
            Kind::Sliding(own) => Reads {
                rows: own.needs_all_rows(is_resumable),
                ..own.reads
            },
            Kind::OfRanges(own) => own.reads,
        }
    }

    /// See [`Aggregator::catch_up`].
    pub fn catch_up(&mut self, rule: &mut dyn Driver, rows: RowsOfB) -> Result<WindowCounts> {
        match &mut self.0 {
            Kind::Sliding(own) if let Some(windows) = rule.windows() => own.catch_up(windows, rows),
            Kind::OfRanges(own) if let Some(windows) = rule.range_windows() => {
                own.catch_up(windows, rows)
            }
            _ => internal_err!("the rule has no such windows"),
        }
    }

    /// See [`Aggregator::select`].
    pub fn select(
        &mut self,
        returned: &mut Ungathered,
        rule: &mut dyn Driver,
        rows: RowsOfB,
    ) -> Result<Selected> {
        match &mut self.0 {
            Kind::Sliding(own) if let Some(windows) = rule.windows() => {
                own.select(returned, windows, rows)
            }
            Kind::OfRanges(own) if let Some(windows) = rule.range_windows() => {
                own.select(returned, windows, rows)
            }
            _ => internal_err!("the rule has no such windows"),
        }
    }

    /// What the calls know of the rows of B that are no longer held, if there are such rows.
    pub fn summaries(&mut self, rule: &mut dyn Driver) -> Result<Option<Summaries>> {
        match (&mut self.0, rule.windows()) {
            (Kind::Sliding(own), Some(windows)) => own.summaries(windows),
            _ => Ok(None),
        }
    }

    /// Before any row is restored.
    pub fn restore(&mut self, summaries: Summaries, rule: &mut dyn Driver) {
        if let (Kind::Sliding(own), Some(windows)) = (&mut self.0, rule.windows()) {
            windows.expect_stand_ins(&summaries.keys);
            own.restore(summaries);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Kind::Sliding(own) => own.heap_bytes(),
            Kind::OfRanges(own) => own.heap_bytes(),
        }
    }
}
