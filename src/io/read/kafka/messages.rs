//! What the sampling and the reading of a topic both need to know about Kafka's messages.

use arrow::datatypes::{DataType, Field, TimeUnit};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

pub(super) fn metadata_fields() -> [Field; 5] {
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

pub(super) fn assign(
    consumer: &BaseConsumer,
    topic: &str,
    starts: impl Iterator<Item = (i32, i64)>,
) -> Result<(), KafkaError> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in starts {
        list.add_partition_offset(topic, partition, Offset::Offset(offset))?;
    }
    consumer.assign(&list)
}

/// librdkafka reconnects by itself after these, and goes on from the offset it had reached.
pub(super) fn passes(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::*;
    let is_passing = |code| {
        matches!(
            code,
            BrokerTransportFailure
                | AllBrokersDown
                | Resolve
                | OperationTimedOut
                | NotLeaderForPartition
                | LeaderNotAvailable
        )
    };
    error.rdkafka_error_code().is_some_and(is_passing)
}

pub(super) fn place(message: &BorrowedMessage) -> String {
    format!(
        "topic {}, partition {}, offset {}",
        message.topic(),
        message.partition(),
        message.offset()
    )
}
