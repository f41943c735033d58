//! Source/options.

pub(crate) mod read_options;
pub(crate) mod roles;
pub(crate) mod values;
