//! The interval join: every pair within the bounds. Each side's rows are freed by its own bound.
//!
//! A pair has `lower <= tB - tA <= upper`. If the bounds do not hold zero, a row cannot pair with those that come right
//! after it, and the walk keeps it out of reach for that long.

use super::walk::Reach;
use crate::spec::{Bounds, PerSide, Side};

#[derive(Debug)]
pub(crate) struct Interval {
    /// For a row of each side, the least `partner's time - own time`.
    least: PerSide<i128>,
}

impl Interval {
    pub fn new(bounds: Bounds) -> Self {
        Self {
            least: PerSide::from_fn(|side| bounds.seen_from(side).lower),
        }
    }
}

impl Reach for Interval {
    #[inline]
    fn earliest_partner(&mut self, side: Side, time: i128) -> i128 {
        time + self.least[side]
    }

    fn delay(&self, side: Side) -> i128 {
        self.least[side]
    }
}
