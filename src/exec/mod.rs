//! The operator: putting rows in sequence, feeding a rule, and turning its outcomes into batches.
//!
//! ```text
//! A ─ intake ─ [sorter] ─ lane ─╮
//!                               sequencer ─ engine (key ids, rule, retained rows) ─ settle ─ output
//! B ─ intake ─ [sorter] ─ lane ─╯
//! ```

mod batching;
mod chain;
mod columns;
mod definition;
mod diagnosis;
mod dropped_rows;
mod engine;
mod gaps;
mod held;
mod intake;
mod lane;
mod late;
mod layout;
mod metrics;
mod number_rows;
mod operator;
mod output;
mod reading;
mod row_order;
mod sequencer;
mod settle;
mod sorter;
mod stream;
mod thresholds;
mod watch;

pub(crate) use columns::{HIDDEN, Origin, OutputColumn, find_column, is_hidden, shown_name};
pub(crate) use definition::{Condition, InputColumns, JoinDefinition, TypedJoin};
pub(crate) use diagnosis::Diagnosis;
pub(crate) use gaps::GapHistogram;
pub use late::{LateEventHandler, LateRows};
pub use metrics::{JoinCounts, SideCounts};
pub(crate) use number_rows::NumberRowsExec;
#[cfg(feature = "cluster")]
pub(crate) use number_rows::Start;
pub use operator::TimeJoinExec;
pub(crate) use operator::{OperatorConfig, PartitionMode};
#[cfg(feature = "io")]
pub(crate) use row_order::in_row_order;
pub(crate) use row_order::{has_row_order, only_file_scan, with_sorts_required, without_holding_back};
pub use thresholds::Thresholds;
pub(crate) use watch::Awaited;
