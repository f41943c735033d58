//! Keeps an input's rows in their own order.

pub(crate) mod number_rows;
pub(crate) mod pin;
