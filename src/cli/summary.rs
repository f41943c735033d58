//! What became of the rows.

use std::fmt::Write;

use crate::exec::{SideCounts, TimeJoinExec};

const BAR_WIDTH: u64 = 40;

fn sides(join: &TimeJoinExec) -> [(&str, SideCounts); 2] {
    let (counts, [a, b]) = (join.counts(), &join.parts.definition.inputs);
    [(&a.label, counts.a), (&b.label, counts.b)]
}

pub(super) fn of(join: &TimeJoinExec) -> String {
    let pairs = join.counts().pairs;
    // A semi or anti join stops at a row's first partner, where it can have many.
    let is_partial =
        join.typed.spec.how.returns_only_a() && join.typed.rule.reuses(crate::spec::Side::A) && pairs > 0;
    let mut text = format!(
        "{}{pairs} {}",
        if is_partial { "at least " } else { "" },
        if pairs == 1 { "pair" } else { "pairs" }
    );
    let watched = join.watch.lock();
    for (label, SideCounts { rows, invalid, late, matched, overflow, unmatched }) in sides(join) {
        _ = write!(text, "\n{label}: {rows} rows, {matched} matched, {unmatched} unmatched");
        let undecided = rows.saturating_sub(invalid + late + matched + overflow + unmatched);
        for (count, status) in [
            (invalid, "invalid"),
            (late, "late"),
            (overflow, "overflow"),
            (undecided, "unmatched when the run stopped"),
        ] {
            if count > 0 {
                _ = write!(text, ", {count} {status}");
            }
        }
        if watched.gaps.is_some() && rows > 0 {
            _ = write!(text, "; match rate {:.1}%", 100.0 * matched as f64 / rows as f64);
        }
    }
    let bars: Vec<_> = watched.gaps.iter().flat_map(|gaps| gaps.bars()).collect();
    if let Some(most) = bars.iter().map(|(.., pairs)| *pairs).max() {
        text.push_str("\ngaps (tB - tA), from each length up to the next:");
        for (from, pairs) in bars {
            let bar = "#".repeat((pairs * BAR_WIDTH).div_ceil(most) as usize);
            _ = write!(text, "\n{:>10} {pairs:>10} {bar}", join.typed.scale.show_length(from));
        }
    }
    text
}

/// What must be said even under `--quiet`.
pub(super) fn warnings(join: &TimeJoinExec) -> Vec<String> {
    let dropped = sides(join).into_iter().filter(|(_, counts)| counts.late + counts.overflow > 0);
    let warning = |(label, counts): (&str, SideCounts)| {
        format!(
            "warning: {label} had {} late and {} overflowed rows; --late FILE saves them",
            counts.late, counts.overflow
        )
    };
    let returns_them = join.typed.spec.status.is_some() && join.typed.spec.how == crate::spec::How::Full;
    dropped.filter(|_| !returns_them).map(warning).collect()
}
