//! Reads the text of one cell as a number or a time.
//!
//! These functions know nothing of columns, and change no state but that of a [`ClockOrder`](clock_order::ClockOrder).
//! Inference and conversion both call them, so a cell that has helped to decide a type also converts to it.

pub(crate) mod clock_order;
mod digits;
pub(super) mod numbers;
#[cfg(test)]
mod tests;
pub(super) mod time_pattern;
pub(crate) mod times;
pub(crate) mod zone;
