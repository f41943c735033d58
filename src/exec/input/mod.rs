//! Puts the rows of both inputs in one order.
//!
//! ```text
//! A ─ input stream (prepare, [sort]) ─ reorder buffer ─╮
//!                                                      watermark merge ─▶ engine
//! B ─ input stream (prepare, [sort]) ─ reorder buffer ─╯
//! ```

mod chain;
mod dropped_rows;
mod key_runs;
mod mode;
mod reorder_buffer;
pub(super) mod row_steps;
mod shuffle;
mod sort;
#[cfg(feature = "io")]
mod sorted_result;
mod stream;
mod watermark_merge;

pub(super) use chain::FeedingJoin;
pub(super) use dropped_rows::FilteredSource;
pub(super) use key_runs::KeyRuns;
pub(crate) use mode::InNoOrder;
pub(super) use mode::{InputMode, Upstream, declares_order};
pub(super) use shuffle::{Batches, shuffled};
pub(super) use sort::Sorter;
#[cfg(feature = "io")]
pub(crate) use sorted_result::sorted_result;
pub(super) use stream::{InputStream, InputTask};
pub(super) use watermark_merge::{Start, WatermarkMerge};
