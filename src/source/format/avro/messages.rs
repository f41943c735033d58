//! Decodes the messages of one schema in a registry's framing: a zero, the schema's id, and one record.
//!
//! `arrow-avro` decodes a stream, in which a record may go on in the next piece. A message is whole, so one that holds
//! less or more than a record is bad, and leaves a decoder that must be thrown away.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow_avro::reader::Decoder;
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};

use super::columns::{has_union, reader, rows_of};
use crate::source::schema::problem::RowProblem;

pub(crate) struct AvroMessages {
    schemas: SchemaStore,
    are_changes: bool,
    /// `None` if the last one is not fit for another batch.
    decoder: Option<Decoder>,
}

impl AvroMessages {
    pub fn new(id: u32, schema: &str, are_changes: bool) -> Result<Self, ArrowError> {
        let mut schemas = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
        schemas.set(Fingerprint::Id(id), AvroSchema::new(schema.to_owned()))?;
        Ok(Self {
            decoder: Some(decoder_for(&schemas)?),
            schemas,
            are_changes,
        })
    }

    /// One row for each message, of which there may be none. The problem does not say which of several is bad.
    pub fn decode<'a>(
        &mut self,
        messages: impl IntoIterator<Item = &'a [u8]>,
    ) -> Result<RecordBatch, RowProblem> {
        let decoder = self.decoder.take();
        let mut decoder = decoder
            .map_or_else(|| decoder_for(&self.schemas), Ok)
            .map_err(no_avro)?;
        for message in messages {
            let room = decoder.capacity();
            let taken = decoder.decode(message).map_err(no_avro)?;
            if taken != message.len() || decoder.capacity() != room - 1 {
                return Err(no_avro("it is not exactly one record"));
            }
        }
        let records = decoder.flush().map_err(no_avro)?;
        let records = records.unwrap_or_else(|| RecordBatch::new_empty(decoder.schema()));
        // `arrow-avro` goes on counting a union's offsets after a flush, so its next batch would fail.
        self.decoder = (!has_union(&records.schema())).then_some(decoder);
        rows_of(records, self.are_changes)
    }
}

fn no_avro(cause: impl std::fmt::Display) -> RowProblem {
    RowProblem::NoAvro(cause.to_string())
}

fn decoder_for(schemas: &SchemaStore) -> Result<Decoder, ArrowError> {
    // The caller says where a batch ends.
    let builder = reader().with_batch_size(usize::MAX);
    builder
        .with_writer_schema_store(schemas.clone())
        .build_decoder()
}

#[cfg(test)]
mod tests {
    use arrow::util::display::array_value_to_string;

    use super::*;

    #[test]
    fn a_union_is_decoded_batch_after_batch_wherever_it_stands() {
        let union = r#"["int", "long"]"#;
        let list = format!(r#"{{"type": "array", "items": {union}}}"#);
        let map = format!(r#"{{"type": "map", "values": {union}}}"#);
        // Each body holds the union's second branch, with a 3.
        let cases: [(&str, &[u8], &str); 3] = [
            (union, &[2, 6], "3"),
            (&list, &[2, 2, 6, 0], "[3]"),
            (&map, &[2, 2, b'k', 2, 6, 0], "{k: 3}"),
        ];
        for (field, body, expected) in cases {
            let schema = format!(
                r#"{{"type": "record", "name": "R", "fields": [{{"name": "v", "type": {field}}}]}}"#
            );
            let mut messages = AvroMessages::new(1, &schema, false).unwrap();
            let message = [&[0, 0, 0, 0, 1], body].concat();
            for _ in 0..3 {
                let rows = messages.decode([&message[..]]).unwrap();
                assert_eq!(array_value_to_string(rows.column(0), 0).unwrap(), expected);
            }
        }
    }
}
