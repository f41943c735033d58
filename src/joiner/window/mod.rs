//! The window join: each row is in at most one pair.

mod closest_first;
mod delayed;
mod expiry;
mod nearest;
mod neighbours;
#[cfg(all(test, feature = "io"))]
mod tests;
mod timeline;
mod waiting;
mod window_joiner;

pub(super) use closest_first::ClosestFirst;
pub(super) use delayed::Delayed;
pub(super) use nearest::Nearest;
pub(super) use waiting::{RowOrder, Waiting};
pub use window_joiner::{Dropped, Match, Value, WindowJoiner};
