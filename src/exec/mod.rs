//! The operator: what DataFusion sees of a join, and all that is asynchronous about running one.
//!
//! ```text
//! child plan ─▶ input task ─╮
//! child plan ─▶ input task ─┴▶ watermark merge ─▶ engine ─▶ gathers ─▶ batches
//! ```
//!
//! `input` has the tasks and the merge, and `running` the loop around the engine. `row_order` keeps DataFusion from
//! changing the order of an input's rows, on which the pairs depend. `properties` and `pushdown` answer the optimizer.

mod byte_channel;
mod checkpoint;
mod config;
mod execution_plan;
mod gaps;
mod input;
mod interrupt;
mod join_input;
mod metrics;
mod off_runtime;
mod operator;
mod properties;
mod pushdown;
mod read_ahead;
mod resources;
mod row_order;
mod running;
mod watch;

#[cfg(feature = "io")]
pub(crate) use checkpoint::replan::Replan;
pub(crate) use checkpoint::snapshot::{
    Checkpointing, Coordinator, Reading, Restored, Snapshot, SnapshotKind, StreamProgress,
    StreamSnapshot, WaitingBatches,
};
pub(crate) use config::{OperatorConfig, PartitionMode};
pub(crate) use input::InNoOrder;
#[cfg(feature = "io")]
pub(crate) use input::row_steps::RowSteps;
#[cfg(feature = "io")]
pub(crate) use input::sorted_result;
pub use metrics::{JoinCounts, SideCounts};
#[cfg(feature = "io")]
pub(crate) use off_runtime::{in_thread, off_runtime, result_of};
pub use operator::TimeJoinExec;
pub(crate) use operator::has_row_order;
#[cfg(feature = "kafka")]
pub(crate) use row_order::KafkaExec;
#[cfg(feature = "cluster")]
pub(crate) use row_order::Start;
#[cfg(feature = "io")]
pub(crate) use row_order::in_row_order;
pub(crate) use row_order::{
    NumberRowsExec, only_file_scan, with_proven_orders, with_sorts_required, without_holding_back,
};
pub(crate) use watch::Awaited;
#[cfg(feature = "io")]
pub(crate) use {gaps::CountGaps, interrupt::Interrupt, metrics::NoHints};
