//! Source/schema/infer.

pub(crate) mod as_numbers;
pub(crate) mod as_times;
pub(crate) mod column;
pub(crate) mod decimal_sign;
pub(crate) mod decision;
pub(crate) mod inference;
pub(crate) mod odd_cells;
pub(crate) mod tolerant;
