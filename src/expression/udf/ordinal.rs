//! Any number or time as a 64-bit integer that keeps its order.
//!
//! An ordinary SQL join can compare values that ticks cannot hold, such as 1e300 or NaN. It then runs on their ordinals,
//! and tests the values themselves on the pairs that this finds. So values that differ may share an ordinal, but a
//! greater one never gets a lesser.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use crate::columnar::strict_cast;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Ordinal {
    /// What NULL becomes.
    pub of_null: Option<i64>,
}

impl Ordinal {
    pub fn takes(data_type: &DataType) -> bool {
        data_type.is_numeric()
            || (data_type.is_temporal() && !matches!(data_type, DataType::Interval(_)))
    }

    pub(super) fn evaluate(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let ordinals: Int64Array = match values.data_type() {
            DataType::Time32(_) => return self.evaluate(&strict_cast(values, &DataType::Int32)?),
            whole if whole.is_temporal() || whole.is_signed_integer() => {
                strict_cast(values, &DataType::Int64)?
                    .as_primitive::<Int64Type>()
                    .clone()
            }
            _ => strict_cast(values, &DataType::Float64)?
                .as_primitive::<Float64Type>()
                .unary(of_float),
        };
        Ok(Arc::new(match self.of_null {
            Some(of_null) => {
                Int64Array::from_iter_values(ordinals.iter().map(|own| own.unwrap_or(of_null)))
            }
            None => ordinals,
        }))
    }
}

/// In the order that Arrow compares floats in, where a NaN is beyond the infinity of its sign. Both zeros get 0.
fn of_float(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    if value.is_sign_negative() {
        -magnitude
    } else {
        magnitude
    }
}
