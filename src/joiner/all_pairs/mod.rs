//! The joins that return every pair. They share one walk, and differ in how far back it goes.
//!
//! `walk` keeps the waiting rows and makes the pairs. The interval join goes back by a fixed length, and the tumbling
//! join to the start of the current window. Each says so by implementing `Reach`.

mod calendar;
mod interval;
mod levels;
mod tumbling;
mod walk;

pub(super) use calendar::ByCalendar;
pub(crate) use calendar::Calendar;
pub(super) use interval::Interval;
pub(super) use tumbling::Tumbling;
pub(super) use walk::{AllPairs, Wanted};
