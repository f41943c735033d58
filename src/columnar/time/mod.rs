//! Times as ticks, and time zones.
//!
//! The rules compare 64-bit integers called ticks. `scale` picks the unit that holds both time columns and every length
//! exactly, and `ticks` converts to and from it. All local times go through `zone`.
//! `calendar` and `local_days` build calendar lengths and tumbling windows on it, and `range_ends` reads the ends of ranges.

pub(super) mod business_days;
pub(super) mod calendar;
pub(super) mod horizons;
pub(super) mod local_days;
mod months;
pub(super) mod range_ends;
pub(super) mod scale;
pub(super) mod ticks;
pub(super) mod zone;
