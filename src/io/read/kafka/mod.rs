//! A Kafka topic of JSON messages as a table.

mod messages;
mod options;
mod reader;
mod table;
mod topic;

pub use options::{KafkaOptions, KafkaStart};
pub(super) use table::open;
