//! What an aggregating rule is told about its windows.
//!
//! A *frame* is one pair of bounds, as in SQL's window functions. A join has one for each of its `windows`, and each
//! frame gives each row of A a window. The frames share one of their bounds, so of any two windows of a row, one holds
//! the other.

use std::sync::Arc;

use crate::joiner::exact_bounds::{ExactBounds, Stretch};
use crate::spec::Bounds;

#[derive(Debug, Clone)]
pub(crate) struct FrameBounds {
    /// For calendar lengths, they are wide enough for any row.
    pub bounds: Bounds,
    pub exact: Option<Arc<dyn ExactBounds>>,
}

impl FrameBounds {
    /// The times in the window of a row of A. If there are none, the first is after the last.
    #[inline]
    pub fn around(&self, a: Stretch) -> Stretch {
        match &self.exact {
            Some(exact) => exact.around(a),
            None => Stretch {
                first: a.first + self.bounds.lower,
                last: a.last + self.bounds.upper,
            },
        }
    }
}

/// What the aggregates read besides the sizes of the windows.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Reads {
    /// The rows as they enter.
    pub entering: bool,
    /// The rows of each window.
    pub rows: bool,
    /// The serials of each window, and the rows as they leave.
    pub leaving: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct WindowSettings {
    pub frames: Vec<FrameBounds>,
    /// Each window also holds the row that was in force at its start.
    pub prevailing: bool,
    pub b_has_ends: bool,
    /// A row of A is returned even if its windows have no rows.
    pub returns_empty: bool,
    pub reads: Reads,
}
