//! The window join: each row is in at most one pair.
//!
//! `nearest` is the quick rule for the default policy in time order, and `neighbours` the one for `closest_first`. Both
//! need bounds that hold zero, which `delayed` provides. `waiting` is the slower, general rule, for `oldest_waiting`, a
//! cap, or rows out of order. `window_joiner` is the public face for plain values.

mod delayed;
mod expiry;
mod haste;
mod nearest;
mod neighbours;
mod reviewed;
#[cfg(all(test, feature = "io"))]
mod tests;
mod timeline;
mod waiting;
mod window_joiner;

pub(super) use delayed::Delayed;
pub(super) use nearest::Nearest;
pub(super) use neighbours::Neighbours;
pub(super) use reviewed::{Lines, Reviewed};
pub(super) use waiting::{RowOrder, Waiting};
pub use window_joiner::{Dropped, Match, Value, WindowJoiner};
