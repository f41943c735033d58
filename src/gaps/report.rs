//! All that has been found out about two inputs.
//!
//! `text` and `svg` only lay it out. The sentences that both show are made here, so they cannot disagree.

use std::ops::RangeInclusive;

use super::histogram::Histogram;
use super::policies::Comparison;
use super::round::{in_words, periods, rounded_out, rounded_within};
use super::rows::Rows;
use super::search::Survey;
use crate::columnar::TimeScale;
use crate::definition::TypedJoin;
use crate::spec::{Bounds, PerSide, Side, counted};

const BARS_IN_TEXT: i128 = 24;
const BARS_IN_PICTURE: i128 = 100;

pub(super) struct Suggestion {
    pub bounds: RangeInclusive<i128>,
    /// The pairs of equal keys within them, and how many of those chance would give.
    pairs: (f64, f64),
    pub comparison: Comparison,
}

pub(crate) struct GapReport {
    pub(super) scale: TimeScale,
    pub(super) labels: PerSide<String>,
    pub(super) has_key: bool,
    /// All gaps are so many ticks apart, or a multiple of that.
    pub(super) grid: i128,
    pub(super) coarse: Histogram,
    pub(super) fine: Histogram,
    pub(super) suggestion: Option<Suggestion>,
    /// Sentences on what was left out, and on what else was found.
    pub(super) remarks: Vec<String>,
}

impl GapReport {
    /// `join` says how the rows were compared.
    pub fn of(rows: PerSide<Rows>, join: &TypedJoin) -> Self {
        let mut report = Self {
            scale: join.scale.clone(),
            labels: join.inputs.each_ref().map(|input| input.label.clone()),
            has_key: !join.key_parts.is_empty(),
            grid: 1,
            coarse: Histogram::default(),
            fine: Histogram::default(),
            suggestion: None,
            remarks: Vec::new(),
        };
        for side in Side::BOTH
            .into_iter()
            .filter(|side| rows[*side].invalid > 0)
        {
            let invalid = counted(rows[side].invalid, "row");
            report.remarks.push(format!(
                "This leaves out {invalid} of {side} without a key or a time."
            ));
        }
        let (all, points) = (
            rows.each_ref().map(|rows| rows.usable),
            Rows::into_points(rows),
        );
        let kept = points.each_ref().map(Vec::len);
        if kept != all {
            report.remarks.push(format!(
                "The rows are too many, so all figures are of a sample: the earliest {} of A's {}, and {} of B's {}.",
                kept.a, all.a, kept.b, all.b
            ));
        }
        let Some(survey) = Survey::new(&points.a, &points.b, &periods(&join.scale)) else {
            report
                .remarks
                .push(match Side::BOTH.into_iter().find(|side| all[*side] == 0) {
                    Some(side) => format!("{side} has no row with both a key and a time."),
                    None => "The sides have no key in common.".to_owned(),
                });
            return report;
        };

        report.grid = survey.grid();
        let mut peaks = survey
            .peaks()
            .into_iter()
            .map(|peak| rounded_out(peak, survey.grid(), &join.scale));
        let mut shown = None;
        if let Some(bounds) = peaks.next() {
            let (lower, upper) = bounds.clone().into_inner();
            let margin = ((upper - lower) / 2).max(4 * survey.grid());
            shown = Some(lower - margin..=upper + margin);
            report.suggestion = Some(Suggestion {
                bounds,
                pairs: survey.count(
                    lower..upper + 1,
                    (upper - lower + 2 * margin) / survey.grid() * survey.grid(),
                ),
                comparison: Comparison::of(points, Bounds { lower, upper }),
            });
        }
        let shown = shown.unwrap_or_else(|| survey.neighbourhood());
        [report.coarse, report.fine] = [BARS_IN_TEXT, BARS_IN_PICTURE]
            .map(|bars| Histogram::of(&survey, &shown, bars, &join.scale));
        report.remark_on(&survey, peaks);
        report
    }

    fn remark_on(
        &mut self,
        survey: &Survey,
        further_peaks: impl Iterator<Item = RangeInclusive<i128>>,
    ) {
        for peak in further_peaks {
            let range = self.range(&peak);
            self.remarks.push(format!(
                "Another peak lies {range}, as if some rows had another clock."
            ));
        }
        if survey.repeats {
            let remark = "The gaps have several peaks that are about as high, as from a rhythm or from rounded times.";
            self.remarks.push(remark.to_owned());
        }
        if let Some((some, all)) = survey.sampled() {
            self.remarks.push(format!(
                "The pairs are too many, so the bounds and the bars come from a sample: {some} of {all} rows, each with all of its pairs."
            ));
        }
        if let Some(ranges) = survey.searched().filter(|_| self.suggestion.is_none()) {
            let length = |range: RangeInclusive<i128>| {
                self.range(&rounded_out(range, survey.grid(), &self.scale))
            };
            let searched = Vec::from_iter(ranges.into_iter().map(length)).join(" and ");
            self.remarks.push(format!("Only the gaps {searched} were searched. With a finer key, the search reaches further."));
        }
    }

    /// The suggested bounds, as the options `lower` and `upper` take them.
    pub fn bounds(&self) -> Option<[String; 2]> {
        let bounds = &self.suggestion.as_ref()?.bounds;
        Some([bounds.start(), bounds.end()].map(|gap| self.length(*gap)))
    }

    pub(super) fn length(&self, ticks: i128) -> String {
        in_words(ticks, &self.scale)
    }

    fn range(&self, gaps: &RangeInclusive<i128>) -> String {
        format!(
            "from {} to {}",
            self.length(*gaps.start()),
            self.length(*gaps.end())
        )
    }

    /// What the bounds hold, in a sentence.
    pub(super) fn finding(
        &self,
        Suggestion {
            bounds,
            pairs,
            comparison,
        }: &Suggestion,
    ) -> String {
        let order = match rounded_within(comparison.median_gap.unwrap_or(0), bounds, &self.scale) {
            0 => "at the same time as".to_owned(),
            gap => format!(
                "{} {}",
                self.length(gap.abs()),
                if gap > 0 { "after" } else { "before" }
            ),
        };
        format!(
            "B comes {order} A, at the median. The gaps {} have {}, where chance would give {:.0}.",
            self.range(bounds),
            counted(pairs.0.round() as usize, "pair"),
            pairs.1
        )
    }
}
