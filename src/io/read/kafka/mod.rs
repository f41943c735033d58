//! A Kafka topic of JSON messages as a table.

mod options;
mod reader;
mod table;

pub use options::{KafkaOptions, KafkaStart};
pub(super) use table::open;
