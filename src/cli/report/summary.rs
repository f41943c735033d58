//! The lines of a [`Summary`]: what became of each join's rows, and the warnings that follow from that.
//!
//! They are printed on standard error when a query ends, and also when a live one fails.

use crate::exec::SideCounts;
use crate::job::{JoinSummary, Summary};
use crate::spec::counted;

/// A quiet run gets only what warns of rows that were lost, or of a result in doubt.
pub(crate) fn lines(summary: &Summary, is_quiet: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if !is_quiet {
        // Several joins are told apart by their kinds.
        lines.extend(summary.joins.iter().map(|join| match summary.joins.len() {
            1 => join.in_words(),
            _ => format!("{} join: {}", join.kind, join.in_words()),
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
