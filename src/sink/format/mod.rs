//! The output formats. A format only turns batches into bytes, and knows nothing of where they go.
//!
//! Each implements [`Encode`](style::Encode). A new one is its own file, its name in `style`, and one line in
//! `writer`. The text formats share `cells`, so a value is spelled alike in all of them.

pub(super) mod avro;
pub(super) mod cells;
pub(super) mod columnar;
mod delimited;
pub(super) mod distinct_names;
pub(super) mod formulas;
pub(super) mod json;
pub(super) mod style;
mod table;
mod workbook;
pub(super) mod writer;
