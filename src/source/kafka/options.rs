//! How a topic is read.
//!
//! These are the public options, and the consumer that follows from them. A table is given its partitions and offsets
//! outright, so it does not depend on a consumer group.

use std::collections::BTreeMap;

use datafusion::common::Result;
use rdkafka::consumer::BaseConsumer;

use super::client::settings::{REGISTRY_URL, Settings};
use super::client::troubles::Troubles;

/// About this much of a topic is fetched ahead, shared among its partitions.
const AHEAD_MESSAGES: usize = 100_000;
const AHEAD_KBYTES: usize = 8192;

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
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
pub struct KafkaOptions {
    pub(crate) settings: Settings,
    pub(crate) start: KafkaStart,
    pub(crate) stop_at_end: bool,
    pub(crate) metadata: bool,
    pub(crate) skip_bad: bool,
}

impl KafkaOptions {
    /// Follows the topic from its oldest message.
    pub fn new() -> Self {
        Self::default()
    }

    /// Passes a setting to librdkafka. Its value appears in no plan or error.
    pub fn config(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.0.insert(name.into(), value.into());
        self
    }

    /// Reads messages in the framing of the schema registry at this URL, be they Avro or JSON.
    ///
    /// Its login is the [setting](Self::config) `basic.auth.user.info`, as `USER:PASSWORD`.
    pub fn registry(self, url: impl Into<String>) -> Self {
        self.config(REGISTRY_URL, url)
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

    /// Drops a message that is broken, and counts it as a bad row and in the scan's metric `skipped_messages`. One that
    /// may be valid is still an error.
    pub fn skip_bad(mut self, skip: bool) -> Self {
        self.skip_bad = skip;
        self
    }

    pub(crate) fn consumer(
        &self,
        brokers: &str,
        partitions: usize,
    ) -> Result<BaseConsumer<Troubles>> {
        let messages = (AHEAD_MESSAGES / partitions).max(500).to_string();
        let kbytes = (AHEAD_KBYTES / partitions).clamp(32, 1024);
        // A partition whose queue has room again waits out its back-off, and then the fetch of those that have nothing
        // new. Where rows come in runs, a partition at a time, these waits set the pace. A followed topic is mostly
        // idle, though, and short waits would only burden its brokers.
        let (backoff_ms, wait_ms) = match self.stop_at_end {
            true => ("2", "5"),
            false => ("10", "20"),
        };
        let defaults = [
            // librdkafka insists on one. It is never joined, and nothing is committed to it.
            ("group.id", "timejoin"),
            ("enable.auto.commit", "false"),
            ("queued.min.messages", &messages),
            ("queued.max.messages.kbytes", &(2 * kbytes).to_string()),
            ("max.partition.fetch.bytes", &(1024 * kbytes).to_string()),
            ("fetch.max.bytes", &(1024 * AHEAD_KBYTES).to_string()),
            ("fetch.queue.backoff.ms", backoff_ms),
            ("fetch.wait.max.ms", wait_ms),
        ];
        // Jumping over offsets that are gone would lose rows without a word.
        let fixed = [
            ("auto.offset.reset", "error"),
            ("enable.partition.eof", "true"),
        ];
        self.settings
            .client(brokers, &defaults, &fixed, Troubles::new(&self.settings))
    }
}
