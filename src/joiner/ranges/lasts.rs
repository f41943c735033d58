//! The last instants of the rows that are on their way into a rule.
//!
//! An event has no room for an end, which would slow down every other join. So a rule for ranges is given the ends of a
//! whole batch first, and looks each up by its row's handle.

use crate::joiner::event::{Event, RowRef};

#[derive(Debug, Default)]
pub(super) struct Lasts {
    pub first_row: RowRef,
    /// Empty for a side whose rows are instants.
    pub ticks: Vec<i128>,
}

impl Lasts {
    #[inline]
    pub fn of(&self, event: Event) -> i128 {
        let last = self.ticks.get((event.row - self.first_row) as usize);
        last.copied().unwrap_or(event.tick.into())
    }
}
