//! The window join: each row is in at most one pair.
//!
//! `one_sided` is the quick rule in time order for the two policies that never look ahead, and `neighbours` the one for
//! `closest_first`. Both need bounds that hold zero, which `delayed` provides. `waiting` is the slower, general rule, for
//! a cap or for rows out of order. `window_joiner` is the public face for plain values.

mod delayed;
mod expiry;
mod haste;
mod lines;
mod neighbours;
mod one_sided;
mod reviewed;
#[cfg(all(test, feature = "io"))]
mod tests;
mod timeline;
mod waiting;
mod window_joiner;

pub(super) use delayed::Delayed;
pub(super) use lines::{Queue, Stack};
pub(super) use neighbours::Neighbours;
pub(super) use one_sided::OneSided;
pub(super) use reviewed::{Lines, Reviewed};
pub(super) use waiting::{RowOrder, Waiting};
pub use window_joiner::{Dropped, Match, Value, WindowJoiner};
