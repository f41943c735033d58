//! One join's summary as text: the pairs, and each side's rows by status.
//!
//! The command prints it, and Python shows it. Every row that was read appears in it once, under its status or as still
//! waiting.

use std::fmt::Write;

use super::counts::JoinSummary;
use crate::exec::SideCounts;
use crate::spec::counted;

const BAR_WIDTH: u64 = 40;
const HASTY: &str = "\nhint: some rows lost a closer partner, as the default policy never looks ahead; the policy closest_first does";

impl JoinSummary {
    pub fn in_words(&self) -> String {
        let at_least = if self.has_more_pairs { "at least " } else { "" };
        let mut text = format!("{at_least}{}", counted(self.counts.pairs, "pair"));
        if let Some(doubtful) = self.counts.doubtful_pairs {
            _ = write!(text, ", {doubtful} in doubt");
        }
        for (label, counts) in self.sides() {
            _ = write!(text, "\n{label}: {}", self.statuses(counts));
        }
        if self.counts.was_hasty {
            text.push_str(HASTY);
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

    fn statuses(&self, counts: SideCounts) -> String {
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
        if strays > 0 {
            _ = write!(text, "; {}", counted(strays, "stray"));
        }
        if self.gaps.is_some() && rows > 0 {
            let percent = 100.0 * matched as f64 / rows as f64;
            _ = write!(text, "; match rate {percent:.1}%");
        }
        text
    }
}
