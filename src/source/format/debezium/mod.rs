//! Debezium's change logs, read as the versions of a table's rows.
//!
//! ```text
//! {before, after, op, source: {ts_ms, …}, …}  ──▶  the row's own columns, cdc_deleted, cdc_time
//! ```
//!
//! A change is unwrapped before anything else looks at it: `json` rewrites one object, and `batches` decoded Avro. Both
//! follow `envelope` for what a change means, and `encoding` for Debezium's own ways of writing times and decimals.

pub(super) mod batches;
mod encoding;
mod envelope;
pub(crate) mod json;
