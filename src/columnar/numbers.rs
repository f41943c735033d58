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
//! wherever it meets an exact number in a comparison, and in a quotient, a remainder or a cast.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal256Array, Float32Array, Float64Array, Int8Array, Int64Array,
};
use arrow::compute::kernels::numeric;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int64Type, i256,
};
use arrow::error::ArrowError;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};
use serde::{Deserialize, Serialize};

use super::key_type::values_of;

/// Up to here, a float holds every whole number.
const WHOLE_FLOATS: u128 = 1 << f64::MANTISSA_DIGITS;
/// The powers of ten that a float holds exactly.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operation {
    Add,
    Subtract,
    Multiply,
    Remainder,
    /// `/`, where a divisor of zero is an error.
    Divide,
    /// `/`, where a divisor of zero gives an infinity or NaN.
    DivideFloats,
    /// `//`, which rounds towards zero.
    Quotient,
    /// -1, 0 or 1. NaN is greater than all numbers, as it is in a sort.
    Compare,
}

#[derive(Debug, Clone)]
pub(crate) enum Numbers {
    /// Of type Int64, or Decimal128 or Decimal256 at their greatest precision.
    Exact(ArrayRef),
    Fractions(Vec<Option<BigRational>>),
    Floats(Float64Array),
}

/// The decimal places of a type, which are none unless it is a decimal.
pub(crate) fn scale_of(data_type: &DataType) -> i8 {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            *scale
        }
        _ => 0,
    }
}

fn strict_cast(values: &dyn Array, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    let strictly = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(values, data_type, &strictly)
}

fn power_of_ten(places: u32) -> BigInt {
    BigInt::from(10).pow(places)
}

fn by_zero() -> DataFusionError {
    ArrowError::DivideByZero.into()
}

/// `None` for NaN and the infinities.
fn shortest_text(float: f64) -> Option<BigRational> {
    let text = format!("{float:e}");
    let (digits, exponent) = text.split_once('e')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let units = BigInt::from(format!("{whole}{fraction}").parse::<i64>().ok()?);
    let places = fraction.len() as i32 - exponent.parse::<i32>().ok()?;
    let shift = power_of_ten(places.unsigned_abs());
    Some(match places {
        0.. => BigRational::new_raw(units, shift),
        _ => BigRational::from_integer(units * shift),
    })
}

/// Two floats times a power of ten that makes whole numbers of their shortest texts, if those have no more than 15
/// digits together. Otherwise as they are. So 0.3 and 0.1 have the ratio 3.
fn as_whole_numbers(a: f64, b: f64) -> (f64, f64) {
    let largest = a.abs().max(b.abs());
    let fitting = POWERS_OF_TEN.partition_point(|shift| largest * shift < 1e15);
    let shift = POWERS_OF_TEN[fitting.saturating_sub(1)];
    let (whole_a, whole_b) = ((a * shift).round(), (b * shift).round());
    if whole_a / shift == a && whole_b / shift == b {
        (whole_a, whole_b)
    } else {
        (a, b)
    }
}

/// Without the search for common factors, which takes most of the time.
fn ratio(dividend: &BigRational, divisor: &BigRational) -> (BigInt, BigInt) {
    (
        dividend.numer() * divisor.denom(),
        dividend.denom() * divisor.numer(),
    )
}

impl Numbers {
    pub fn of(values: &ArrayRef) -> Result<Self> {
        let values = cast(values, values_of(values.data_type()))?;
        let scale = scale_of(values.data_type());
        Ok(match values.data_type() {
            DataType::Float64 => Self::Floats(values.as_primitive().clone()),
            DataType::Float16 | DataType::Float32 => {
                let widened = |float: f32| match float.fract() == 0.0 && float.abs() < 1e7 {
                    true => f64::from(float),
                    false => format!("{float:e}").parse().unwrap_or(f64::NAN),
                };
                let floats = cast(&values, &DataType::Float32)?;
                Self::Floats(floats.as_primitive::<Float32Type>().unary(widened))
            }
            _ if scale < 0 => Self::Exact(strict_cast(&values, &DataType::Decimal256(76, 0))?),
            DataType::Decimal256(..) => {
                Self::Exact(cast(&values, &DataType::Decimal256(76, scale))?)
            }
            DataType::Decimal128(..) => {
                let units = values.as_primitive::<Decimal128Type>().clone();
                Self::Exact(Arc::new(
                    units.with_data_type(DataType::Decimal128(38, scale)),
                ))
            }
            other if other.is_decimal() || *other == DataType::UInt64 => {
                Self::Exact(cast(&values, &DataType::Decimal128(38, scale))?)
            }
            _ => Self::Exact(strict_cast(&values, &DataType::Int64)?),
        })
    }

