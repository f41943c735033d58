//! The operator at work.
//!
//! `assembly` builds the stages of a partition, and `stream` is the loop that moves rows from the merge through the
//! engine to the `gathers`. `partitions` starts all partitions of a shuffled join together.

pub(super) mod assembly;
pub(super) mod gathers;
pub(super) mod partitions;
pub(super) mod stream;
