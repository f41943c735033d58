//! One test binary, since each one links DataFusion.

mod aggregate_values;
mod aggregates;
mod as_of;
mod bad_input;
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
mod parquet_order;
mod pipes;
mod pressure;
mod process;
mod properties;
mod pushdown;
mod random;
mod readings;
#[cfg(feature = "kafka")]
mod real_kafka;
mod rewrite;
mod round_trip;
mod row_order;
mod runtime;
mod s3;
mod scripts;
mod session;
mod slt;
mod stored_checkpoints;
mod structure;
mod tables;
mod text_times;
#[cfg(feature = "kafka")]
mod topics;
mod typed_files;
mod types;
mod window_joiner;
mod workbooks;
