//! The store of the rows that wait, in memory and on disk.
//!
//! A rule holds only a handle for each row, and the values stay here, in the batches that they came in. `store` is the
//! engine's side, which adds, compacts and spills. `stored` is a snapshot of it that another thread can gather from.

pub(super) mod indices;
pub(super) mod sizes;
pub(super) mod spill_error;
pub(super) mod spilled;
pub(super) mod store;
pub(super) mod stored;
