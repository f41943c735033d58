//! A histogram of `tB - tA` whose bars widen, in round steps, as the range grows.
//!
//! The range of the gaps is not known beforehand, so neighbouring bars merge whenever there would be too many. It takes
//! constant memory, and its counts are exact.

use std::collections::BTreeMap;

use crate::columnar::TimeScale;

const MOST_BARS: i128 = 16;
/// From a second to a day. Each width is a multiple of the last, so widening loses nothing.
const CLOCK_STEPS: [i128; 11] = [5, 2, 3, 2, 5, 2, 3, 2, 2, 3, 4];

/// Where this is in a session's extensions, every time join keeps a histogram.
pub(crate) struct CountGaps;

#[derive(Debug, Clone)]
pub(crate) struct GapHistogram {
    /// The factors by which the width grows, last first.
    steps: Vec<i128>,
    width: i128,
    bars: BTreeMap<i128, u64>,
}

impl GapHistogram {
    pub fn new(scale: &TimeScale) -> Self {
        let decimal = |decades: usize| [5, 2].repeat(decades);
        let mut steps = match scale.counts_seconds() {
            true => [decimal(scale.places()), CLOCK_STEPS.to_vec(), decimal(20)].concat(),
            false => decimal(20),
        };
        steps.reverse();
        Self {
            steps,
            width: 1,
            bars: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, gap: i128) {
        let bar = self.bars.entry(gap.div_euclid(self.width)).or_default();
        *bar += 1;
        let is_new = *bar == 1;
        while is_new
            && self
                .range()
                .is_some_and(|(first, last)| last - first >= MOST_BARS)
        {
            let step = self.steps.pop().unwrap_or(10);
            self.width *= step;
            for (bar, pairs) in std::mem::take(&mut self.bars) {
                *self.bars.entry(bar.div_euclid(step)).or_default() += pairs;
            }
        }
    }

    /// Each bar's first tick, and its pairs.
    pub fn bars(&self) -> impl Iterator<Item = (i128, u64)> {
        let bar = |bar: i128| (bar * self.width, self.bars.get(&bar).copied().unwrap_or(0));
        self.range()
            .into_iter()
            .flat_map(|(first, last)| first..=last)
            .map(bar)
    }

    fn range(&self) -> Option<(i128, i128)> {
        Some((
            *self.bars.first_key_value()?.0,
            *self.bars.last_key_value()?.0,
        ))
    }
}
