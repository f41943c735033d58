//! Job.

pub(crate) mod checkpoint;
