//! Puts a [`Summary`] into words: the pairs, and each side's rows by status.
//!
//! The text is printed on standard error when a query ends, and also when a live one fails. Every row that was read
//! appears in it once, under its status or as still waiting.

use std::fmt::Write;

use crate::exec::SideCounts;
use crate::job::{JoinSummary, Summary};
use crate::spec::counted;

const BAR_WIDTH: u64 = 40;
const HASTY: &str = "\nhint: some rows lost a closer partner, as the default policy never looks ahead; the policy closest_first does";

/// A quiet run gets only what warns of rows that were lost, or of a result in doubt.
pub(crate) fn lines(summary: &Summary, is_quiet: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if !is_quiet {
        // Several joins are told apart by their kinds.
        lines.extend(summary.joins.iter().map(|join| match summary.joins.len() {
            1 => text_of(join),
            _ => format!("{} join: {}", join.kind, text_of(join)),
        }));
        for (name, rows) in &summary.undelivered {
            let more = counted(*rows, "more row");
            let their = if *rows == 1 { "its" } else { "their" };
            lines.push(format!(
                "{name}: {more} read, and still waiting for {their} turn"
            ));
        }
    } else {
        for (label, SideCounts { late, overflow, .. }) in summary.with_hidden_losses() {
            lines.push(format!("warning: {label} had {late} late and {overflow} overflowed rows; --late FILE saves them"));
        }
    }
    for join in summary
        .joins
        .iter()
        .filter(|join| join.counts.b_runs_backwards)
    {
        lines.push(format!(
            "warning: {} runs backwards in time, and has equal times for a key, of which the last row counts as the \
             newest. If it has its newest row first, give --newest-first for that input, as in --b-newest-first, or \
             --newest-first=TABLE in sql",
            join.labels.b
        ));
    }
    // A cluster sends only counts, so no warning has named these.
    for (label, counts) in summary.joins.iter().flat_map(JoinSummary::sides) {
        if counts.strays > 0 && is_quiet && summary.remote_rows.is_some() {
            lines.push(format!(
                "warning: {label} had {}",
                counted(counts.strays, "stray row")
            ));
        }
    }
    lines.extend(
        summary
            .remote_rows
            .filter(|_| !is_quiet)
            .map(|rows| counted(rows, "row")),
    );
    lines
}

fn text_of(join: &JoinSummary) -> String {
    let at_least = if join.has_more_pairs { "at least " } else { "" };
    let mut text = format!("{at_least}{}", counted(join.counts.pairs, "pair"));
    if let Some(doubtful) = join.counts.doubtful_pairs {
        _ = write!(text, ", {doubtful} in doubt");
    }
    for (label, counts) in join.sides() {
        _ = write!(text, "\n{label}: {}", statuses(join, counts));
    }
    if join.counts.was_hasty {
        text.push_str(HASTY);
    }

    let bars = join.gaps.as_deref().unwrap_or_default();
    if let Some(most) = bars.iter().map(|(_, pairs)| *pairs).max() {
        text.push_str("\ngaps (tB - tA), from each length up to the next:");
        for (from, pairs) in bars {
            let bar = "#".repeat((pairs * BAR_WIDTH).div_ceil(most) as usize);
            _ = write!(text, "\n{from:>10} {pairs:>10} {bar}");
        }
    }
    text
}

fn statuses(join: &JoinSummary, counts: SideCounts) -> String {
    let SideCounts {
        rows,
        invalid,
        late,
        matched,
        overflow,
        unmatched,
        strays,
    } = counts;
    let mut text = format!(
        "{}, {matched} matched, {unmatched} unmatched",
        counted(rows, "row")
    );
    let undecided = counts.waiting();
    let meaning = if join.is_live {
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
    if strays > 0 {
        _ = write!(text, "; {}", counted(strays, "stray"));
    }
    if join.gaps.is_some() && rows > 0 {
        let percent = 100.0 * matched as f64 / rows as f64;
        _ = write!(text, "; match rate {percent:.1}%");
    }
    text
}
