//! Source/schema/convert.

pub(crate) mod builder;
pub(crate) mod converter;
pub(crate) mod spellings;
pub(crate) mod time_columns;
pub(crate) mod value;
