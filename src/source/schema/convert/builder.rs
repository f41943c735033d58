//! Collects one column's values into an array.
//!
//! The converter has one for each column that a query reads. It gets values that are parsed already. All kinds of time
//! are collected as counts, and get their type at the end. Unlike Arrow's builders, it can take rows back.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, BooleanBufferBuilder, Decimal128Array, Float64Array, Int64Array,
    MAX_INLINE_VIEW_LEN, StringViewArray, make_array, make_view, new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::value::Value;
use crate::columnar::strict_cast;
use crate::source::schema::kind::Kind;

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
        if text.len() > MAX_INLINE_VIEW_LEN as usize {
            self.bytes.extend_from_slice(text);
        }
    }

    fn is_ascii(&self) -> bool {
        const TOP_BITS_OF_TEXT: u128 = u128::from_le_bytes([0x80; 16]) << 32;
        let inline = self.views.iter().map(|view| {
            std::hint::select_unpredictable(*view as u32 <= MAX_INLINE_VIEW_LEN, *view, 0)
        });
        inline.fold(0, |any, view| any | view) & TOP_BITS_OF_TEXT == 0 && self.bytes.is_ascii()
    }

    /// Arrow checks the texts one by one, which takes a fifteenth of the time of a join of narrow CSV files.
    #[allow(unsafe_code)]
    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<StringViewArray> {
        let is_valid = self.is_ascii()
            && u32::try_from(self.bytes.len()).is_ok()
            && (nulls.as_ref()).is_none_or(|nulls| nulls.len() == self.views.len());
        let long = (!self.bytes.is_empty()).then(|| taken(&mut self.bytes).into());
        let (views, buffers) = (taken(&mut self.views).into(), Vec::from_iter(long));
        if !is_valid {
            return Ok(StringViewArray::try_new(views, buffers, nulls)?);
        }
        // SAFETY: each view is empty, or was made by `make_view` for the place that its text has in the one buffer. No
        // such place was cut to 32 bits, any part of ASCII is UTF-8, and the NULLs have the length of the views.
        Ok(unsafe { StringViewArray::new_unchecked(views, buffers, nulls) })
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
                    .find(|view| **view as u32 > MAX_INLINE_VIEW_LEN);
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
            Values::Text(texts) => Arc::new(texts.finish(nulls)?),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_of_any_length_are_valid_or_refused() {
        for length in 0..20 {
            for (ending, is_text) in [(&b"z"[..], true), ("é".as_bytes(), true), (b"\xe9", false)]
            {
                let text = [&b"a".repeat(length), ending].concat();
                let mut texts = Texts::default();
                for own in [&b"short"[..], b"too long for a view", &text] {
                    texts.push(own);
                }
                let array = texts.finish(None);
                assert_eq!(array.is_ok(), is_text);
                if let Ok(array) = array {
                    array.to_data().validate_full().unwrap();
                    assert_eq!(array.value(2).as_bytes(), text);
                }
            }
        }
    }
}
