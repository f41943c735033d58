//! Sink/kafka.

pub(crate) mod topic;
pub(crate) mod transactions;
