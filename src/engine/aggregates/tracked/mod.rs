//! The aggregate functions that must know each value in a window.
//!
//! `cursors` keeps each key's values in time order, and moves a window over them by adding and removing single ones.
//! A `tracker` says what that does to its function: `distinct` has a count for each value, `median` two heaps, and
//! `last_n` nothing at all. No float is added up, so a value that has left leaves no trace.

mod cursors;
mod distinct;
mod last_n;
mod median;
mod tracker;

pub(super) use cursors::Cursors;
pub(super) use distinct::Distinct;
pub(super) use last_n::LastN;
pub(super) use median::Median;
pub(super) use tracker::Tracker;
