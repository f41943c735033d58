//! The ranks of pairs, in forms that the rules can use without Arrow.
//!
//! For `closest_first` a `rank` can have any type that SQL can order. So that policy gets each rank in Arrow's row
//! format, and only compares bytes. `optimal` adds ranks up, and gets their decimal digits.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;

use crate::columnar::{Numbers, strict_cast, values_of};
use crate::joiner::{Score, ScoreKind};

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

/// For numbers and durations.
pub(super) fn summable(ranks: &ArrayRef) -> Result<Vec<Score>> {
    let numbers = Numbers::of(ranks)?;
    let score = |row| {
        let (kind, digits, places) = match (numbers.digits(row), &numbers) {
            (Some((digits, places)), _) => (ScoreKind::Number, digits, places),
            (None, Numbers::Floats(floats))
                if floats.is_valid(row) && floats.value(row).is_infinite() =>
            {
                (ScoreKind::Infinite, floats.value(row).signum() as i128, 0)
            }
            _ => (ScoreKind::Missing, 0, 0),
        };
        Score {
            digits,
            exponent: -places as i16,
            kind,
        }
    };
    Ok((0..ranks.len()).map(score).collect())
}
