//! Brings values to the type that their column has widened to, without changing any of them.
//!
//! A checkpoint holds rows and summaries in the types of its time. Arrow's own cast would write a decimal with all the
//! spare places of its type, and would cut off what a coarser type has no room for.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StructArray, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::error::ArrowError;

use super::nested::with_children;
use super::strict_cast::strict_cast;

/// Decimals may become floats, and then round as they would have when they were read. The members of a record go by
/// their names, and a new one is NULL.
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
        (DataType::Struct(_), DataType::Struct(members)) => {
            let record = values.as_struct();
            let member = |field: &FieldRef| match record.column_by_name(field.name()) {
                Some(own) => same_values_as(own, field.data_type()),
                None => Ok(new_null_array(field.data_type(), record.len())),
            };
            let columns = members.iter().map(member).collect::<Result<_, _>>()?;
            let nulls = record.nulls().cloned();
            Ok(Arc::new(StructArray::try_new_with_length(
                members.clone(),
                columns,
                nulls,
                record.len(),
            )?))
        }
        (DataType::List(_), DataType::List(item)) => with_items(values, item),
        (DataType::Map(..), DataType::Map(entry, _))
            if let DataType::Struct(parts) = entry.data_type() =>
        {
            strict_cast(&with_items(values, &parts[1])?, wanted)
        }
        // A float means its shortest text.
        (DataType::Float32, DataType::Float64) => {
            strict_cast(&strict_cast(values, &DataType::Utf8)?, wanted)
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

fn with_items(values: &ArrayRef, item: &Field) -> Result<ArrayRef, ArrowError> {
    with_children(values, |_, items| {
        Ok((item.clone(), same_values_as(items, item.data_type())?))
    })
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
