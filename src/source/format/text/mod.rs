//! Source/format/text.

pub(crate) mod buffer;
pub(crate) mod decoding;
pub(crate) mod delimited;
pub(crate) mod delimited_rows;
pub(crate) mod dialect;
pub(crate) mod files;
pub(crate) mod growing;
pub(crate) mod json;
pub(crate) mod live;
pub(crate) mod live_types;
pub(crate) mod records;
pub(crate) mod spaced;
