//! JSON Lines.
//!
//! Each row is one object, and Arrow's encoder writes it. Our own encoders take over only for the types that it would
//! write differently from our CSV, or would lose.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use arrow::error::ArrowError;
use arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder,
};
use datafusion::common::Result;

use super::cells::Cells;
use super::style::Encode;
use crate::columnar::{TRIM_ZEROS, json_floats};
use crate::source::JSON_TEXT;

/// It writes under the names of this schema.
pub(crate) struct JsonLines(pub SchemaRef);

impl Encode for JsonLines {
    fn batch(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let builder = WriterBuilder::new()
            .with_explicit_nulls(true)
            .with_encoder_factory(Arc::new(Unquoted));
        let mut writer = builder.build::<_, LineDelimited>(out);
        writer.write(&RecordBatch::try_new(
            Arc::clone(&self.0),
            batch.columns().to_vec(),
        )?)?;
        Ok(writer.finish()?)
    }

    fn change_columns(&mut self, schema: &SchemaRef) {
        self.0 = Arc::clone(schema);
    }
}

/// Durations as numbers of seconds, zoned times as CSV has them, and what was read from JSON as it was read.
#[derive(Debug)]
struct Unquoted;

impl EncoderFactory for Unquoted {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        if array.data_type().is_floating() {
            return json_floats(field, array, "null").map(Some);
        }
        let noted = [JSON_TEXT, TRIM_ZEROS]
            .iter()
            .any(|note| field.metadata().contains_key(*note));
        if let DataType::Timestamp(_, Some(_)) = array.data_type() {
            let times = Box::new(Quoted(Cells::new(field, array)?));
            return Ok(Some(NullableEncoder::new(times, array.nulls().cloned())));
        }
        if !noted && !matches!(array.data_type(), DataType::Duration(_)) {
            return Ok(None);
        }
        Ok(Some(NullableEncoder::new(
            Box::new(Cells::new(field, array)?),
            array.nulls().cloned(),
        )))
    }
}

/// Cells whose text needs no escapes, as strings.
struct Quoted<'a>(Cells<'a>);

impl Encoder for Quoted<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.push(b'"');
        self.0.encode(row, out);
        out.push(b'"');
    }
}

impl Encoder for Cells<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        if !matches!(self.write(row, out), Ok(true)) {
            out.extend_from_slice(b"null");
        }
        // A column may have been declared JSON and hold other text.
        if self.is_free_text
            && (serde_json::from_slice::<serde::de::IgnoredAny>(&out[start..]).is_err()
                || out[start..].contains(&b'\n'))
        {
            let text = serde_json::Value::from(String::from_utf8_lossy(&out.split_off(start)));
            out.extend_from_slice(text.to_string().as_bytes());
        }
    }
}
