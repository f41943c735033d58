//! Source/format/parquet.

pub(crate) mod codes;
pub(crate) mod columns;
pub(crate) mod file;
pub(crate) mod int96;
pub(crate) mod source;
