//! Source/kafka.

pub(crate) mod address;
pub(crate) mod consumer;
pub(crate) mod messages;
pub(crate) mod options;
pub(crate) mod reader;
pub(crate) mod settings;
pub(crate) mod source;
pub(crate) mod topic;
pub(crate) mod troubles;
