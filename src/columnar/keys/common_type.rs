//! The type in which two key columns are compared.
//!
//! The two sides of a key may differ in type, as `Int32` and `Int64` do. Both are cast to the common type before they
//! are hashed. A dictionary counts as its values.

use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion::logical_expr::type_coercion::binary::comparison_coercion;

pub(crate) fn common_key_type(a: &DataType, b: &DataType) -> Option<DataType> {
    let common = match (values_of(a), values_of(b)) {
        _ if a == b => a.clone(),
        (DataType::Null, other) | (other, DataType::Null) => other.clone(),
        (text, number) | (number, text) if text.is_string() && number.is_integer() => text.clone(),
        // DataFusion would parse the text, and fail on the first cell that is no number or date.
        (text, other) | (other, text)
            if text.is_string() && !other.is_string() && !other.is_binary() =>
        {
            return None;
        }
        (a, b) if a.is_temporal() != b.is_temporal() => return None,
        (DataType::Timestamp(_, a), DataType::Timestamp(_, b)) if a.is_some() != b.is_some() => {
            return None;
        }
        (DataType::Timestamp(a, zone), DataType::Timestamp(b, _)) => {
            DataType::Timestamp(*a.max(b), zone.clone())
        }
        (a, b) => comparison_coercion(a, b)?,
    };
    RowConverter::supports_fields(&[SortField::new(common.clone())]).then_some(common)
}

pub(crate) fn values_of(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        plain => plain,
    }
}
