//! The tumbling join over windows of uneven length.
//!
//! A local day is not always 24 hours long. The rules know no time zones, so the engine gives them a [`Calendar`],
//! which is asked once for each window.

use std::ops::Range;
use std::sync::Arc;

use super::walk::Reach;
use crate::spec::Side;

/// Cuts all of time into windows.
pub(crate) trait Calendar: Send + Sync {
    fn window_around(&self, time: i128) -> Range<i128>;
}

pub(crate) struct ByCalendar {
    calendar: Arc<dyn Calendar>,
    /// The one last asked for.
    window: Range<i128>,
}

impl ByCalendar {
    pub fn new(calendar: Arc<dyn Calendar>) -> Self {
        Self {
            calendar,
            window: 0..0,
        }
    }
}

impl Reach for ByCalendar {
    #[inline]
    fn earliest_partner(&mut self, _side: Side, time: i128) -> i128 {
        if !self.window.contains(&time) {
            self.window = self.calendar.window_around(time);
        }
        self.window.start
    }

    fn delay(&self, _side: Side) -> i128 {
        0
    }
}
