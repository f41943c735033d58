//! Asks the brokers what a topic holds: its id, its partitions, their offsets, and a sample of its messages.
//!
//! Every question has a deadline, so a topic that cannot be reached is an error within seconds. Kafka numbers a topic's
//! partitions from zero, so a partition's place in a list is its id.

use std::time::{Duration, Instant};

use datafusion::common::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::address::TopicAddress;
use super::client::describe::Description;
use super::client::troubles::{PATIENCE, Troubles};
use super::options::KafkaOptions;
use super::sample::SampledMessages;
use crate::source::schema::problem::At;

/// Where nothing follows the start, the types come from so many offsets before it.
const SAMPLE_TAIL: i64 = 100;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Partition {
    pub oldest: i64,
    pub start: i64,
    /// The offset after the newest message when the table was opened. An open transaction ends it early.
    pub end: i64,
}

pub(super) fn place_of_message(message: &BorrowedMessage) -> At {
    At::Message {
        partition: message.partition(),
        offset: message.offset(),
    }
}

/// The oldest or the end offset of each of so many partitions, in one question.
pub(super) fn offsets_of(
    consumer: &BaseConsumer<Troubles>,
    topic: &TopicAddress,
    partitions: usize,
    which: Offset,
) -> KafkaResult<Vec<i64>> {
    let wanted = list(topic, (0..partitions as i32).map(|id| (id, which)))?;
    let found = consumer.offsets_for_times(wanted, PATIENCE)?;
    let offsets = found.elements().into_iter().map(|found| {
        found.error()?;
        Ok(found.offset().to_raw().unwrap_or_default())
    });
    offsets.collect()
}

pub(super) fn list(
    topic: &TopicAddress,
    offsets: impl IntoIterator<Item = (i32, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (id, offset) in offsets {
        list.add_partition_offset(&topic.name, id, offset)?;
    }
    Ok(list)
}

pub(crate) struct Brokers<'a> {
    consumer: BaseConsumer<Troubles>,
    address: &'a TopicAddress,
    options: &'a KafkaOptions,
}

impl<'a> Brokers<'a> {
    pub fn of(address: &'a TopicAddress, options: &'a KafkaOptions) -> Result<Self> {
        let consumer = options.consumer(&address.brokers, 1)?;
        Ok(Self {
            consumer,
            address,
            options,
        })
    }

    /// Each starts at its oldest message. The description is asked for last, and so vouches for their ends.
    pub fn partitions(&self) -> Result<(Vec<Partition>, Description)> {
        let (consumer, address) = (&self.consumer, self.address);
        let poll = || while consumer.poll(Duration::from_millis(20)).is_some() {};
        loop {
            let count = address.partitions(consumer.client(), consumer.context(), poll)?;
            let oldest = self.offsets(count, Offset::Beginning)?;
            let ends = self.offsets(count, Offset::End)?;
            let partition = |(oldest, end)| Partition {
                oldest,
                start: oldest,
                end,
            };
            let description = address.describe(consumer.client(), consumer.context())?;
            if description.partitions <= count {
                return Ok((
                    oldest.into_iter().zip(ends).map(partition).collect(),
                    description,
                ));
            }
        }
    }

    /// They are asked for again while leaders are being chosen.
    fn offsets(&self, partitions: usize, which: Offset) -> Result<Vec<i64>> {
        let (name, start) = (&self.address.name, Instant::now());
        loop {
            match offsets_of(&self.consumer, self.address, partitions, which) {
                Ok(offsets) => return Ok(offsets),
                Err(_) if start.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(100))
                }
                Err(error) => {
                    let what = format!(
                        "cannot find the offsets of topic {name}; check that every broker can be reached"
                    );
                    return Err(self.options.settings.failure(&what, error));
                }
            }
        }
    }

    /// Adds the first messages from where reading starts.
    pub fn sample(&self, partitions: &[Partition], sample: &mut SampledMessages) -> Result<()> {
        let (consumer, what) = (
            &self.consumer,
            format!("cannot read topic {}", self.address.name),
        );
        let filled = (0..)
            .zip(partitions)
            .filter(|(_, partition)| partition.oldest < partition.end);
        let start = |(id, partition): (i32, &Partition)| {
            let start = match partition.start < partition.end {
                true => partition.start,
                false => partition.oldest.max(partition.end - SAMPLE_TAIL),
            };
            (id, Offset::Offset(start))
        };
        list(self.address, filled.clone().map(start))
            .and_then(|starts| consumer.assign(&starts))
            .map_err(|error| self.options.settings.failure(&what, error))?;

        let mut unfinished = filled.count();
        let deadline = Instant::now() + PATIENCE;
        while unfinished > 0 && !sample.is_full() && Instant::now() < deadline {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    let at = place_of_message(&message);
                    message
                        .payload()
                        .into_iter()
                        .for_each(|value| sample.add(at, value));
                }
                Some(Err(KafkaError::PartitionEOF(_))) => unfinished -= 1,
                _ => consumer.context().check(&what)?,
            }
        }
        Ok(())
    }
}
