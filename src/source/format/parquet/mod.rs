//! Parquet files, local or in S3.
//!
//! DataFusion's own scan reads them, so that filters prune row groups and a cluster can run the plan. What is ours is
//! which files make the table, and their common schema, which `open` finds from the footers. It reads values only
//! where a footer cannot tell: `int96` for the range of old timestamps, and `columns` for numbers that would round.

mod codes;
mod columns;
pub(crate) mod file;
mod int96;
mod open;
pub(crate) mod source;
