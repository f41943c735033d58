//! Times as ticks, and time zones.

pub(super) mod local_days;
pub(super) mod scale;
pub(super) mod ticks;
pub(super) mod zone;
