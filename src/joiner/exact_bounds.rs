//! Bounds that differ from row to row, as calendar lengths do.
//!
//! A month after 30 January 23:00 is later than a month after 31 January 01:00, so such bounds do not even keep the
//! order of the rows. A rule therefore has fixed bounds that are wide enough for any row, and the engine tests the pairs
//! that it finds. The rules that cannot leave it at that ask for the exact bounds here. They know no calendar themselves.

use std::fmt::Debug;

/// The first and the last instant of a row, or of the times that its partners can have.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Stretch {
    pub first: i128,
    pub last: i128,
}

impl Stretch {
    pub fn at(tick: i64) -> Self {
        Self {
            first: tick.into(),
            last: tick.into(),
        }
    }

    /// Whether a row has an instant among these times.
    #[inline]
    pub fn meets(self, times: Self) -> bool {
        (times.first <= times.last.min(self.last)) & (self.first <= times.last)
    }
}

pub(crate) trait ExactBounds: Debug + Send + Sync {
    /// The times that are within the bounds of a row of A. If there are none, the first is after the last.
    fn around(&self, a: Stretch) -> Stretch;

    /// Whether two rows without ends are within the bounds.
    fn admits(&self, a: i64, b: i64) -> bool;
}
