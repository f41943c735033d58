//! The mark that each transaction leaves at the broker: the number of its save, and who wrote it.
//!
//! It is committed as the offset of a consumer group that has the name of the transactional id. So after a crash, the
//! broker itself can say which save's rows a topic has, and a job can see that its id is another's.

use std::time::{Duration, Instant};

use datafusion::common::{Result, exec_datafusion_err, internal_datafusion_err};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use crate::source::{Description, Settings, TopicAddress, TopicError, Troubles, is_refusal};

/// A group's coordinator may have to be chosen first, or be moving. librdkafka passes those errors on.
const PATIENCE: Duration = Duration::from_secs(60);

/// One run of one job, as `JOB/RUN`. Both parts are random. A job of checkpoint format 1 has an empty one.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Writer(pub String);

impl Writer {
    /// The next run of the same job, or the first of a new one.
    pub fn next(&self) -> Result<Self> {
        let job = match self.job() {
            "" => random()?,
            job => job.to_owned(),
        };
        Ok(Self(format!("{job}/{}", random()?)))
    }

    fn job(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    pub fn may_be_of_same_job(&self, other: &Self) -> bool {
        self.job().is_empty() || self.job() == other.job()
    }
}

pub(super) fn random() -> Result<String> {
    let mut bytes = [0; 8];
    getrandom::getrandom(&mut bytes)
        .map_err(|error| exec_datafusion_err!("cannot make a random name: {error}"))?;
    Ok(format!("{:016x}", u64::from_le_bytes(bytes)))
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Marker {
    pub save: u64,
    pub writer: Writer,
}

impl Marker {
    /// As offsets for these topics.
    pub fn offsets(&self, topics: &[TopicAddress]) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for topic in topics {
            let mut entry = list.add_partition(&topic.name, 0);
            entry.set_offset(Offset::Offset(self.save as i64))?;
            entry.set_metadata(&self.writer.0);
        }
        Ok(list)
    }
}

/// The group that holds the markers. Nobody joins it.
pub(super) struct Group(BaseConsumer<Troubles>);

impl Group {
    /// If `waits`, a marker is given only once no transaction that could change it is open.
    pub fn of(id: &str, topic: &TopicAddress, settings: &Settings, waits: bool) -> Result<Self> {
        let isolation = match waits {
            true => "read_committed",
            false => "read_uncommitted",
        };
        let fixed = [
            ("group.id", id),
            ("isolation.level", isolation),
            ("enable.auto.commit", "false"),
        ];
        let client: BaseConsumer<_> =
            settings.client(&topic.brokers, &[], &fixed, Troubles::new(settings))?;
        topic.partitions(client.client(), client.context(), || {
            while client.poll(Duration::from_millis(20)).is_some() {}
        })?;
        Ok(Self(client))
    }

    /// `None` if there has been none, or the broker has forgotten it.
    pub fn marker(&self, topic: &str) -> Result<Option<Marker>> {
        let start = Instant::now();
        loop {
            let error = match self.ask(topic) {
                Ok(marker) => return Ok(marker),
                Err(error) => error,
            };
            let cause = self.0.context().settings.without_secrets(&error);
            if error.rdkafka_error_code().is_some_and(is_refusal) {
                return Err(TopicError::Transaction(cause).into());
            }
            if start.elapsed() > PATIENCE {
                return Err(TopicError::Aborted(cause).into());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn ask(&self, topic: &str) -> KafkaResult<Option<Marker>> {
        let mut wanted = TopicPartitionList::new();
        wanted.add_partition(topic, 0);
        let found = self.0.committed_offsets(wanted, PATIENCE)?;
        let entry = &found.elements()[0];
        entry.error()?;
        Ok(match entry.offset() {
            Offset::Offset(save) => Some(Marker {
                save: save as u64,
                writer: Writer(entry.metadata().to_owned()),
            }),
            _ => None,
        })
    }

    pub fn describe(&self, topic: &TopicAddress) -> Result<Description> {
        topic.describe(self.0.client(), self.0.context())
    }

    pub fn metadata(&self) -> Result<ConsumerGroupMetadata> {
        let metadata = self.0.group_metadata();
        metadata.ok_or_else(|| internal_datafusion_err!("Kafka's client has no group"))
    }
}
