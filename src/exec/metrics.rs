//! What a running join counts, and how others read it.
//!
//! Everything is counted in DataFusion's own metrics, so it shows in `EXPLAIN ANALYZE` and comes back from a cluster.
//! [`JoinCounts`] is the same figures as a plain struct, summed over the partitions.

use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, ExecutionPlanMetricsSet, Gauge, MetricBuilder, MetricsSet, SpillMetrics,
};

use crate::definition::TypedJoin;
use crate::engine::{ByStatus, Tally};
use crate::spec::{JoinKind, PerSide, Side, Status};

/// Where this is in a session's extensions, no summary will be shown, and joins save the work for its hints.
pub(crate) struct NoHints;

#[derive(Debug, Clone)]
pub(super) struct JoinMetrics {
    all: ExecutionPlanMetricsSet,
    pub baseline: BaselineMetrics,
    pub spills: SpillMetrics,
    pub rows: PerSide<Count>,
    /// Only with `lateness`.
    pub strays: PerSide<Option<Count>>,
    pairs: Count,
    /// Only with `candidates`.
    doubtful_pairs: Option<Count>,
    /// Only for the window join without a `policy`. It becomes 1 when a row loses a closer partner.
    hasty: Option<Gauge>,
    /// Only for the temporal join.
    pub backward_ties: Option<Count>,
    by_status: PerSide<ByStatus<Count>>,
    compacted_rows: Count,
    forgotten_keys: Count,
    keys_in_turn: Count,
    spilled_waiting_rows: Count,
    peak_waiting_rows: Gauge,
    peak_bytes: Gauge,
}

impl JoinMetrics {
    pub fn new(set: &ExecutionPlanMetricsSet, partition: usize, join: &TypedJoin) -> Self {
        let spec = &join.spec;
        let counter = |name: String| MetricBuilder::new(set).counter(name, partition);
        let by_status =
            |side: Side| ByStatus::from_fn(|status| counter(side.option(&status.to_string())));
        Self {
            all: set.clone(),
            baseline: BaselineMetrics::new(set, partition),
            spills: SpillMetrics::new(set, partition),
            pairs: counter("pairs".into()),
            doubtful_pairs: spec
                .candidates
                .as_ref()
                .map(|_| counter("doubtful_pairs".into())),
            hasty: join
                .has_default_policy
                .then(|| MetricBuilder::new(set).gauge("hasty", partition)),
            backward_ties: (spec.kind == JoinKind::Temporal)
                .then(|| counter("backward_ties".into())),
            rows: PerSide::from_fn(|side| counter(side.option("rows"))),
            strays: PerSide::from_fn(|side| {
                spec.sides[side]
                    .lateness
                    .map(|_| counter(side.option("strays")))
            }),
            by_status: PerSide::from_fn(by_status),
            compacted_rows: counter("compacted_rows".into()),
            forgotten_keys: counter("forgotten_keys".into()),
            keys_in_turn: counter("keys_in_turn".into()),
            spilled_waiting_rows: counter("spilled_waiting_rows".into()),
            peak_waiting_rows: MetricBuilder::new(set).gauge("peak_waiting_rows", partition),
            peak_bytes: MetricBuilder::new(set).gauge("peak_state_bytes", partition),
        }
    }

    pub fn counts(&self) -> JoinCounts {
        JoinCounts::from_metrics(&self.all.clone_inner())
    }

    pub fn add(&self, tally: &Tally) {
        self.pairs.add(tally.pairs);
        if let Some(count) = &self.doubtful_pairs {
            count.add(tally.doubtful_pairs);
        }
        if let Some(hasty) = &self.hasty {
            hasty.set_max(tally.was_hasty.into());
        }
        for side in Side::BOTH {
            for &status in Status::EVERY {
                self.by_status[side][status].add(tally.rows[side][status]);
            }
        }

        self.compacted_rows.add(tally.compacted_rows);
        self.forgotten_keys.add(tally.forgotten_keys);
        self.keys_in_turn.add(tally.keys_in_turn);
        self.spills.spill_file_count.add(tally.spilled.files);
        self.spills.spilled_rows.add(tally.spilled.rows);
        self.spills.spilled_bytes.add(tally.spilled.bytes);
        self.spilled_waiting_rows.add(tally.spilled.rows);
        self.peak_waiting_rows.set_max(tally.peak_waiting_rows);
        self.peak_bytes.set_max(tally.peak_bytes);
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
    /// The rows that were more than `max_jump` ahead of their neighbours, as from a wrong clock. Each also has a
    /// status.
    pub strays: usize,
}

impl SideCounts {
    pub(crate) fn with(self, status: Status) -> usize {
        match status {
            Status::Invalid => self.invalid,
            Status::Late => self.late,
            Status::Matched => self.matched,
            Status::Overflow => self.overflow,
            Status::Unmatched => self.unmatched,
        }
    }

    /// The rows that have a status.
    pub(crate) fn decided(self) -> usize {
        Status::EVERY.iter().map(|status| self.with(*status)).sum()
    }

    pub(crate) fn waiting(self) -> usize {
        self.rows.saturating_sub(self.decided())
    }
}

/// What became of a join's rows. See [`TimeJoinExec::counts`](crate::TimeJoinExec::counts).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JoinCounts {
    /// The pairs found. A semi or anti join may stop looking for a row's partners at the first.
    pub pairs: usize,
    /// With `candidates`, the pairs in which a row had another candidate too.
    pub doubtful_pairs: Option<usize>,
    /// B of a temporal join runs backwards in time, and one of its keys has equal times. The last row among those
    /// is then likely the oldest: read it with `newest_first`.
    pub b_runs_backwards: bool,
    /// A window join without a `policy` has parted two rows that are closer to each other than either is to its partner,
    /// as [`Policy::ClosestFirst`](crate::Policy::ClosestFirst) would not. A job misses a case that a pause cuts in two.
    pub was_hasty: bool,
    /// The rows of A.
    pub a: SideCounts,
    /// The rows of B.
    pub b: SideCounts,
}

impl JoinCounts {
    pub(crate) fn from_metrics(metrics: &MetricsSet) -> Self {
        let sum = |name: &str| {
            metrics
                .sum_by_name(name)
                .map_or(0, |value| value.as_usize())
        };
        let [a, b] = Side::BOTH.map(|side| SideCounts {
            rows: sum(&side.option("rows")),
            invalid: sum(&side.option("invalid")),
            late: sum(&side.option("late")),
            matched: sum(&side.option("matched")),
            overflow: sum(&side.option("overflow")),
            unmatched: sum(&side.option("unmatched")),
            strays: sum(&side.option("strays")),
        });
        Self {
            pairs: sum("pairs"),
            doubtful_pairs: metrics
                .sum_by_name("doubtful_pairs")
                .map(|value| value.as_usize()),
            b_runs_backwards: sum("backward_ties") > 0,
            was_hasty: sum("hasty") > 0,
            a,
            b,
        }
    }
}
