//! The tumbling join: every pair in the same fixed window. A window's rows go when it closes.
//!
//! The windows start at `offset`, and at every multiple of `size` before and after it. Each includes its start and not
//! its end.

use super::walk::Reach;
use crate::spec::Side;

#[derive(Debug)]
pub(crate) struct Tumbling {
    size: i128,
    /// The start of the window last asked for, which saves a division for most rows.
    start: i128,
}

impl Tumbling {
    pub fn new(size: i128, offset: i128) -> Self {
        Self {
            size,
            start: offset,
        }
    }
}

impl Reach for Tumbling {
    #[inline]
    fn earliest_partner(&mut self, _side: Side, time: i128) -> i128 {
        if (time - self.start) as u128 >= self.size as u128 {
            self.start = time - (time - self.start).rem_euclid(self.size);
        }
        self.start
    }

    fn delay(&self, _side: Side) -> i128 {
        0
    }
}
