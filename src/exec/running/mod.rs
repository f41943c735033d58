//! The operator at work.

pub(super) mod assembly;
pub(super) mod gathers;
pub(super) mod partitions;
pub(super) mod stream;
