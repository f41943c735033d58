//! A Kafka topic as an output, with one JSON message for each row.
//!
//! A plain run sends each row as it comes. Under a checkpoint the rows between two saves are one of the
//! `transactions`, so a consumer that reads only what is committed gets every row once.

pub(super) mod topic;
pub(super) mod transactions;
