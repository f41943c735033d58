//! A Kafka message as a row of cells.
//!
//! Sampling and reading both go through here, so a message that helped to decide the types is split in the same way
//! when its turn comes.

use std::collections::VecDeque;

use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::Result;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use crate::source::format::text::json::JsonCells;
use crate::source::schema::problem::{At, BadRow, RowProblem};
use crate::source::schema::record::{Next, Rows};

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

/// A tombstone is a row whose fields are all NULL.
pub(crate) fn payload_of<'a>(message: &'a BorrowedMessage) -> &'a [u8] {
    message.payload().unwrap_or(b"{}")
}

pub(crate) fn place_of_message(message: &BorrowedMessage) -> At {
    At::Message {
        partition: message.partition(),
        offset: message.offset(),
    }
}

pub(crate) fn split_message<'a>(message: &BorrowedMessage, json: &'a mut JsonCells) -> Next<'a> {
    match payload_of(message) {
        &[0, a, b, c, d, ..] => Next::Bad(
            RowProblem::Framing(crate::source::schema::problem::FramingProblem::NoRegistry(
                u32::from_be_bytes([a, b, c, d]),
            ))
            .into(),
        ),
        payload => json.split(payload, place_of_message(message)),
    }
}

/// The messages that a topic's types rest on, as JSON Lines.
#[derive(Default)]
pub(crate) struct SampledMessages {
    pub lines: Vec<u8>,
    /// Where each came from. A checkpoint does not keep this.
    pub places: VecDeque<At>,
    /// The first message that was passed over.
    pub first_bad: Option<BadRow>,
    read: usize,
    json: JsonCells,
}

impl SampledMessages {
    pub fn of_lines(lines: Vec<u8>) -> Self {
        Self {
            lines,
            ..Self::default()
        }
    }

    pub fn add(&mut self, message: &BorrowedMessage) {
        let on_one_line = |byte: &u8| if *byte == b'\n' { b' ' } else { *byte };
        self.lines
            .extend(payload_of(message).iter().map(on_one_line));
        self.lines.push(b'\n');
        self.places.push_back(place_of_message(message));
    }
}

impl Rows for SampledMessages {
    fn next(&mut self) -> Result<Next<'_>> {
        let rest = &self.lines[self.read..];
        let Some(end) = memchr::memchr(b'\n', rest) else {
            return Ok(Next::End);
        };
        self.read += end + 1;
        Ok(self
            .json
            .split(&rest[..end], self.places.pop_front().unwrap_or(At::Nowhere)))
    }

    /// They have all come.
    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    /// Only good messages are sampled.
    fn reject(&mut self, _: Box<RowProblem>) -> Result<()> {
        Ok(())
    }
}
