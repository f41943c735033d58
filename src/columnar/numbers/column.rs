//! A column of numbers in one of its forms, and each of its rows as a count of units, a fraction or a float.
//!
//! Exact numbers are integers or decimals, fractions take over where those would overflow or round, and floats stay
//! floats. A float that meets an exact number stands for its shortest text, so `0.1` is one tenth.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int64Type, i256,
};
use datafusion::common::Result;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::ToPrimitive;

use crate::columnar::keys::common_type::values_of;
use crate::columnar::strict_cast::strict_cast;

/// Up to here, a float holds every whole number.
pub(super) const WHOLE_FLOATS: u128 = 1 << f64::MANTISSA_DIGITS;
/// The powers of ten that a float holds exactly.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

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

pub(super) fn power_of_ten(places: u32) -> BigInt {
    BigInt::from(10).pow(places)
}

/// The digits of a float's shortest text, and how many of them are decimal places. `None` for NaN and the infinities.
fn shortest_digits(float: f64) -> Option<(i64, i32)> {
    let text = format!("{float:e}");
    let (digits, exponent) = text.split_once('e')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let units = format!("{whole}{fraction}").parse().ok()?;
    Some((units, fraction.len() as i32 - exponent.parse::<i32>().ok()?))
}

fn shortest_text(float: f64) -> Option<BigRational> {
    let (units, places) = shortest_digits(float)?;
    let (units, shift) = (BigInt::from(units), power_of_ten(places.unsigned_abs()));
    Some(match places {
        0.. => BigRational::new_raw(units, shift),
        _ => BigRational::from_integer(units * shift),
    })
}

/// Two floats times a power of ten that makes whole numbers of their shortest texts, and that power. So 0.3 and 0.1
/// have the ratio 3. `None` if the texts span more than 15 digits together.
pub(super) fn as_whole_numbers(a: f64, b: f64) -> Option<(f64, f64, f64)> {
    let largest = a.abs().max(b.abs());
    let fitting = POWERS_OF_TEN.partition_point(|shift| largest * shift < 1e15);
    let shift = POWERS_OF_TEN[fitting.saturating_sub(1)];
    let (whole_a, whole_b) = ((a * shift).round(), (b * shift).round());
    (whole_a / shift == a && whole_b / shift == b).then_some((whole_a, whole_b, shift))
}

impl Numbers {
    pub fn of(values: &ArrayRef) -> Result<Self> {
        let values = strict_cast(values, values_of(values.data_type()))?;
        let scale = scale_of(values.data_type());
        Ok(match values.data_type() {
            DataType::Float64 => Self::Floats(values.as_primitive().clone()),
            DataType::Float16 | DataType::Float32 => {
                let widened = |float: f32| match float.fract() == 0.0 && float.abs() < 1e7 {
                    true => f64::from(float),
                    false => format!("{float:e}").parse().unwrap_or(f64::NAN),
                };
                let floats = strict_cast(&values, &DataType::Float32)?;
                Self::Floats(floats.as_primitive::<Float32Type>().unary(widened))
            }
            _ if scale < 0 => Self::Exact(strict_cast(&values, &DataType::Decimal256(76, 0))?),
            DataType::Decimal256(..) => {
                Self::Exact(strict_cast(&values, &DataType::Decimal256(76, scale))?)
            }
            DataType::Decimal128(..) => {
                let units = values.as_primitive::<Decimal128Type>().clone();
                Self::Exact(Arc::new(
                    units.with_data_type(DataType::Decimal128(38, scale)),
                ))
            }
            other if other.is_decimal() || *other == DataType::UInt64 => {
                Self::Exact(strict_cast(&values, &DataType::Decimal128(38, scale))?)
            }
            _ => Self::Exact(strict_cast(&values, &DataType::Int64)?),
        })
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Exact(exact) => exact.len(),
            Self::Fractions(fractions) => fractions.len(),
            Self::Floats(floats) => floats.len(),
        }
    }

    pub(super) fn is_null(&self, row: usize) -> bool {
        match self {
            Self::Exact(exact) => exact.is_null(row),
            Self::Fractions(fractions) => fractions[row].is_none(),
            Self::Floats(floats) => floats.is_null(row),
        }
    }

    pub(super) fn only(&self, row: usize) -> Self {
        match self {
            Self::Exact(exact) => Self::Exact(exact.slice(row, 1)),
            Self::Fractions(fractions) => Self::Fractions(fractions[row..=row].to_vec()),
            Self::Floats(floats) => Self::Floats(floats.slice(row, 1)),
        }
    }

    pub(super) fn scale(&self) -> u32 {
        match self {
            Self::Exact(exact) => scale_of(exact.data_type()).unsigned_abs().into(),
            _ => 0,
        }
    }

    /// A number as a count of its last decimal place, where that takes no long arithmetic.
    pub(super) fn units(&self, row: usize) -> Option<i128> {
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

    /// The first 38 digits of a number, and how many decimal places those have. `None` for NULL, NaN and the infinities.
    pub fn digits(&self, row: usize) -> Option<(i128, i32)> {
        match (self, self.units(row)) {
            _ if self.is_null(row) => None,
            (_, Some(units)) => Some((units, self.scale() as i32)),
            (Self::Exact(long), None) => {
                let shorter = |units: &i256| Some(*units / i256::from(10));
                let units = Some(long.as_primitive::<Decimal256Type>().value(row));
                let mut by_places = std::iter::successors(units, shorter).zip(0..);
                by_places
                    .find_map(|(units, cut)| Some((units.to_i128()?, self.scale() as i32 - cut)))
            }
            _ => shortest_digits(self.float(row)).map(|(units, places)| (units.into(), places)),
        }
    }

    /// Two numbers as counts of one decimal place.
    pub(super) fn aligned_with(&self, others: &Self, row: usize) -> Option<(i128, i128)> {
        let scale = self.scale().max(others.scale());
        let at_scale = |numbers: &Self| {
            numbers
                .units(row)?
                .checked_mul(10_i128.checked_pow(scale - numbers.scale())?)
        };
        at_scale(self).zip(at_scale(others))
    }

    /// `None` for NULL, NaN and the infinities.
    pub(super) fn fraction(&self, row: usize) -> Option<BigRational> {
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
    pub(super) fn float(&self, row: usize) -> f64 {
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

    pub(super) fn floats(&self) -> Float64Array {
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
