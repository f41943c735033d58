//! What became of a query's rows, as data.
//!
//! Most of it is each join's own counts. The job adds the rows that no join has seen, such as bad rows,
//! so that every row read is accounted for.

use crate::exec::{JoinCounts, SideCounts, TimeJoinExec};
use crate::spec::{How, JoinKind, PerSide, Side};

/// What a [`Job`](crate::Job) has done. Under a checkpoint it counts all runs together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobSummary {
    /// The pairs of its time join, and each side's rows by status.
    pub counts: JoinCounts,
    /// Every row has its status, so there is nothing left to run.
    pub is_finished: bool,
}

impl JobSummary {
    /// The rows of both sides that have no status yet.
    pub fn waiting(&self) -> usize {
        self.counts.a.waiting() + self.counts.b.waiting()
    }
}

pub(crate) struct Summary {
    pub joins: Vec<JoinSummary>,
    /// For each live pipe that has any, the rows that were taken from it but not used.
    pub undelivered: Vec<(String, usize)>,
    /// The cells of text that were marked, unasked, so that a spreadsheet does not run them.
    pub escaped_cells: usize,
    pub saves_late_rows: bool,
    /// The rows of the result, if a cluster has made it.
    pub remote_rows: Option<usize>,
}

impl Summary {
    /// The sides that have had late or overflowed rows which no output shows.
    pub fn with_hidden_losses(&self) -> impl Iterator<Item = (&String, SideCounts)> {
        let hiding = self
            .joins
            .iter()
            .filter(|join| !join.returns_late_rows && !self.saves_late_rows);
        hiding
            .flat_map(JoinSummary::sides)
            .filter(|(_, counts)| counts.late + counts.overflow > 0)
    }

    /// The same in words, for a front end that prints no summary.
    pub fn warnings_of_losses(&self) -> impl Iterator<Item = String> {
        self.with_hidden_losses()
            .map(|(label, SideCounts { late, overflow, .. })| {
                format!("{label} had {late} late and {overflow} overflowed rows; `late` saves them")
            })
    }
}

/// One join's part of the summary.
pub(crate) struct JoinSummary {
    pub kind: JoinKind,
    pub labels: PerSide<String>,
    pub counts: JoinCounts,
    /// A row without a status is then still waiting.
    pub is_live: bool,
    /// A semi or anti join stops at a row's first partner, where it can have many.
    pub has_more_pairs: bool,
    /// Its output shows every late row, so none is lost from sight.
    pub returns_late_rows: bool,
    /// If the job counts gaps, each bar's least gap and its pairs.
    pub gaps: Option<Vec<(String, u64)>>,
}

impl JoinSummary {
    pub fn of(join: &TimeJoinExec) -> Self {
        let (definition, typed, counts) = (&join.config.definition, &join.typed, join.counts());
        let bar = |(from, pairs)| (typed.scale.show_length(from), pairs);
        Self {
            labels: definition
                .inputs
                .each_ref()
                .map(|input| input.label.clone()),
            is_live: join.is_live(),
            has_more_pairs: typed.spec.how.returns_only_a()
                && typed.spec.kind != JoinKind::Window
                && typed.rule.reuses(Side::A)
                && counts.pairs > 0,
            returns_late_rows: typed.spec.status.is_some() && typed.spec.how == How::Full,
            gaps: join
                .watch
                .lock()
                .gaps
                .as_ref()
                .map(|gaps| gaps.bars().map(bar).collect()),
            ..Self::of_counts(definition.kind, counts)
        }
    }

    /// With the counts of all runs, or of all plans of one. A histogram stays that of this run.
    pub fn of_all_runs(self, counts: JoinCounts) -> Self {
        Self {
            counts: JoinCounts {
                b_runs_backwards: self.counts.b_runs_backwards,
                ..counts
            },
            is_live: true,
            ..self
        }
    }

    pub fn of_counts(kind: JoinKind, counts: JoinCounts) -> Self {
        let labels = PerSide::from_fn(|side| side.to_string());
        Self {
            kind,
            labels,
            counts,
            is_live: false,
            has_more_pairs: false,
            returns_late_rows: false,
            gaps: None,
        }
    }

    /// Adds the rows that never reached it, since they could not be read. `count` takes a side and its label.
    pub fn add_bad_rows(&mut self, count: impl Fn(Side, &str) -> usize) {
        for (side, counts) in Side::BOTH
            .into_iter()
            .zip([&mut self.counts.a, &mut self.counts.b])
        {
            let bad_rows = count(side, &self.labels[side]);
            counts.rows += bad_rows;
            counts.invalid += bad_rows;
        }
    }

    pub fn sides(&self) -> impl Iterator<Item = (&String, SideCounts)> {
        self.labels.iter().zip([self.counts.a, self.counts.b])
    }
}
