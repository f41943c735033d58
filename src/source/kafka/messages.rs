//! What the sampling and the reading of a topic both need to know about Kafka's messages.

use arrow::datatypes::{DataType, Field, TimeUnit};
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use crate::source::format::text::json::JsonCells;
use crate::source::schema::record::Record;

pub(crate) fn metadata_fields() -> [Field; 5] {
    [
        Field::new("kafka_key", DataType::Utf8View, true),
        Field::new("kafka_partition", DataType::Int32, false),
        Field::new("kafka_offset", DataType::Int64, false),
        Field::new(
            "kafka_timestamp",
            DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())),
            true,
        ),
        Field::new("kafka_tombstone", DataType::Boolean, false),
    ]
}

/// A tombstone is a row whose fields are all NULL. The error names the message.
pub(crate) fn record_of<'a>(
    message: &BorrowedMessage,
    json: &'a mut JsonCells,
) -> Result<Record<'a>, String> {
    let record = match message.payload().unwrap_or(b"{}") {
        &[0, a, b, c, d, ..] => Err(format!(
            "this is in a schema registry's framing (schema id {}), as Avro, Protobuf and JSON Schema serializers \
             write it, and only plain JSON can be read",
            u32::from_be_bytes([a, b, c, d])
        )),
        payload => json.split(payload, 0),
    };
    record.map_err(|problem| format!("{}: {problem}", place(message)))
}

pub(crate) fn place(message: &BorrowedMessage) -> String {
    format!(
        "topic {}, partition {}, offset {}",
        message.topic(),
        message.partition(),
        message.offset()
    )
}
