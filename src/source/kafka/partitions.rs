//! Asks the brokers what a topic holds: its partitions, their offsets, and a sample of its messages.
//!
//! Every question has a deadline, so a topic that cannot be reached is an error within seconds.

use std::time::{Duration, Instant};

use datafusion::common::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Offset, TopicPartitionList};

use super::client::address::TopicAddress;
use super::client::error::TopicError;
use super::client::troubles::{PATIENCE, Troubles};
use super::messages::{SampledMessages, place_of_message, split_message};
use super::options::{KafkaOptions, KafkaStart};
use crate::source::format::text::json::JsonCells;
use crate::source::input::TextInput;
use crate::source::schema::problem::BadRow;
use crate::source::schema::record::Next;

const SAMPLE_MESSAGES: usize = 1000;
/// Where nothing follows the start, the types come from so many offsets before it.
const SAMPLE_TAIL: i64 = 100;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Partition {
    pub id: i32,
    oldest: i64,
    pub start: i64,
    /// The offset after the newest message when the table was opened. An open transaction ends it early.
    pub end: i64,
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

    /// # Errors
    ///
    /// Also if the options start a partition at an offset that it does not have.
    /// `settle` gets that error. If it returns, the partition is read from its oldest message.
    pub fn partitions(&self, settle: impl Fn(TopicError) -> Result<()>) -> Result<Vec<Partition>> {
        let (consumer, address, options) = (&self.consumer, self.address, self.options);
        let name = &address.name;
        let poll = || while consumer.poll(Duration::from_millis(20)).is_some() {};
        let ids = address.partitions(consumer.client(), consumer.context(), poll)?;
        if let KafkaStart::Offsets(offsets) = &options.start
            && let Some(id) = offsets.keys().find(|id| !ids.contains(id))
        {
            settle(TopicError::NoPartition(name.clone(), *id))?;
        }

        let oldest = self.offsets(&ids, Offset::Beginning)?;
        let ends = self.offsets(&ids, Offset::End)?;
        let partition = |((id, oldest), end): ((i32, i64), i64)| {
            let mut start = match &options.start {
                KafkaStart::Earliest => oldest,
                KafkaStart::Latest => end,
                KafkaStart::Offsets(offsets) => offsets.get(&id).copied().unwrap_or(oldest),
            };
            if !(oldest..=end).contains(&start) {
                let topic = name.clone();
                settle(TopicError::NoOffset {
                    topic,
                    id,
                    oldest,
                    end,
                    start,
                })?;
                start = oldest;
            }
            Ok(Partition {
                id,
                oldest,
                start,
                end,
            })
        };
        ids.into_iter()
            .zip(oldest)
            .zip(ends)
            .map(partition)
            .collect()
    }

    /// Of all partitions in one question. It is asked again while leaders are being chosen.
    fn offsets(&self, ids: &[i32], which: Offset) -> Result<Vec<i64>> {
        let (name, start) = (&self.address.name, Instant::now());
        let ask = || -> KafkaResult<Vec<i64>> {
            let wanted = self.list(ids.iter().map(|id| (*id, which)))?;
            let found = self.consumer.offsets_for_times(wanted, PATIENCE)?;
            let offsets = found.elements().into_iter().map(|found| {
                found.error()?;
                Ok(found.offset().to_raw().unwrap_or_default())
            });
            offsets.collect()
        };
        loop {
            match ask() {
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

    fn list(
        &self,
        offsets: impl Iterator<Item = (i32, Offset)>,
    ) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (id, offset) in offsets {
            list.add_partition_offset(&self.address.name, id, offset)?;
        }
        Ok(list)
    }

    /// The first messages from where reading starts. A bad one is an error, unless reading would pass over it too.
    pub fn sample(&self, partitions: &[Partition], input: &TextInput) -> Result<SampledMessages> {
        let (consumer, options) = (&self.consumer, self.options);
        let what = format!("cannot read {}", input.name);
        let filled = partitions
            .iter()
            .filter(|partition| partition.oldest < partition.end);
        let start = |partition: &Partition| {
            let start = match partition.start < partition.end {
                true => partition.start,
                false => partition.oldest.max(partition.end - SAMPLE_TAIL),
            };
            (partition.id, Offset::Offset(start))
        };
        self.list(filled.clone().map(start))
            .and_then(|starts| consumer.assign(&starts))
            .map_err(|error| options.settings.failure(&what, error))?;

        let passes_over_bad = options.skip_bad
            || input.types.sets_bad_rows_aside
            || options.start == KafkaStart::Latest;
        let mut sample = SampledMessages::default();
        let mut json = JsonCells::default();
        let mut unfinished = filled.count();
        let deadline = Instant::now() + PATIENCE;
        while unfinished > 0 && sample.places.len() < SAMPLE_MESSAGES && Instant::now() < deadline {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    let Next::Bad(problem) = split_message(&message, &mut json) else {
                        sample.add(&message);
                        continue;
                    };
                    let message = BadRow {
                        input: input.name.clone(),
                        at: place_of_message(&message),
                        problem,
                    };
                    if !passes_over_bad {
                        return Err(TopicError::BadMessage(message).into());
                    }
                    sample.first_bad.get_or_insert(message);
                }
                Some(Err(KafkaError::PartitionEOF(_))) => unfinished -= 1,
                _ => consumer.context().check(&what)?,
            }
        }
        Ok(sample)
    }
}
