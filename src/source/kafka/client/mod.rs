//! What every Kafka client needs, be it for an input or for an output.
//!
//! A client is made from the user's `settings`, and reports its `troubles` as it is polled. The `producer` is here, and
//! not with the sinks, because a source sends its bad rows with it.

pub(crate) mod address;
pub(crate) mod describe;
pub(crate) mod error;
pub(crate) mod producer;
pub(crate) mod settings;
pub(crate) mod troubles;
