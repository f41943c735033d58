//! What a running join counts, and how others read it.

use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, ExecutionPlanMetricsSet, Gauge, MetricBuilder, MetricsSet, SpillMetrics,
};

use crate::spec::{Side, Status};

#[derive(Debug, Clone)]
pub(crate) struct JoinMetrics {
    pub baseline: BaselineMetrics,
    pub spills: SpillMetrics,
    pub pairs: Count,
    pub rows: [Count; 2],
    by_status: [Vec<Count>; 2],
    pub compacted_rows: Count,
    pub forgotten_keys: Count,
    pub spilled_waiting_rows: Count,
    pub peak_waiting: Gauge,
    pub peak_memory: Gauge,
}

impl JoinMetrics {
    pub fn new(set: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let counter = |name: String| MetricBuilder::new(set).counter(name, partition);
        let by_status = |side: Side| {
            Status::EVERY.iter().map(|status| counter(side.option(&status.to_string()))).collect()
        };
        Self {
            baseline: BaselineMetrics::new(set, partition),
            spills: SpillMetrics::new(set, partition),
            pairs: counter("pairs".into()),
            rows: Side::BOTH.map(|side| counter(side.option("rows"))),
            by_status: Side::BOTH.map(by_status),
            compacted_rows: counter("compacted_rows".into()),
            forgotten_keys: counter("forgotten_keys".into()),
            spilled_waiting_rows: counter("spilled_waiting_rows".into()),
            peak_waiting: MetricBuilder::new(set).gauge("peak_waiting_rows", partition),
            peak_memory: MetricBuilder::new(set).gauge("peak_state_bytes", partition),
        }
    }

    pub fn count(&self, side: Side, status: Status, rows: usize) {
        self.by_status[side as usize][status as usize].add(rows);
    }

    /// Once nothing waits, every row that has no status yet found no partner.
    pub fn count_the_rest(&self) {
        for side in Side::BOTH {
            let counted: usize = self.by_status[side as usize].iter().map(Count::value).sum();
            self.count(side, Status::Unmatched, self.rows[side as usize].value().saturating_sub(counted));
        }
    }
}

/// One input's rows by [`Status`]. When the join has ended, the five add up to `rows`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SideCounts {
    /// The rows that the join has read. Those without a status are waiting, or held to be put in order.
    pub rows: usize,
    /// See [`Status::Invalid`].
    pub invalid: usize,
    /// See [`Status::Late`].
    pub late: usize,
    /// See [`Status::Matched`].
    pub matched: usize,
    /// See [`Status::Overflow`].
    pub overflow: usize,
    /// See [`Status::Unmatched`]. Over bounded inputs, a join that does not return these rows counts them
    /// when it ends.
    pub unmatched: usize,
}

/// What became of a join's rows. See [`TimeJoinExec::counts`](crate::TimeJoinExec::counts).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JoinCounts {
    /// The pairs found. A semi or anti join may stop looking for a row's partners at the first.
    pub pairs: usize,
    /// The rows of A.
    pub a: SideCounts,
    /// The rows of B.
    pub b: SideCounts,
}

impl JoinCounts {
    pub(crate) fn from_metrics(metrics: &MetricsSet) -> Self {
        let sum = |name: &str| metrics.sum_by_name(name).map_or(0, |value| value.as_usize());
        let [a, b] = Side::BOTH.map(|side| SideCounts {
            rows: sum(&side.option("rows")),
            invalid: sum(&side.option("invalid")),
            late: sum(&side.option("late")),
            matched: sum(&side.option("matched")),
            overflow: sum(&side.option("overflow")),
            unmatched: sum(&side.option("unmatched")),
        });
        Self { pairs: sum("pairs"), a, b }
    }
}