    pub fn apply(self, operation: Operation, other: Self) -> Result<Self> {
        let has_floats = matches!(self, Self::Floats(_)) || matches!(other, Self::Floats(_));
        let kernel = match operation {
            Operation::Divide | Operation::DivideFloats => {
                return self.divided_by(&other, operation);
            }
            Operation::Compare => return self.compared_with(&other),
            Operation::Quotient => return self.quotient(&other),
            Operation::Remainder if has_floats => return Ok(self.float_remainder(&other)),
            Operation::Add => numeric::add,
            Operation::Subtract => numeric::sub,
            Operation::Multiply => numeric::mul,
            Operation::Remainder => numeric::rem,
        };
        if has_floats {
            return Self::of(&kernel(&self.floats(), &other.floats())?);
        }

        let (mut left, mut right) = (self, other);
        while let (Self::Exact(a), Self::Exact(b)) = (&left, &right) {
            match a
                .data_type()
                .primitive_width()
                .cmp(&b.data_type().primitive_width())
            {
                Ordering::Less => left = left.widened()?,
                Ordering::Greater => right = right.widened()?,
                Ordering::Equal => match kernel(a, b) {
                    Ok(results) => return Ok(Self::Exact(results)),
                    Err(ArrowError::DivideByZero) => return Err(by_zero()),
                    Err(_) => (left, right) = (left.widened()?, right.widened()?),
                },
            }
        }
        let results = (0..left.len()).map(|row| {
            let Some((a, b)) = left.fraction(row).zip(right.fraction(row)) else {
                return Ok(None);
            };
            Ok(Some(match operation {
                Operation::Add => a + b,
                Operation::Subtract => a - b,
                Operation::Multiply => a * b,
                _ if b.is_zero() => return Err(by_zero()),
                _ => a % b,
            }))
        });
        results.collect::<Result<_>>().map(Self::Fractions)
    }

    /// The numbers as a column of this type. Further decimal places are rounded, halves away from zero.
    ///
    /// # Errors
    ///
    /// If one of them does not fit.
    pub fn into_array(self, data_type: &DataType) -> Result<ArrayRef> {
        self.converted(data_type).ok_or_else(|| {
            let misfit = (0..self.len()).find(|row| self.only(*row).converted(data_type).is_none());
            exec_datafusion_err!(
                "arithmetic overflow: a result of {:e} does not fit {data_type}; cast an operand to DOUBLE",
                misfit.map_or(f64::NAN, |row| self.float(row))
            )
        })
    }

    fn converted(&self, data_type: &DataType) -> Option<ArrayRef> {
        let scale = scale_of(data_type);
        match (self, data_type) {
            (_, DataType::Float64) => Some(Arc::new(self.floats())),
            (_, DataType::Float32) => {
                let fits = |wide: f64| {
                    Some(wide as f32)
                        .filter(|narrow| narrow.is_finite() == wide.is_finite())
                        .ok_or(())
                };
                let floats: Float32Array = self.floats().try_unary(fits).ok()?;
                Some(Arc::new(floats))
            }
            (_, DataType::Duration(_)) => cast(&self.converted(&DataType::Int64)?, data_type).ok(),
            (Self::Exact(whole), DataType::Decimal128(19.., 0))
                if *whole.data_type() == DataType::Int64 =>
            {
                let units = whole
                    .as_primitive::<Int64Type>()
                    .unary::<_, Decimal128Type>(i128::from);
                Some(Arc::new(units.with_data_type(data_type.clone())))
            }
            (Self::Exact(units), DataType::Int64)
                if matches!(units.data_type(), DataType::Decimal128(_, 0)) =>
            {
                let whole: Int64Array = units
                    .as_primitive::<Decimal128Type>()
                    .try_unary(i64::try_from)
                    .ok()?;
                Some(Arc::new(whole))
            }
            // Arrow's kernels let a value pass its type's precision, and its casts then take that on trust.
            (Self::Exact(units), DataType::Decimal128(precision, _)) if matches!(units.data_type(), DataType::Decimal128(_, own) if *own == scale) =>
            {
                let units = units.as_primitive::<Decimal128Type>();
                units.validate_decimal_precision(*precision).ok()?;
                Some(Arc::new(units.clone().with_data_type(data_type.clone())))
            }
            (Self::Exact(exact), _) => strict_cast(exact, data_type).ok(),
            _ => {
                let shift = BigRational::from_integer(power_of_ten(scale.try_into().ok()?));
                let units = |row| match self.is_null(row) {
                    true => Some(None),
                    false => {
                        let units = (self.fraction(row)? * &shift).round().to_integer();
                        i256::from_string(&units.to_string()).map(Some)
                    }
                };
                let units: Decimal256Array = (0..self.len()).map(units).collect::<Option<_>>()?;
                units.validate_decimal_precision(76).ok()?;
                strict_cast(
                    &units.with_data_type(DataType::Decimal256(76, scale)),
                    data_type,
                )
                .ok()
            }
        }
    }

