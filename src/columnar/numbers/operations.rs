//! The operations on two columns of numbers, and the choice of the form in which each is computed.
//!
//! An operation is first tried in the narrowest form that holds both operands. If a value overflows there, it is done
//! again in the next wider one, so the form affects only the speed and never the result.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int8Array};
use arrow::compute::binary;
use arrow::compute::kernels::numeric;
use arrow::error::ArrowError;
use datafusion::common::Result;
use num_traits::Zero;
use serde::{Deserialize, Serialize};

use super::column::{Numbers, as_whole_numbers};
use super::division::by_zero;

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

impl Numbers {
    pub fn apply(self, operation: Operation, other: Self) -> Result<Self> {
        let [left_floats, right_floats] =
            [&self, &other].map(|side| matches!(side, Self::Floats(_)));
        let (has_floats, has_one_float) =
            (left_floats || right_floats, left_floats != right_floats);
        let kernel = match operation {
            Operation::Divide | Operation::DivideFloats => {
                return self.divided_by(&other, operation == Operation::Divide);
            }
            Operation::Compare => return self.compared_with(&other),
            Operation::Quotient => return self.quotient(&other),
            Operation::Remainder if has_floats => return Ok(self.float_remainder(&other)),
            Operation::Add if has_one_float => return self.by_digits(&other, |a, b| a + b),
            Operation::Subtract if has_one_float => return self.by_digits(&other, |a, b| a - b),
            Operation::Add => numeric::add,
            Operation::Subtract => numeric::sub,
            Operation::Multiply => numeric::mul,
            Operation::Remainder => numeric::rem,
        };
        if has_floats {
            return Self::of(&kernel(&self.floats(), &other.floats())?);
        }

        let (mut left, mut right) = (self.as_narrow_as(&other), other.as_narrow_as(&self));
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

    /// A sum or difference of a float and an exact number. In binary, 100.16 less 100.10 would be 0.060000000000002274.
    fn by_digits(&self, others: &Self, add: impl Fn(f64, f64) -> f64) -> Result<Self> {
        let result =
            |a, b| as_whole_numbers(a, b).map_or(add(a, b), |(a, b, shift)| add(a, b) / shift);
        Ok(Self::Floats(binary(
            &self.floats(),
            &others.floats(),
            result,
        )?))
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
}

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, StringArray};
    use arrow::datatypes::{DataType, Decimal128Type};

    use super::*;
    use crate::columnar::strict_cast::strict_cast;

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
        let float = |text| typed(text, DataType::Float64);
        let decimal = |text| typed(text, DataType::Decimal128(38, 25));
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
