//! Collects one column's values into an array.
//!
//! The converter has one for each column that a query reads. It gets values that are parsed already. All kinds of time
//! are collected as counts, and get their type at the end.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryViewBuilder, BooleanBuilder, Decimal128Builder, Float64Builder,
    Int64Builder, make_array, new_null_array,
};
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::value::Value;
use crate::columnar::strict_cast;
use crate::source::schema::kind::Kind;

pub(crate) enum Builder {
    Nulls,
    Text(BinaryViewBuilder),
    Boolean(BooleanBuilder),
    Count(Int64Builder),
    Decimal(Decimal128Builder),
    Float(Float64Builder),
}

impl Builder {
    pub fn new(kind: Kind) -> Self {
        match kind {
            Kind::Null => Self::Nulls,
            Kind::Text | Kind::DeclaredText | Kind::AsTyped | Kind::Json => {
                Self::Text(BinaryViewBuilder::with_capacity(0))
            }
            Kind::Boolean => Self::Boolean(BooleanBuilder::with_capacity(0)),
            Kind::Integer { .. } | Kind::Time { .. } => Self::Count(Int64Builder::with_capacity(0)),
            Kind::Decimal { .. } => Self::Decimal(Decimal128Builder::with_capacity(0)),
            Kind::Float { .. } => Self::Float(Float64Builder::with_capacity(0)),
        }
    }

    /// Returns the bytes of text that it has taken.
    #[inline]
    pub fn append<'a>(&mut self, value: Value, text: impl FnOnce() -> &'a [u8]) -> usize {
        match (self, value) {
            (Self::Text(builder), Value::Text) => {
                let text = text();
                builder.append_value(text);
                return text.len();
            }
            (Self::Count(builder), Value::Count(value)) => builder.append_value(value),
            (Self::Decimal(builder), Value::Decimal(value)) => builder.append_value(value),
            (Self::Float(builder), Value::Float(value)) => builder.append_value(value),
            (Self::Boolean(builder), Value::Boolean(value)) => builder.append_value(value),
            (Self::Text(builder), _) => builder.append_null(),
            (Self::Count(builder), _) => builder.append_null(),
            (Self::Decimal(builder), _) => builder.append_null(),
            (Self::Float(builder), _) => builder.append_null(),
            (Self::Boolean(builder), _) => builder.append_null(),
            (Self::Nulls, _) => {}
        }
        0
    }

    pub fn finish(&mut self, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
        Ok(match (self, data_type) {
            (Self::Nulls, _) => new_null_array(data_type, rows),
            (Self::Text(builder), _) => Arc::new(
                std::mem::replace(builder, BinaryViewBuilder::with_capacity(rows))
                    .finish()
                    .to_string_view()?,
            ),
            (Self::Boolean(builder), _) => Arc::new(builder.finish()),
            (Self::Float(builder), _) => Arc::new(builder.finish()),
            (Self::Decimal(builder), _) => {
                Arc::new(builder.finish().with_data_type(data_type.clone()))
            }
            (Self::Count(builder), DataType::Date32 | DataType::Time32(_)) => strict_cast(
                &strict_cast(&builder.finish(), &DataType::Int32)?,
                data_type,
            )?,
            (Self::Count(builder), _) => {
                let counts = std::mem::replace(builder, Int64Builder::with_capacity(rows)).finish();
                make_array(
                    counts
                        .into_data()
                        .into_builder()
                        .data_type(data_type.clone())
                        .build()?,
                )
            }
        })
    }
}
