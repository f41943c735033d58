//! Puts the inputs in one order.

pub(crate) mod chain;
pub(crate) mod dropped_rows;
pub(crate) mod mode;
pub(crate) mod reorder_buffer;
pub(crate) mod sort;
pub(crate) mod stream;
pub(crate) mod watermark_merge;
