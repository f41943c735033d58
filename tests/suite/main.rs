//! One test binary, since each one links DataFusion.

#![expect(
    clippy::disallowed_methods,
    reason = "the crate's strict cast is private"
)]

mod aggregate_limits;
mod aggregate_values;
mod aggregates;
mod as_of;
mod bad_input;
mod bad_rows;
mod batch;
mod changing_files;
mod checkpoint_crashes;
#[cfg(feature = "kafka")]
mod checkpoint_kafka;
mod checkpoint_refusals;
mod checkpoints;
#[cfg(feature = "cluster")]
mod cluster;
mod command;
mod conditions;
mod deadline;
mod docs;
mod exact_numbers;
mod files;
mod growing_logs;
mod guesses;
#[cfg(feature = "kafka")]
mod kafka;
mod live;
mod local_days;
mod long_inputs;
mod memory;
mod model;
mod model_batches;
mod newest_first;
mod odd_cells;
mod parquet_order;
mod partitions;
mod pipes;
mod pressure;
mod process;
mod properties;
mod pushdown;
mod random;
mod reading_limits;
mod readings;
#[cfg(feature = "kafka")]
mod real_kafka;
mod rewrite;
mod round_trip;
mod row_order;
mod run_zone;
mod runtime;
mod s3;
mod safe_writing;
mod scripts;
mod session;
mod slt;
mod stored_checkpoints;
mod structure;
mod tables;
mod text_keys;
mod text_times;
#[cfg(feature = "kafka")]
mod topics;
mod typed_files;
mod typed_values;
mod types;
mod window_joiner;
mod workbooks;
