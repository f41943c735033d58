//! The report for a terminal.
//!
//! Its last line is for scripts too. It has the options to join with, in backticks, for the front end to spell.

use std::fmt::{self, Display, Formatter};

use super::policies::{Comparison, Matched};
use super::report::GapReport;
use crate::spec::counted;

const BAR_WIDTH: f64 = 50.0;

impl GapReport {
    fn write_bars(&self, f: &mut Formatter) -> fmt::Result {
        let (bars, height) = (&self.coarse.bars, self.coarse.height());
        let labels = Vec::from_iter(bars.iter().map(|bar| self.length(bar.from)));
        let label_width = labels
            .iter()
            .map(String::len)
            .fold("from".len(), usize::max);
        let count_width = format!("{height:.0}").len().max("chance".len());
        let rows = if self.has_key {
            "rows of equal keys"
        } else {
            "any two rows"
        };
        writeln!(
            f,
            "tB - tA for {rows}, in steps of {}. # is more than chance would give.",
            self.length(self.coarse.width)
        )?;
        writeln!(
            f,
            "{:>label_width$}  {:>count_width$}  {:>count_width$}",
            "from", "pairs", "chance"
        )?;

        let length = |pairs: f64| (pairs / height * BAR_WIDTH).round() as usize;
        for (bar, label) in bars.iter().zip(labels) {
            let (all, chance) = (length(bar.pairs), length(bar.chance.min(bar.pairs)));
            let line = format!(
                "{label:>label_width$}  {:>count_width$.0}  {:>count_width$.0}  {}{}",
                bar.pairs,
                bar.chance,
                ".".repeat(chance),
                "#".repeat(all - chance)
            );
            writeln!(f, "{}", line.trim_end())?;
        }
        writeln!(f)
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}", self.verdict())?;
        if self.differing_rows == 0 {
            return Ok(());
        }
        for (
            place,
            Matched {
                policy,
                pairs,
                unlike_default,
            },
        ) in self.policies.iter().enumerate()
        {
            write!(f, "  {policy:<15}  {}", counted(*pairs, "pair"))?;
            match place {
                0 => writeln!(f, " (the default)")?,
                _ => writeln!(f, ", {unlike_default} unlike the default's")?,
            }
        }
        Ok(())
    }
}

impl Display for GapReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if !self.coarse.bars.is_empty() {
            self.write_bars(f)?;
        }
        self.remarks
            .iter()
            .try_for_each(|remark| writeln!(f, "{remark}"))?;
        let Some(suggestion) = &self.suggestion else {
            return writeln!(f, "nothing stands out from chance");
        };
        writeln!(f, "{}", self.finding(suggestion))?;
        write!(f, "{}", suggestion.comparison)?;
        let [lower, upper] = self.bounds().unwrap_or_default();
        writeln!(f, "suggested: `lower` {lower} `upper` {upper}")
    }
}
