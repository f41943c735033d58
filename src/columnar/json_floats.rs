//! Floats as JSON, which has no number for an infinity or NaN.
//!
//! Arrow would write all three as `null`. As strings, they read back as the floats that they were. The writer of JSON
//! Lines uses this, and so does the reader of Avro messages that are typed like JSON.

use std::sync::LazyLock;

use arrow::array::{Array, AsArray, Float64Array};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderOptions, NullableEncoder, make_encoder};

use super::strict_cast;

/// `nan` is the JSON that stands for NaN.
pub(crate) fn json_floats<'a>(
    field: &'a FieldRef,
    array: &'a dyn Array,
    nan: &'static str,
) -> Result<NullableEncoder<'a>, ArrowError> {
    static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
    let floats = Floats {
        values: strict_cast(array, &DataType::Float64)?
            .as_primitive()
            .clone(),
        finite: make_encoder(field, array, &PLAIN)?,
        nan,
    };
    Ok(NullableEncoder::new(
        Box::new(floats),
        array.nulls().cloned(),
    ))
}

struct Floats<'a> {
    values: Float64Array,
    finite: NullableEncoder<'a>,
    nan: &'static str,
}

impl Encoder for Floats<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.values.value(row) {
            f64::INFINITY => out.extend_from_slice(b"\"Infinity\""),
            f64::NEG_INFINITY => out.extend_from_slice(b"\"-Infinity\""),
            value if value.is_nan() => out.extend_from_slice(self.nan.as_bytes()),
            _ => self.finite.encode(row, out),
        }
    }
}
