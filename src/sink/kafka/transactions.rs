//! Writes a topic in transactions, each of which carries the number of its checkpoint.
//!
//! The number is committed as the offset of a consumer group of the job's own.
//! So after a crash, the broker itself can say which save's rows the topic has.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use datafusion::common::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{Offset, TopicPartitionList};

use crate::source::{Settings, TopicAddress, TopicProducer, Troubles};

const ID_SETTING: &str = "transactional.id";
const ATTEMPT: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(120);
/// What a broker allows by default.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(900);

pub(crate) struct Transactions {
    pub address: TopicAddress,
    /// Also the name of the group.
    pub id: String,
    /// For the producer.
    pub settings: Settings,
    group: BaseConsumer<Troubles>,
}

impl Transactions {
    /// `id` is that of an earlier run. A transaction lasts about as long as `every`.
    pub fn new(
        address: &TopicAddress,
        settings: &BTreeMap<String, String>,
        id: Option<&str>,
        every: Duration,
    ) -> Result<Self> {
        let mut settings = Settings(settings.clone());
        let mut random = [0; 8];
        getrandom::getrandom(&mut random)
            .map_err(|error| settings.failure("cannot make a transactional id", error))?;
        let id = id.or(settings.0.get(ID_SETTING).map(String::as_str));
        let id = id.map_or_else(
            || format!("timejoin-{:016x}", u64::from_le_bytes(random)),
            str::to_owned,
        );

        let fixed = [
            ("group.id", id.as_str()),
            ("isolation.level", "read_committed"),
            ("enable.auto.commit", "false"),
        ];
        let group: BaseConsumer<_> =
            settings.client(&address.brokers, &[], &fixed, Troubles::new(&settings))?;
        address.partitions(group.client(), group.context(), || {
            while group.poll(Duration::from_millis(20)).is_some() {}
        })?;

        let timeout = (every + 2 * PATIENCE)
            .min(LONGEST_TRANSACTION)
            .as_millis()
            .to_string();
        settings
            .0
            .entry("transaction.timeout.ms".into())
            .or_insert(timeout);
        settings.0.insert(ID_SETTING.into(), id.clone());
        Ok(Self {
            address: address.clone(),
            id,
            settings,
            group,
        })
    }

    /// The number of the last checkpoint whose rows the topic has, unless the broker knows of none.
    pub fn committed(&self) -> Result<Option<u64>> {
        // This ends, one way or the other, a transaction that a crash has left open.
        let producer: BaseProducer = self.settings.client(
            &self.address.brokers,
            &[],
            &[],
            rdkafka::producer::DefaultProducerContext,
        )?;
        self.patiently(|| producer.init_transactions(ATTEMPT))?;
        let found = self.patiently(|| {
            let found = self
                .group
                .committed_offsets(self.offsets(Offset::Invalid)?, PATIENCE)?;
            found.elements()[0]
                .error()
                .map(|()| found.elements()[0].offset())
        })?;
        Ok(match found {
            Offset::Offset(number) => Some(number as u64),
            _ => None,
        })
    }

    pub fn init(&self, producer: &TopicProducer) -> Result<()> {
        self.patiently(|| producer.client.init_transactions(ATTEMPT))
    }

    pub fn begin(&self, producer: &TopicProducer) -> Result<()> {
        self.patiently(|| producer.client.begin_transaction())
    }

    pub fn commit(&self, producer: &TopicProducer, checkpoint: u64) -> Result<()> {
        producer.wait_for_delivery()?;
        let group = self.group.group_metadata().ok_or_else(|| {
            self.settings
                .failure("cannot commit", "Kafka's client has no group")
        })?;
        self.patiently(|| {
            let offsets = self.offsets(Offset::Offset(checkpoint as i64))?;
            producer
                .client
                .send_offsets_to_transaction(&offsets, &group, ATTEMPT)
        })?;
        self.patiently(|| producer.client.commit_transaction(ATTEMPT))
    }

    fn offsets(&self, offset: Offset) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.address.name, 0, offset)?;
        Ok(list)
    }

    fn patiently<T>(&self, attempt: impl Fn() -> KafkaResult<T>) -> Result<T> {
        let start = Instant::now();
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(KafkaError::Transaction(error))
                    if error.is_retriable() && start.elapsed() < PATIENCE => {}
                Err(error) => {
                    let what = format!(
                        "a transaction on topic {} has failed; it needs rights on a transactional id and a group, both \
                         named as `inspect` shows",
                        self.address.name
                    );
                    return Err(self.settings.failure(&what, error));
                }
            }
        }
    }
}
