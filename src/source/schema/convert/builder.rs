//! Collects one column's values into an array.
//!
//! The converter has one for each column that a query reads. It gets values that are parsed already. All kinds of time
//! are collected as counts, and get their type at the end. Unlike Arrow's builders, it can take rows back.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, BooleanBufferBuilder, Decimal128Array, Float64Array, Int64Array,
    StringViewArray, make_array, make_view, new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::value::Value;
use crate::columnar::strict_cast;
use crate::source::schema::kind::Kind;

/// A string view holds text of up to this length by itself.
const LONGEST_INLINE: usize = 12;

#[derive(Default)]
pub(super) struct Texts {
    views: Vec<u128>,
    /// The longer texts. A batch ends long before they pass the 32 bits of a view's offset.
    bytes: Vec<u8>,
}

impl Texts {
    #[inline(always)]
    pub fn push(&mut self, text: &[u8]) {
        self.views.push(make_view(text, 0, self.bytes.len() as u32));
        if text.len() > LONGEST_INLINE {
            self.bytes.extend_from_slice(text);
        }
    }
}

/// With any value for a NULL.
pub(super) enum Values {
    Nulls,
    Text(Texts),
    Boolean(Vec<bool>),
    Count(Vec<i64>),
    Decimal(Vec<i128>),
    Float(Vec<f64>),
}

pub(super) struct Builder {
    pub values: Values,
    /// In rising order.
    null_rows: Vec<usize>,
}

impl Builder {
    pub fn new(kind: Kind) -> Self {
        let values = match kind {
            Kind::Null => Values::Nulls,
            Kind::Text | Kind::DeclaredText | Kind::AsTyped | Kind::Json => {
                Values::Text(Texts::default())
            }
            Kind::Boolean => Values::Boolean(Vec::new()),
            Kind::Integer { .. } | Kind::Time { .. } => Values::Count(Vec::new()),
            Kind::Decimal { .. } => Values::Decimal(Vec::new()),
            Kind::Float { .. } => Values::Float(Vec::new()),
        };
        Self {
            values,
            null_rows: Vec::new(),
        }
    }

    /// `cell` is the text that the value was read from.
    #[inline]
    pub fn push(&mut self, value: Value, cell: &[u8]) {
        fn null<T: Default>(values: &mut Vec<T>, null_rows: &mut Vec<usize>) {
            null_rows.push(values.len());
            values.push(T::default());
        }
        match (&mut self.values, value) {
            (Values::Text(texts), Value::Text) => texts.push(cell),
            (Values::Count(values), Value::Count(value)) => values.push(value),
            (Values::Decimal(values), Value::Decimal(value)) => values.push(value),
            (Values::Float(values), Value::Float(value)) => values.push(value),
            (Values::Boolean(values), Value::Boolean(value)) => values.push(value),
            (Values::Text(texts), _) => null(&mut texts.views, &mut self.null_rows),
            (Values::Count(values), _) => null(values, &mut self.null_rows),
            (Values::Decimal(values), _) => null(values, &mut self.null_rows),
            (Values::Float(values), _) => null(values, &mut self.null_rows),
            (Values::Boolean(values), _) => null(values, &mut self.null_rows),
            (Values::Nulls, _) => {}
        }
    }

    /// Keeps only its first rows.
    pub fn truncate(&mut self, rows: usize) {
        while self.null_rows.pop_if(|row| *row >= rows).is_some() {}
        match &mut self.values {
            Values::Nulls => {}
            Values::Text(Texts { views, bytes }) => {
                let first_long = views[rows.min(views.len())..]
                    .iter()
                    .find(|view| **view as u32 as usize > LONGEST_INLINE);
                bytes.truncate(first_long.map_or(usize::MAX, |view| (view >> 96) as usize));
                views.truncate(rows);
            }
            Values::Boolean(values) => values.truncate(rows),
            Values::Count(values) => values.truncate(rows),
            Values::Decimal(values) => values.truncate(rows),
            Values::Float(values) => values.truncate(rows),
        }
    }

    /// Those of the longer texts.
    pub fn text_bytes(&self) -> usize {
        match &self.values {
            Values::Text(texts) => texts.bytes.len(),
            _ => 0,
        }
    }

    /// It must have so many rows.
    pub fn finish(&mut self, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut are_valid = BooleanBufferBuilder::new(rows);
            are_valid.append_n(rows, true);
            self.null_rows
                .drain(..)
                .for_each(|row| are_valid.set_bit(row, false));
            NullBuffer::new(are_valid.finish())
        });
        Ok(match &mut self.values {
            Values::Nulls => new_null_array(data_type, rows),
            Values::Text(Texts { views, bytes }) => {
                let buffers = Vec::from_iter((!bytes.is_empty()).then(|| taken(bytes).into()));
                Arc::new(StringViewArray::try_new(
                    taken(views).into(),
                    buffers,
                    nulls,
                )?)
            }
            Values::Boolean(values) => Arc::new(BooleanArray::new(taken(values).into(), nulls)),
            Values::Float(values) => Arc::new(Float64Array::new(taken(values).into(), nulls)),
            Values::Decimal(values) => Arc::new(
                Decimal128Array::new(taken(values).into(), nulls).with_data_type(data_type.clone()),
            ),
            Values::Count(values) => {
                let counts = Int64Array::new(taken(values).into(), nulls);
                match data_type {
                    DataType::Date32 | DataType::Time32(_) => {
                        strict_cast(&strict_cast(&counts, &DataType::Int32)?, data_type)?
                    }
                    _ => make_array(
                        counts
                            .into_data()
                            .into_builder()
                            .data_type(data_type.clone())
                            .build()?,
                    ),
                }
            }
        })
    }
}

/// It leaves room for as many again, since the next batch is likely of the same size.
fn taken<T>(values: &mut Vec<T>) -> Vec<T> {
    let mut taken = std::mem::replace(values, Vec::with_capacity(values.len()));
    taken.shrink_to_fit();
    taken
}
