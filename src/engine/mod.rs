//! One join over ordered batches.

pub(crate) mod batching;
pub(crate) mod diagnosis;
pub(crate) mod gather;
pub(crate) mod late_rows;
pub(crate) mod layout;
pub(crate) mod machine;
pub(crate) mod prepare;
pub(crate) mod statuses;
pub(crate) mod thresholds;
