//! How a topic is read.

use std::collections::BTreeMap;
use std::fmt;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, plan_datafusion_err};
use rdkafka::ClientConfig;
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::KafkaError;

/// Where in each partition reading starts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KafkaStart {
    /// At the oldest message that the broker still has.
    #[default]
    Earliest,
    /// After the newest message at the time the table is opened.
    Latest,
    /// At these offsets, by partition. A partition that is not listed starts at its oldest message.
    Offsets(BTreeMap<i32, i64>),
}

/// How [`open_table`](crate::open_table) reads `kafka://HOST:PORT/TOPIC`.
///
/// ```
/// use datafusion_timejoin::{KafkaOptions, KafkaStart, ReadOptions};
///
/// let kafka = KafkaOptions::new().start(KafkaStart::Latest).config("security.protocol", "SSL");
/// let options = ReadOptions::new().schema("currency TEXT, t TIMESTAMPTZ").kafka(kafka);
/// ```
#[derive(Clone, Default, PartialEq)]
#[must_use]
pub struct KafkaOptions {
    pub(super) config: BTreeMap<String, String>,
    pub(super) start: KafkaStart,
    pub(super) stop_at_end: bool,
    pub(super) metadata: bool,
    pub(super) skip_bad: bool,
}

impl KafkaOptions {
    /// Follows the topic from its oldest message.
    pub fn new() -> Self {
        Self::default()
    }

    /// Passes a setting to librdkafka. Its value appears in no plan or error.
    pub fn config(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.config.insert(name.into(), value.into());
        self
    }

    /// Where in each partition reading starts.
    pub fn start(mut self, start: KafkaStart) -> Self {
        self.start = start;
        self
    }

    /// Stops at the end offsets seen when the table is opened, for a replay. The table is then bounded,
    /// unless it is also [`live`](crate::ReadOptions::live).
    pub fn stop_at_end(mut self, stop: bool) -> Self {
        self.stop_at_end = stop;
        self
    }

    /// Adds the columns `kafka_key`, `kafka_partition`, `kafka_offset`, `kafka_timestamp` and `kafka_tombstone`.
    pub fn metadata(mut self, add: bool) -> Self {
        self.metadata = add;
        self
    }

    /// Sets a message that does not parse aside, and counts it in the scan's metric `skipped_messages`.
    pub fn skip_bad(mut self, skip: bool) -> Self {
        self.skip_bad = skip;
        self
    }

    pub(super) fn consumer(&self, brokers: &str) -> Result<BaseConsumer> {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", brokers)
            .set("group.id", "timejoin")
            .set("enable.auto.commit", "false");
        // Each partition has a consumer, and the default lets each one prefetch 64 MB.
        config
            .set("queued.max.messages.kbytes", "4096")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.wait.max.ms", "100");
        config.set("reconnect.backoff.max.ms", "1000");
        config.extend(self.config.clone());
        // Jumping over offsets that are gone would lose rows without a word.
        config
            .set("auto.offset.reset", "error")
            .set("enable.partition.eof", "true");
        config.create().map_err(|error| match error {
            KafkaError::ClientConfig(_, _, name, _) => {
                plan_datafusion_err!("Kafka does not know the setting {name}, or refuses its value")
            }
            other => self.failure("cannot start a Kafka consumer", other),
        })
    }

    pub(super) fn failure(&self, what: &str, error: impl fmt::Display) -> DataFusionError {
        let secrets = self.config.values().filter(|value| value.len() > 3);
        exec_datafusion_err!(
            "{what}: {}",
            secrets.fold(error.to_string(), |text, value| text.replace(value, "***"))
        )
    }
}

impl fmt::Debug for KafkaOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaOptions")
            .field("config", &self.config.keys())
            .field("start", &self.start)
            .finish_non_exhaustive()
    }
}
