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
mod budget;
mod diagnosis;
mod evaluator;
mod inputs;
mod machine;
mod pair_filter;
mod ranks;
mod results;
mod saved_rows;
mod state;
#[cfg(all(test, feature = "io"))]
mod tests;

pub(crate) use aggregates::{Summaries, summaries_for};
pub(crate) use budget::memory::Room;
pub(crate) use budget::resources::{Resources, affordable_partitions, limit_of};
pub use budget::thresholds::Thresholds;
pub(crate) use diagnosis::Diagnosis;
pub(crate) use inputs::backwards::Backwards;
pub(crate) use inputs::compared::Compared;
pub(crate) use inputs::hashed_keys::HashedKeys;
pub(crate) use inputs::layout::{Extras, Layout};
pub(crate) use inputs::newest::Newest;
pub(crate) use inputs::prepare::{OrderMethod, Preparer, Unfiltered};
pub(crate) use machine::{Engine, EngineConfig, OrderedRows, Output};
pub use results::late_rows::{LateEventHandler, LateRows};
pub(crate) use results::output::DecidedRows;
pub(crate) use results::tally::{ByStatus, Tally};
pub(crate) use saved_rows::{HeldRows, PendingRows, WaitingRows};
