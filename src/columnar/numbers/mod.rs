//! Arithmetic on columns of numbers that never wraps, and cuts no digit.
//!
//! Whole numbers and decimals are computed in the narrowest form that holds the batch's results, and move to
//! the next one when Arrow's checked kernels report an overflow:
//!
//! ```text
//! Int64 ─▶ Decimal128 ─▶ Decimal256 ─▶ fractions of any size
//! ```
//!
//! All four are exact, so the form never shows in a result. A float stands for its shortest decimal text
//! where it is compared with an exact number or added to one, and in a quotient, a remainder or a cast.

mod column;
mod conversion;
mod division;
mod operations;

pub(crate) use column::{Numbers, scale_of};
pub(crate) use operations::Operation;
