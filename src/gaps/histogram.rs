//! The bars of a picture: how many pairs have each gap, and how many chance would give.
//!
//! The terminal and the SVG each get their own, since the SVG has room for more bars.

use std::ops::RangeInclusive;

use super::round::round_lengths;
use super::search::Survey;
use crate::columnar::TimeScale;

pub(super) struct Bar {
    /// Its least gap, in ticks.
    pub from: i128,
    pub pairs: f64,
    pub chance: f64,
}

#[derive(Default)]
pub(super) struct Histogram {
    /// Of each bar, in ticks.
    pub width: i128,
    pub bars: Vec<Bar>,
}

impl Histogram {
    /// With at most about so many bars, of a round width.
    pub fn of(
        survey: &Survey,
        gaps: &RangeInclusive<i128>,
        most_bars: i128,
        scale: &TimeScale,
    ) -> Self {
        // Bars that held different numbers of the grid's points would show a pattern that is not there.
        let (grid, least) = (survey.grid(), (gaps.end() - gaps.start()) / most_bars + 1);
        let mut round = round_lengths(scale)
            .into_iter()
            .filter(|width| *width >= least)
            .take(3);
        let width = round
            .find(|width| width % grid == 0)
            .unwrap_or((least + grid - 1) / grid * grid);

        let (first, last) = (gaps.start().div_euclid(width), gaps.end().div_euclid(width));
        let bar = |bar: i128| {
            let (pairs, chance) =
                survey.count(bar * width..(bar + 1) * width, (last + 1 - first) * width);
            Bar {
                from: bar * width,
                pairs,
                chance,
            }
        };
        Self {
            width,
            bars: (first..=last).map(bar).collect(),
        }
    }

    /// The most pairs that any bar shows, and at least one.
    pub fn height(&self) -> f64 {
        self.bars
            .iter()
            .map(|bar| bar.pairs.max(bar.chance))
            .fold(1.0, f64::max)
    }
}
