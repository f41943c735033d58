//! A cast that fails where Arrow's default one would give NULL.
//!
//! Arrow's default would turn a value that does not fit into NULL, and its row would silently lose its pair. A lint
//! forbids that cast in this crate, so every cast goes through here.

use arrow::array::{Array, ArrayRef};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

pub(crate) fn strict_cast(
    values: &dyn Array,
    data_type: &DataType,
) -> Result<ArrayRef, ArrowError> {
    let strictly = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(values, data_type, &strictly)
}
