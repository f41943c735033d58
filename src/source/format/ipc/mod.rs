//! Source/format/ipc.

pub(crate) mod frames;
pub(crate) mod source;
