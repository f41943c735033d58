//! Source/adapt.

pub(crate) mod placed_in_order;
pub(crate) mod reversed;
pub(crate) mod typed_times;
