//! Source/schema/parse.

pub(crate) mod clock_order;
pub(crate) mod numbers;
pub(crate) mod time_pattern;
pub(crate) mod times;
pub(crate) mod zone;
