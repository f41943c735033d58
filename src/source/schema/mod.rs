//! Source/schema.

pub(crate) mod bad_rows;
pub(crate) mod cell_at;
pub(crate) mod convert;
pub(crate) mod declared;
pub(crate) mod derived;
pub(crate) mod guess;
pub(crate) mod infer;
pub(crate) mod kind;
pub(crate) mod parse;
pub(crate) mod read_schema;
pub(crate) mod record;
pub(crate) mod type_options;
pub(crate) mod widen;
