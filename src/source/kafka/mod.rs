//! Kafka: a topic of JSON messages as a source, and what the sink for topics shares with it.
//!
//! `client` has what inputs and outputs both need. To open a topic is to ask the brokers for
//! its `partitions` and for a sample of `messages`. A scan then has one `consumer`, and a `reader` for each partition.
//!
//! No consumer group is joined and no offset is committed. A job's offsets are in its checkpoint.

pub(super) mod client;
mod consumer;
mod messages;
pub(super) mod options;
mod partitions;
mod reader;
pub(super) mod source;
mod topic;
