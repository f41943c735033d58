//! Keeps an input's rows in their own order, which is no plan property in DataFusion.
//!
//! The optimizer splits files, lets scans steal each other's work, deals batches out under filters
//! and re-sorts memory tables. The operators here call [`pin`] on every child they are given, so
//! they need no optimizer rule and are just as safe when built by hand. After it, reading the
//! partitions one after another gives row order.

mod footers;
#[cfg_attr(not(feature = "kafka"), allow(dead_code))]
mod kafka_scan;
mod number_rows;
mod parallel_scan;
mod pin;
mod pinned_scan;
mod requested_sorts;
mod scan_memory;
mod sort_metadata;
mod trace;

#[cfg(feature = "kafka")]
pub(crate) use kafka_scan::KafkaExec;
pub(crate) use number_rows::NumberRowsExec;
#[cfg(feature = "cluster")]
pub(crate) use number_rows::Start;
pub(crate) use parallel_scan::with_parallel_scans;
#[cfg(feature = "io")]
pub(crate) use pin::in_row_order;
pub(crate) use pin::{Files, pin, without_holding_back};
pub(crate) use requested_sorts::{is_sorted_on_request, with_sorts_required};
pub(crate) use scan_memory::bytes_to_scan;
pub(crate) use sort_metadata::{with_proven_orders, without_unproven_orders};
pub(crate) use trace::{gives_row_order, only_file_scan, runs_side_by_side, sources_of_order};
