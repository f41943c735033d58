//! The matching rules. They see a side, a key id, a tick and a row handle, and never a payload.
//!
//! | Rule | File |
//! |---|---|
//! | window, nearest waiting row, even bounds, in time order | `nearest.rs` |
//! | window, any waiting policy, bounds, cap and order | `waiting.rs` |
//! | window, closest first | `closest_first.rs` |
//! | interval, tumbling | `interval.rs`, `tumbling.rs`, on `all_pairs.rs` |
//! | temporal | `temporal.rs` looks back, `lookahead.rs` forward or both ways |

mod all_pairs;
mod closest_first;
mod interval;
mod lookahead;
mod matcher;
mod merge;
mod nearest;
mod outcomes;
mod ring;
mod rule;
mod temporal;
mod timeline;
mod tumbling;
mod versions;
mod waiting;
mod window_joiner;

pub use window_joiner::{Dropped, Match, Value, WindowJoiner};
#[cfg(feature = "datafusion")]
pub(crate) use {
    matcher::{KeyId, RowRef},
    merge::{Events, Joiner, LATE, NO_KEY, NO_TIME},
    outcomes::{Outcome, Outcomes},
    rule::{Settings, TickRule},
};
