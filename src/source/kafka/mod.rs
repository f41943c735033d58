//! Kafka: a topic of JSON or Avro messages as a source, and what the sink for topics shares with it.
//!
//! ```text
//! consumer ─ cursor ─ payloads ─┬─ cells, as for JSON Lines ─┬─ reader ─▶ batches
//!    ╰─ watch ─╯         │      ╰─ avro_rows ────────────────╯
//!                     registry
//! ```
//!
//! `client` has what inputs and outputs both need. To open a `topic` is to ask the brokers for its `partitions` and for a
//! `sample` of its messages. A scan then has one `consumer`, and a `reader` for each partition.
//!
//! No consumer group is joined and no offset is committed. A job's offsets are in its checkpoint.

mod avro_rows;
pub(super) mod client;
mod consumer;
mod cursor;
pub(super) mod options;
mod partitions;
mod payloads;
mod reader;
pub(super) mod registry;
mod sample;
pub(super) mod source;
mod topic;
mod watch;
