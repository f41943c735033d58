//! What became of the rows.

use std::fmt::Write;

use crate::exec::{JoinCounts, SideCounts, TimeJoinExec};
use crate::spec::{How, JoinKind, PerSide, Side, counted};

const BAR_WIDTH: u64 = 40;

/// One join's part of the summary.
pub(super) struct JoinSummary {
    kind: JoinKind,
    labels: PerSide<String>,
    counts: JoinCounts,
    is_live: bool,
    /// A semi or anti join stops at a row's first partner, where it can have many.
    has_more_pairs: bool,
    returns_late_rows: bool,
    /// With `--stats`, each bar's least gap and its pairs.
    gaps: Option<Vec<(String, u64)>>,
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

    /// With the counts of a checkpoint. A histogram stays that of this run.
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

    /// With the rows that never reached it, since they could not be read. `count` takes a side's label.
    pub fn with_bad_rows(mut self, count: impl Fn(&str) -> usize) -> Self {
        for (label, counts) in self
            .labels
            .iter()
            .zip([&mut self.counts.a, &mut self.counts.b])
        {
            counts.rows += count(label);
            counts.invalid += count(label);
        }
        self
    }

    /// What is in doubt about its pairs.
    pub fn doubt(&self) -> Option<String> {
        self.counts.b_runs_backwards.then(|| {
            format!(
                "warning: {} runs backwards in time, and has equal times for a key, of which the last row counts as \
                 the newest. If it has its newest row first, give --newest-first for that input, as in \
                 --b-newest-first, or --newest-first=TABLE in sql",
                self.labels.b
            )
        })
    }

    fn sides(&self) -> impl Iterator<Item = (&String, SideCounts)> {
        self.labels.iter().zip([self.counts.a, self.counts.b])
    }

    fn text(&self) -> String {
        let mut text = format!(
            "{}{}",
            if self.has_more_pairs { "at least " } else { "" },
            counted(self.counts.pairs, "pair")
        );
        if let Some(doubtful) = self.counts.doubtful_pairs {
            _ = write!(text, ", {doubtful} in doubt");
        }
        for (label, counts) in self.sides() {
            _ = write!(text, "\n{label}: {}", self.statuses(counts));
        }

        let bars = self.gaps.as_deref().unwrap_or_default();
        if let Some(most) = bars.iter().map(|(_, pairs)| *pairs).max() {
            text.push_str("\ngaps (tB - tA), from each length up to the next:");
            for (from, pairs) in bars {
                let bar = "#".repeat((pairs * BAR_WIDTH).div_ceil(most) as usize);
                _ = write!(text, "\n{from:>10} {pairs:>10} {bar}");
            }
        }
        text
    }

    fn statuses(
        &self,
        SideCounts {
            rows,
            invalid,
            late,
            matched,
            overflow,
            unmatched,
        }: SideCounts,
    ) -> String {
        let mut text = format!(
            "{}, {matched} matched, {unmatched} unmatched",
            counted(rows, "row")
        );
        let undecided = rows.saturating_sub(invalid + late + matched + overflow + unmatched);
        let meaning = if self.is_live {
            "still waiting"
        } else {
            "unmatched when the run stopped"
        };
        for (count, status) in [
            (invalid, "invalid"),
            (late, "late"),
            (overflow, "overflow"),
            (undecided, meaning),
        ] {
            if count > 0 {
                _ = write!(text, ", {count} {status}");
            }
        }
        if self.gaps.is_some() && rows > 0 {
            _ = write!(
                text,
                "; match rate {:.1}%",
                100.0 * matched as f64 / rows as f64
            );
        }
        text
    }
}

/// Several joins are told apart by their kinds.
pub(super) fn of(joins: &[JoinSummary]) -> Vec<String> {
    match joins {
        [only] => vec![only.text()],
        several => several
            .iter()
            .map(|join| format!("{} join: {}", join.kind, join.text()))
            .collect(),
    }
}

/// What must be said even under `--quiet`.
pub(super) fn warnings(joins: &[JoinSummary]) -> Vec<String> {
    let sides = joins
        .iter()
        .filter(|join| !join.returns_late_rows)
        .flat_map(JoinSummary::sides);
    let warning = |(label, counts): (&String, SideCounts)| {
        format!(
            "warning: {label} had {} late and {} overflowed rows; --late FILE saves them",
            counts.late, counts.overflow
        )
    };
    sides
        .filter(|(_, counts)| counts.late + counts.overflow > 0)
        .map(warning)
        .collect()
}
