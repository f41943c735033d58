//! Source.

pub(crate) mod adapt;
pub(crate) mod blocking_table;
pub(crate) mod format;
pub(crate) mod in_thread;
#[cfg(feature = "kafka")]
pub(crate) mod kafka;
pub(crate) mod open;
pub(crate) mod opened;
pub(crate) mod options;
pub(crate) mod overlap;
pub(crate) mod pipe;
pub(crate) mod position;
pub(crate) mod resumable;
pub(crate) mod schema;
pub(crate) mod store;
pub(crate) mod table;
