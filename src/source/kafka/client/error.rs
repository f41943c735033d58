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
    /// The same, where it has only waited in vain.
    #[error("{what}: {cause}")]
    NoAnswer { what: String, cause: String },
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
    #[error(
        "topic {0} is not the one that was being read: it has been deleted, and any of that name is a new one"
    )]
    MadeAnew(String),
    #[error(
        "topic {0} now has {1} partitions, and this query cannot take up new ones: start it again. A job can, if it \
         writes text, a folder or a topic"
    )]
    MorePartitions(String, usize),
    #[error("no message can be read to take the types from; {0}")]
    OnlyBadMessages(BadRow),
    #[error("{0}; the message may be valid, so only `bad_rows`, which keeps it, goes on past it")]
    UnreadMessage(BadRow),
    #[error("{0}; `bad_rows` sets such messages aside, and `kafka_skip_bad` drops them")]
    BadMessage(BadRow),
    #[error("{0}; give `accept_gap` once, to go on without what is gone")]
    Gone(Box<Self>),

    #[error("cannot write to topic {}: a row was not delivered: {}{}", .0.topic, .0.code, .0.way_on())]
    Undelivered(Undelivered),
    #[error(
        "cannot write to topic {0}: a row of {1} bytes is refused by Kafka's client; raise message.max.bytes with \
         `kafka_config`"
    )]
    OverClientLimit(String, usize),
    #[error("{0}: a transaction has lasted too long, or another job has the same transactional.id")]
    Fenced(String),
    #[error(
        "another job has written to topic {0} under this transactional.id: give each job its own with `kafka_config`, \
         or if the other has ended for good, give `force` once"
    )]
    IdIsTaken(String),
    #[error("a Kafka transaction has not gone through: {0}")]
    Aborted(String),
    #[error(
        "a Kafka transaction has failed: {0}. It needs rights on its topics, and on a transactional id and a group \
         that are both named as `inspect` shows"
    )]
    Transaction(String),
}

impl TopicError {
    /// Whether the same transaction may go through if it is tried again.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Undelivered(message) => !message.is_refused(),
            other => matches!(
                other,
                Self::Aborted(_) | Self::Fenced(_) | Self::NoAnswer { .. }
            ),
        }
    }
}

/// A message that has not reached its topic.
#[derive(Debug, Clone)]
pub(crate) struct Undelivered {
    pub topic: String,
    pub code: RDKafkaErrorCode,
}

impl Undelivered {
    pub fn is_refused(&self) -> bool {
        is_refusal(self.code)
    }

    fn way_on(&self) -> &'static str {
        use RDKafkaErrorCode::*;
        match self.code {
            MessageSizeTooLarge | MessageBatchTooLarge => {
                "; raise the topic's max.message.bytes, or if every row is within that, give a batch.size below it with \
                 `kafka_config`"
            }
            InvalidRecord | InvalidDifferentRecord | InvalidMessage => {
                "; if the topic has cleanup.policy=compact, every message needs a key, so give the join a `key` that is \
                 never NULL, or the topic another policy"
            }
            _ => "",
        }
    }
}

/// Whether the broker would answer the same request with the same error, until somebody changes something.
pub(crate) fn is_refusal(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::*;
    matches!(
        code,
        MessageSizeTooLarge
            | MessageBatchTooLarge
            | InvalidRecord
            | InvalidDifferentRecord
            | InvalidMessage
            | InvalidTimestamp
            | InvalidTopic
            | InvalidRequiredAcks
            | PolicyViolation
            | UnsupportedCompressionType
            | UnsupportedForMessageFormat
            | UnknownTopic
            | UnknownPartition
            | TopicAuthorizationFailed
            | GroupAuthorizationFailed
            | ClusterAuthorizationFailed
            | TransactionalIdAuthorizationFailed
    )
}

impl From<TopicError> for DataFusionError {
    fn from(error: TopicError) -> Self {
        typed(error, Self::Execution)
    }
}
