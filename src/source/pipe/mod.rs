//! Source/pipe.

pub(crate) mod backlog;
pub(crate) mod open;
pub(crate) mod shared;
