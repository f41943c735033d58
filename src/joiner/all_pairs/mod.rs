//! The joins that return every pair. They share one walk, and differ in how far back it goes.

mod calendar;
mod interval;
mod tumbling;
mod walk;

pub(super) use calendar::ByCalendar;
pub(crate) use calendar::Calendar;
pub(super) use interval::Interval;
pub(super) use tumbling::Tumbling;
pub(super) use walk::{AllPairs, Wanted};
