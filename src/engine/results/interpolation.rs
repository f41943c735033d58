//! Reads a column of B off the straight line between two versions.
//!
//! The line is as exact as a float allows: the distances in time are whole ticks until they are divided. A row that
//! lies on a version has that version's value, whatever the next one holds.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, new_null_array};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;

use super::gather::Gather;
use super::lengths::gap_ticks;
use crate::columnar::Numbers;
use crate::definition::TypedJoin;
use crate::spec::Side;

/// `column` is a place in B. The result is NULL where either version's value is. A row of B that is
/// returned alone has its own value.
pub(super) fn interpolated(rows: &Gather, join: &TypedJoin, column: usize) -> Result<ArrayRef> {
    let points = |rows: &Gather| -> Result<_> {
        let values = match rows.input_column(Side::B, column)? {
            none if none.data_type().is_null() => new_null_array(&DataType::Float64, none.len()),
            values => Numbers::of(&values)?.into_array(&DataType::Float64)?,
        };
        let values = values.as_primitive::<Float64Type>().iter();
        let points = gap_ticks(rows, join)?.into_iter().zip(values);
        Ok(Vec::from_iter(
            points.map(|(gap, value)| Some((gap.unwrap_or(0), value?))),
        ))
    };
    let ends = points(rows)?
        .into_iter()
        .zip(points(&rows.with_next_versions())?);
    let values = ends.map(|(before, after)| Some(on_line(before?, after?)));
    Ok(Arc::new(Float64Array::from_iter(values)))
}

/// The value at zero, between two points that each have a gap and a value.
fn on_line((before, first): (i128, f64), (after, second): (i128, f64)) -> f64 {
    if before == 0 || first == second {
        return first;
    }
    let share = -before as f64 / (after - before) as f64;
    match second - first {
        rise if rise.is_finite() => first + share * rise,
        _ => first * (1.0 - share) + second * share,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_between_huge_or_infinite_values_does_not_overflow() {
        assert_eq!(on_line((-1, 10.0), (3, 30.0)), 15.0);
        assert_eq!(on_line((-1, -f64::MAX), (1, f64::MAX)), 0.0);
        assert_eq!(on_line((-1, f64::INFINITY), (1, 0.0)), f64::INFINITY);
        assert_eq!(on_line((0, 1.0), (0, f64::NAN)), 1.0);
    }
}
