//! The ranks of pairs, as bytes that sort the best first.
//!
//! A `rank` can have any type that SQL can order, but the rules know no Arrow. So they get each rank in Arrow's row
//! format, and only compare bytes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;

use crate::columnar::{strict_cast, values_of};

/// The lowest is the best, and NULL the worst.
pub(super) fn sortable(mut ranks: ArrayRef) -> Result<Rows> {
    if values_of(ranks.data_type()).is_floating() {
        // Arrow sorts by bits: -0 before 0, and a NaN first or last by its sign.
        let floats = strict_cast(&ranks, &DataType::Float64)?;
        let numbers: Float64Array = floats
            .as_primitive::<Float64Type>()
            .unary_opt(|rank| (!rank.is_nan()).then_some(rank + 0.0));
        ranks = Arc::new(numbers);
    }
    let order = SortOptions {
        descending: false,
        nulls_first: false,
    };
    let field = SortField::new_with_options(ranks.data_type().clone(), order);
    Ok(RowConverter::new(vec![field])?.convert_columns(&[ranks])?)
}
