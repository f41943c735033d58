//! From one form of numbers to a wider one, and from any of them to a column of a given type.
//!
//! Widening never changes a value. Only the last step of a formula narrows, and there a value that does not fit is an
//! error, never a wrapped or a NULL one.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal256Array, Float32Array, Int64Array};
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, Int64Type, i256};
use datafusion::common::Result;
use num_rational::BigRational;

use super::column::{Numbers, power_of_ten, scale_of};
use crate::columnar::strict_cast::strict_cast;
use crate::error::Overflow;

impl Numbers {
    /// The numbers as a column of this type. Further decimal places are rounded, halves away from zero.
    ///
    /// # Errors
    ///
    /// If one of them does not fit.
    pub fn into_array(self, data_type: &DataType) -> Result<ArrayRef> {
        self.converted(data_type).ok_or_else(|| {
            let misfit = (0..self.len()).find(|row| self.only(*row).converted(data_type).is_none());
            Overflow(format!("arithmetic overflow: a result of {:e} does not fit {data_type}; cast an operand to DOUBLE",
                misfit.map_or(f64::NAN, |row| self.float(row)))).into()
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
            (_, DataType::Duration(_)) => {
                strict_cast(&self.converted(&DataType::Int64)?, data_type).ok()
            }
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

    /// The sum of integers comes as a decimal, but mostly fits 64 bits. Beside other integers, that form is quicker.
    pub(super) fn as_narrow_as(&self, others: &Self) -> Self {
        match (self, others) {
            (Self::Exact(own), Self::Exact(other))
                if matches!(
                    (own.data_type(), other.data_type()),
                    (DataType::Decimal128(_, 0), DataType::Int64)
                ) =>
            {
                self.converted(&DataType::Int64)
                    .map_or_else(|| self.clone(), Self::Exact)
            }
            _ => self.clone(),
        }
    }

    pub(super) fn widened(self) -> Result<Self> {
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
}
