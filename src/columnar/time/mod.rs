//! Times as ticks, and time zones.
//!
//! The rules compare 64-bit integers called ticks. `scale` picks the unit that holds both time columns and every length
//! exactly, and `ticks` converts to and from it. All local times go through `zone`.

pub(super) mod local_days;
pub(super) mod range_ends;
pub(super) mod scale;
pub(super) mod ticks;
pub(super) mod zone;
