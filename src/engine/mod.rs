//! One join over ordered batches. It is synchronous, and knows no plan, task or channel.
//!
//! ```text
//!            ╭─────────────────────────── Engine ───────────────────────────╮
//! Preparer ─▶ push ─ key ids, row store ─ rule ─ pair filter ─ statuses ─ next_output ─▶ gather
//!            ╰──────────────────────────────────────────────────────────────╯
//! ```
//!
//! Only the middle is serial. Batches are prepared, and decided rows are gathered, on any thread.

mod aggregates;
mod allowance;
mod backwards;
mod batching;
mod diagnosis;
mod evaluator;
mod exclusion;
mod gather;
mod hashed_keys;
mod late_rows;
mod layout;
mod machine;
mod memory;
mod output;
mod pair_filter;
mod prepare;
mod ranks;
mod resources;
mod saved_rows;
mod state;
mod statuses;
mod tally;
#[cfg(test)]
mod tests;
mod thresholds;

pub(crate) use backwards::Backwards;
pub(crate) use diagnosis::Diagnosis;
pub(crate) use hashed_keys::HashedKeys;
pub use late_rows::{LateEventHandler, LateRows};
pub(crate) use layout::{Extras, Layout};
pub(crate) use machine::{Engine, EngineConfig, OrderedRows, Output};
pub(crate) use memory::Room;
pub(crate) use output::DecidedRows;
pub(crate) use prepare::{OrderMethod, Preparer};
pub(crate) use resources::{Resources, affordable_partitions, limit_of};
pub(crate) use saved_rows::{HeldRows, PendingRows, WaitingRows};
pub(crate) use tally::{ByStatus, Tally};
pub use thresholds::Thresholds;
