//! Sink.

pub(crate) mod copy;
pub(crate) mod destination;
pub(crate) mod format;
#[cfg(feature = "kafka")]
pub(crate) mod kafka;
pub(crate) mod upload;
