//! Quotients and remainders. They go row by row, since Arrow's kernels cut digits.
//!
//! `/` of exact numbers gives an exact fraction, which is rounded once, when the whole formula is done. `//` rounds
//! towards zero, and the remainder agrees with it.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::error::ArrowError;
use datafusion::common::{DataFusionError, Result};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};

use super::column::{Numbers, WHOLE_FLOATS, as_whole_numbers};

pub(super) fn by_zero() -> DataFusionError {
    ArrowError::DivideByZero.into()
}

/// Without the search for common factors, which takes most of the time.
fn ratio(dividend: &BigRational, divisor: &BigRational) -> (BigInt, BigInt) {
    (
        dividend.numer() * divisor.denom(),
        dividend.denom() * divisor.numer(),
    )
}

impl Numbers {
    /// Unless it `refuses_zero`, a divisor of zero gives an infinity or NaN.
    pub(super) fn divided_by(&self, divisors: &Self, refuses_zero: bool) -> Result<Self> {
        let has_floats = matches!(self, Self::Floats(_)) || matches!(divisors, Self::Floats(_));
        let quotient = |row| {
            if self.is_null(row) || divisors.is_null(row) {
                return Ok(None);
            }
            // Two floats that are exact give a quotient that is rounded once.
            let is_small =
                |(a, b): &(i128, i128)| a.unsigned_abs().max(b.unsigned_abs()) <= WHOLE_FLOATS;
            let (dividend, divisor) = match self.aligned_with(divisors, row).filter(is_small) {
                Some((a, b)) => (a as i64 as f64, b as i64 as f64),
                None if has_floats => {
                    let (a, b) = (self.float(row), divisors.float(row));
                    as_whole_numbers(a, b).map_or((a, b), |(a, b, _)| (a, b))
                }
                None => match self.fraction(row).zip(divisors.fraction(row)) {
                    Some((a, b)) if !b.is_zero() => {
                        let (numerator, denominator) = ratio(&a, &b);
                        return Ok(BigRational::new_raw(numerator, denominator).to_f64());
                    }
                    _ => (self.float(row), 0.0),
                },
            };
            match dividend / divisor {
                _ if divisor == 0.0 && refuses_zero => Err(by_zero()),
                // The processor's own NaN is negative, and would sort below every number.
                quotient if quotient.is_nan() => Ok(Some(f64::NAN)),
                // Exact numbers have one zero.
                quotient if !has_floats => Ok(Some(quotient + 0.0)),
                quotient => Ok(Some(quotient)),
            }
        };
        (0..self.len())
            .map(quotient)
            .collect::<Result<_>>()
            .map(Self::Floats)
    }

    /// A NaN or an infinity has no whole quotient, and gives NULL.
    pub(super) fn quotient(&self, divisors: &Self) -> Result<Self> {
        let small = |row| match self.is_null(row) || divisors.is_null(row) {
            true => Some(None),
            false => {
                let (a, b) = self.aligned_with(divisors, row)?;
                i64::try_from(a.checked_div(b)?).ok().map(Some)
            }
        };
        if let Some(quotients) = (0..self.len()).map(small).collect::<Option<Int64Array>>() {
            return Ok(Self::Exact(Arc::new(quotients)));
        }
        let quotient = |row| match self.fraction(row).zip(divisors.fraction(row)) {
            Some((_, b)) if b.is_zero() => Err(by_zero()),
            Some((a, b)) => {
                let (numerator, denominator) = ratio(&a, &b);
                Ok(Some(BigRational::from_integer(numerator / denominator)))
            }
            None => Ok(None),
        };
        (0..self.len())
            .map(quotient)
            .collect::<Result<_>>()
            .map(Self::Fractions)
    }

    /// In binary, 0.3 holds 0.1 only twice.
    pub(super) fn float_remainder(&self, divisors: &Self) -> Self {
        let remainder = |row| {
            if self.is_null(row) || divisors.is_null(row) {
                return None;
            }
            if let Some((a, b)) = self
                .aligned_with(divisors, row)
                .filter(|(_, b)| *b != 0 && self.scale() + divisors.scale() == 0)
            {
                return Some(a.wrapping_rem(b) as f64);
            }
            match self.fraction(row).zip(divisors.fraction(row)) {
                Some((a, b)) if !b.is_zero() => (a % b).to_f64(),
                _ => Some(
                    (self.float(row) % divisors.float(row))
                        .abs()
                        .copysign(self.float(row)),
                ),
            }
        };
        Self::Floats((0..self.len()).map(remainder).collect())
    }
}
