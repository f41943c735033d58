//! The operator: putting rows in sequence, feeding a rule, and turning its outcomes into batches.
//!
//! ```text
//! A ─ intake ─ [sorter] ─ lane ─╮
//!                               sequencer ─ engine (key ids, rule, retained rows) ─ settle ─ output
//! B ─ intake ─ [sorter] ─ lane ─╯
//! ```

pub(crate) mod gaps;
pub(crate) mod input;
pub(crate) mod metrics;
pub(crate) mod operator;
pub(crate) mod row_order;
pub(crate) mod stream;
pub(crate) mod watch;

pub(crate) use crate::engine::diagnosis::Diagnosis;
pub use crate::engine::late_rows::{LateEventHandler, LateRows};
pub use crate::engine::thresholds::Thresholds;
pub(crate) use gaps::GapHistogram;
pub use metrics::{JoinCounts, SideCounts};
pub use operator::TimeJoinExec;
pub(crate) use operator::{OperatorConfig, PartitionMode};
pub(crate) use row_order::number_rows::NumberRowsExec;
#[cfg(feature = "cluster")]
pub(crate) use row_order::number_rows::Start;
#[cfg(feature = "io")]
pub(crate) use row_order::pin::in_row_order;
pub(crate) use row_order::pin::{has_row_order, only_file_scan, with_sorts_required, without_holding_back};
pub(crate) use watch::Awaited;
