//! Sink/format.

pub(crate) mod cells;
pub(crate) mod columnar;
pub(crate) mod delimited;
pub(crate) mod distinct_names;
pub(crate) mod formulas;
pub(crate) mod json;
pub(crate) mod style;
pub(crate) mod table;
pub(crate) mod writer;
