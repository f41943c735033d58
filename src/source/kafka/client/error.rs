//! Every way in which a topic can fail, as an input or as an output.
//!
//! No message holds the value of a setting, since that may be a password. A bad message comes with the options that
//! would get past it.

use datafusion::common::DataFusionError;
use rdkafka::error::RDKafkaErrorCode;

use crate::error::typed;
use crate::source::schema::problem::BadRow;

#[derive(Debug, thiserror::Error)]
pub(crate) enum TopicError {
    /// What librdkafka said, with any value of a setting blanked out.
    #[error("{what}: {cause}")]
    Client { what: String, cause: String },
    #[error("Kafka at {brokers} gives this user no right on the topic '{name}'")]
    NoRight { brokers: String, name: String },
    #[error("Kafka at {brokers} has no topic '{name}': {code}")]
    NoTopic {
        brokers: String,
        name: String,
        code: RDKafkaErrorCode,
    },
    #[error("topic {0} has no partition {1}")]
    NoPartition(String, i32),
    #[error("topic {topic}, partition {id} has the offsets {oldest} to {end}, so reading cannot start at {start}{}",
        if start < oldest { ": the broker no longer has it" } else { "" })]
    NoOffset {
        topic: String,
        id: i32,
        oldest: i64,
        end: i64,
        start: i64,
    },
    #[error("{0} has no JSON message to take the types from; {1}")]
    OnlyBadMessages(String, BadRow),
    #[error("{0}; `bad_rows` sets such messages aside, and `kafka_skip_bad` drops them")]
    BadMessage(BadRow),
    #[error("{0}; give `accept_gap` once, to go on without what is gone")]
    Gone(Box<Self>),
}

impl From<TopicError> for DataFusionError {
    fn from(error: TopicError) -> Self {
        typed(error, Self::Execution)
    }
}
