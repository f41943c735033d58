//! A Kafka topic of JSON messages as a table.

mod consumer;
mod messages;
mod reader;
mod table;
mod topic;

pub(super) use table::open;
pub(super) use topic::Resumed;
