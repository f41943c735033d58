//! The store of the rows that wait, in memory and on disk.

pub(super) mod indices;
pub(super) mod sizes;
pub(super) mod spill_error;
pub(super) mod spilled;
pub(super) mod store;
pub(super) mod stored;