    fn widened(self) -> Result<Self> {
        let Self::Exact(exact) = &self else {
            return Ok(self);
        };
        Ok(match exact.data_type() {
            DataType::Int64 => Self::Exact(self.into_array(&DataType::Decimal128(38, 0))?),
            DataType::Decimal128(_, scale) => {
                let units = exact
                    .as_primitive::<Decimal128Type>()
                    .unary::<_, Decimal256Type>(i256::from_i128);
                Self::Exact(Arc::new(
                    units.with_data_type(DataType::Decimal256(76, *scale)),
                ))
            }
            _ => Self::Fractions((0..self.len()).map(|row| self.fraction(row)).collect()),
        })
    }

    fn divided_by(&self, divisors: &Self, operation: Operation) -> Result<Self> {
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
                None if has_floats => as_whole_numbers(self.float(row), divisors.float(row)),
                None => match self.fraction(row).zip(divisors.fraction(row)) {
                    Some((a, b)) if !b.is_zero() => {
                        let (numerator, denominator) = ratio(&a, &b);
                        return Ok(BigRational::new_raw(numerator, denominator).to_f64());
                    }
                    _ => (self.float(row), 0.0),
                },
            };
            match dividend / divisor {
                _ if divisor == 0.0 && operation == Operation::Divide => Err(by_zero()),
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
    fn quotient(&self, divisors: &Self) -> Result<Self> {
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
    fn float_remainder(&self, divisors: &Self) -> Self {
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

    fn compared_with(&self, others: &Self) -> Result<Self> {
        let order = |row| {
            if self.is_null(row) || others.is_null(row) {
                return None;
            }
            if let Some((a, b)) = self.aligned_with(others, row) {
                return Some(a.cmp(&b));
            }
            // Rounding keeps the order, so only numbers that round to one float need their digits compared.
            let (a, b) = (self.float(row), others.float(row));
            let rounded = a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
            Some(rounded.then_with(|| {
                let exact = self.fraction(row).zip(others.fraction(row));
                exact.map_or(Ordering::Equal, |(a, b)| a.cmp(&b))
            }))
        };
        let signs: Int8Array = (0..self.len())
            .map(|row| order(row).map(|order| order as i8))
            .collect();
        Self::of(&(Arc::new(signs) as ArrayRef))
    }

    fn len(&self) -> usize {
        match self {
            Self::Exact(exact) => exact.len(),
            Self::Fractions(fractions) => fractions.len(),
            Self::Floats(floats) => floats.len(),
        }
    }

    fn is_null(&self, row: usize) -> bool {
        match self {
            Self::Exact(exact) => exact.is_null(row),
            Self::Fractions(fractions) => fractions[row].is_none(),
            Self::Floats(floats) => floats.is_null(row),
        }
    }

    fn only(&self, row: usize) -> Self {
        match self {
            Self::Exact(exact) => Self::Exact(exact.slice(row, 1)),
            Self::Fractions(fractions) => Self::Fractions(fractions[row..=row].to_vec()),
            Self::Floats(floats) => Self::Floats(floats.slice(row, 1)),
        }
    }

    fn scale(&self) -> u32 {
        match self {
            Self::Exact(exact) => scale_of(exact.data_type()).unsigned_abs().into(),
            _ => 0,
        }
    }

    /// A number as a count of its last decimal place, where that takes no long arithmetic.
    fn units(&self, row: usize) -> Option<i128> {
        match self {
            Self::Exact(exact) => match exact.data_type() {
                DataType::Int64 => Some(exact.as_primitive::<Int64Type>().value(row).into()),
                DataType::Decimal128(..) => Some(exact.as_primitive::<Decimal128Type>().value(row)),
                _ => exact.as_primitive::<Decimal256Type>().value(row).to_i128(),
            },
            Self::Floats(floats) => {
                let (float, whole) = (floats.value(row), floats.value(row) as i64);
                let is_whole = (whole as f64).to_bits() == float.to_bits()
                    && u128::from(whole.unsigned_abs()) <= WHOLE_FLOATS;
                is_whole.then_some(whole.into())
            }
            Self::Fractions(_) => None,
        }
    }

    /// Two numbers as counts of one decimal place.
    fn aligned_with(&self, others: &Self, row: usize) -> Option<(i128, i128)> {
        let scale = self.scale().max(others.scale());
        let at_scale = |numbers: &Self| {
            numbers
                .units(row)?
                .checked_mul(10_i128.checked_pow(scale - numbers.scale())?)
        };
        at_scale(self).zip(at_scale(others))
    }

    /// `None` for NULL, NaN and the infinities.
    fn fraction(&self, row: usize) -> Option<BigRational> {
        match self {
            _ if self.is_null(row) => None,
            Self::Fractions(fractions) => fractions[row].clone(),
            Self::Floats(floats) => shortest_text(floats.value(row)),
            Self::Exact(exact) => {
                let long = || {
                    BigInt::from_signed_bytes_le(
                        &exact
                            .as_primitive::<Decimal256Type>()
                            .value(row)
                            .to_le_bytes(),
                    )
                };
                Some(BigRational::new_raw(
                    self.units(row).map_or_else(long, BigInt::from),
                    power_of_ten(self.scale()),
                ))
            }
        }
    }

    /// The nearest float. Arrow's cast rounds twice, and so can miss it.
    fn float(&self, row: usize) -> f64 {
        if let Self::Floats(floats) = self {
            return floats.value(row);
        }
        match (self.units(row), POWERS_OF_TEN.get(self.scale() as usize)) {
            (Some(units), Some(shift)) if units.unsigned_abs() <= WHOLE_FLOATS => {
                units as i64 as f64 / shift
            }
            _ => self
                .fraction(row)
                .and_then(|fraction| fraction.to_f64())
                .unwrap_or_default(),
        }
    }

    fn floats(&self) -> Float64Array {
        match self {
            Self::Floats(floats) => floats.clone(),
            Self::Exact(whole) if *whole.data_type() == DataType::Int64 => whole
                .as_primitive::<Int64Type>()
                .unary::<_, Float64Type>(|whole| whole as f64),
            _ => (0..self.len())
                .map(|row| (!self.is_null(row)).then(|| self.float(row)))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::StringArray;

    use super::*;

    fn typed(text: &str, data_type: DataType) -> Numbers {
        Numbers::of(&strict_cast(&StringArray::from(vec![text]), &data_type).unwrap()).unwrap()
    }

    fn result(left: Numbers, operation: Operation, right: Numbers) -> f64 {
        left.apply(operation, right).unwrap().float(0)
    }

    #[test]
    fn the_width_of_a_decimal_does_not_show_in_a_quotient() {
        for width in [
            DataType::Decimal128(2, 1),
            DataType::Decimal128(38, 30),
            DataType::Decimal256(76, 70),
        ] {
            let (a, b) = (typed("0.3", width.clone()), typed("-0.1", width));
            assert_eq!(result(a.clone(), Operation::Divide, b.clone()), -3.0);
            assert_eq!(result(a, Operation::Quotient, b), -3.0);
        }
    }

    #[test]
    fn a_product_outgrows_every_form_and_stays_exact() {
        let factor = || typed("9000000000000000001", DataType::Int64);
        let power = (1..6).fold(factor(), |power, _| {
            power.apply(Operation::Multiply, factor()).unwrap()
        });
        assert!(matches!(power, Numbers::Fractions(_)));
        let one_more = power
            .clone()
            .apply(Operation::Add, typed("1", DataType::Int64))
            .unwrap();
        assert_eq!(result(one_more, Operation::Subtract, power.clone()), 1.0);
        let error = power.into_array(&DataType::Int64).unwrap_err().to_string();
        assert!(
            error.contains("overflow") && error.contains("5.31441e113"),
            "{error}"
        );
    }

    #[test]
    fn a_float_is_its_shortest_text() {
        let (float, decimal) = (
            |text| typed(text, DataType::Float64),
            |text| typed(text, DataType::Decimal128(38, 25)),
        );
        assert_eq!(
            result(float("8.2"), Operation::Compare, decimal("8.2")),
            0.0
        );
        assert_eq!(
            result(
                float("8.2"),
                Operation::Compare,
                decimal("8.2000000000000000000001")
            ),
            -1.0
        );
        assert_eq!(
            result(
                typed("8.2", DataType::Float32),
                Operation::Compare,
                float("8.2")
            ),
            0.0
        );
        assert_eq!(result(float("NaN"), Operation::Compare, decimal("1")), 1.0);
        assert_eq!(
            result(float("0.3"), Operation::DivideFloats, float("0.1")),
            3.0
        );
        assert_eq!(result(float("0.3"), Operation::Quotient, float("0.1")), 3.0);
        assert_eq!(
            result(float("0.3"), Operation::Remainder, float("0.1")),
            0.0
        );
        let cents = float("1.005")
            .into_array(&DataType::Decimal128(5, 2))
            .unwrap();
        assert_eq!(cents.as_primitive::<Decimal128Type>().value(0), 101);
    }
}
