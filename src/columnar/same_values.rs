//! Brings values to the type that their column has widened to, without changing any of them.
//!
//! A checkpoint holds rows and summaries in the types of its time. Arrow's own cast would write a decimal with all the
//! spare places of its type, and would cut off what a coarser type has no room for.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray, StringArray, new_null_array};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::strict_cast::strict_cast;

/// Decimals may become floats, and then round as they would have when they were read.
///
/// # Errors
///
/// If any other value would change.
pub(crate) fn same_values_as(values: &ArrayRef, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    match (values.data_type(), wanted) {
        (own, _) if own == wanted => Ok(Arc::clone(values)),
        _ if values.logical_null_count() == values.len() => {
            Ok(new_null_array(wanted, values.len()))
        }
        (DataType::List(_), DataType::List(item)) => {
            let (_, offsets, items, nulls) = values.as_list::<i32>().clone().into_parts();
            let items = same_values_as(&items, item.data_type())?;
            Ok(Arc::new(ListArray::try_new(
                Arc::clone(item),
                offsets,
                items,
                nulls,
            )?))
        }
        // By way of the text, as Arrow's division by a power of ten may miss the nearest float.
        (own, _) if own.is_decimal() && (wanted.is_string() || wanted.is_floating()) => {
            let texts = strict_cast(values, &DataType::Utf8)?;
            let texts = texts
                .as_string::<i32>()
                .iter()
                .map(|text| text.map(without_spare_zeros));
            strict_cast(&StringArray::from_iter(texts), wanted)
        }
        (own, _) => {
            let converted = strict_cast(values, wanted)?;
            let may_cut = own.is_primitive() && wanted.is_primitive() && !own.is_floating();
            match may_cut && &strict_cast(&converted, own)? != values {
                true => Err(ArrowError::CastError(format!(
                    "some have more digits than {wanted} holds"
                ))),
                false => Ok(converted),
            }
        }
    }
}

fn without_spare_zeros(number: &str) -> &str {
    match number.contains('.') {
        true => number.trim_end_matches('0').trim_end_matches('.'),
        false => number,
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Decimal128Array;

    use super::*;

    #[test]
    fn decimals_keep_their_value_or_are_refused() {
        let decimals = Decimal128Array::from(vec![Some(1500), Some(100_000), None]);
        let decimals: ArrayRef = Arc::new(decimals.with_data_type(DataType::Decimal128(38, 3)));
        let texts = same_values_as(&decimals, &DataType::Utf8).unwrap();
        assert_eq!(
            Vec::from_iter(texts.as_string::<i32>()),
            [Some("1.5"), Some("100"), None]
        );
        assert!(same_values_as(&decimals, &DataType::Decimal128(38, 1)).is_ok());
        assert!(same_values_as(&decimals, &DataType::Int64).is_err());
    }
}
