//! Source/format.

pub(crate) mod ipc;
pub(crate) mod parquet;
pub(crate) mod sequence;
pub(crate) mod text;
pub(crate) mod workbook;
