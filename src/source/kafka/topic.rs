//! Finds a topic's partitions, offsets and types.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, exec_err, plan_err};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::address::TopicAddress;
use super::messages::{metadata_fields, place, record_of};
use super::options::{KafkaOptions, KafkaStart};
use super::troubles::{PATIENCE, Troubles};
use crate::source::format::text::json::JsonCells;
use crate::source::options::read_options::ReadOptions;
use crate::source::position::{InputPosition, Sample, Trail};
use crate::source::schema::bad_rows::BadRows;
use crate::source::schema::convert::converter::NewFields;
use crate::source::schema::guess::Guesses;
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::SchemaInference;
use crate::source::schema::read_schema::Columns;
use crate::source::schema::type_options::TypeOptions;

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

/// For a join that keeps a checkpoint.
pub(crate) struct Resumed {
    /// That of the first run, if this is not it.
    pub sample: Option<Sample>,
}

#[derive(Debug)]
pub(crate) struct Topic {
    pub address: TopicAddress,
    pub options: KafkaOptions,
    pub guesses: Guesses,
    pub columns: Arc<Columns>,
    pub new_fields: NewFields,
    pub schema: SchemaRef,
    pub skipped: Arc<AtomicUsize>,
    pub(crate) partitions: Vec<Partition>,
    /// For a checkpoint: the messages that gave the types, and each partition's next offsets.
    pub sample: Sample,
    pub trails: Vec<Trail<i64>>,
    pub is_unbounded: bool,
}

impl Topic {
    pub fn open(
        address: TopicAddress,
        read: &ReadOptions,
        guesses: Guesses,
        resumed: Option<Resumed>,
    ) -> Result<Self> {
        let (options, type_options) = (read.kafka.clone(), TypeOptions::new(read, &guesses)?);
        let asking = Asking {
            consumer: options.consumer(&address.brokers, 1)?,
            address: &address,
            options: &options,
        };
        let partitions = asking.partitions()?;

        let declared = type_options.declared_names();
        let mut inference = SchemaInference::new(Arc::clone(&type_options));
        inference.start_input(&declared);
        let trail = |partition: &Partition| Trail::starting_at(partition.start);
        let trails = partitions
            .iter()
            .filter(|_| resumed.is_some())
            .map(trail)
            .collect();
        let (mut sample, mut first_problem) = (Sample::default(), None);
        match resumed.and_then(|resumed| resumed.sample) {
            Some(earlier) => {
                let mut json = JsonCells::default();
                for line in earlier.bytes.split(|byte| *byte == b'\n') {
                    json.split(line, 0)
                        .into_iter()
                        .for_each(|record| inference.see(&record, || "an earlier message".into()));
                }
                sample = earlier;
            }
            None if declared.is_empty() => {
                first_problem = asking.sample(
                    &partitions,
                    &type_options.bad_rows,
                    &mut inference,
                    &mut sample.bytes,
                )?
            }
            None => {}
        }
        let new_fields = if declared.is_empty() {
            NewFields::Refused
        } else {
            NewFields::Ignored
        };
        let table = format!("topic {}", address.name);
        let columns = inference.decide(&table, read, Seen::FirstRows)?;
        if columns.schema.fields().is_empty() {
            return match first_problem {
                Some(problem) => {
                    exec_err!("{table} has no JSON message to take the types from; {problem}")
                }
                None => plan_err!(
                    "{table} has no JSON message to take the types from: give them with `schema`"
                ),
            };
        }

        let mut fields = columns.schema.fields().to_vec();
        fields.extend(
            metadata_fields()
                .map(Arc::new)
                .into_iter()
                .filter(|_| options.metadata),
        );
        Ok(Self {
            is_unbounded: read.live || !options.stop_at_end,
            schema: Arc::new(Schema::new(fields)),
            skipped: Arc::default(),
            address,
            options,
            guesses,
            columns,
            new_fields,
            partitions,
            sample,
            trails,
        })
    }

    /// After so many rows of each partition.
    pub fn position(&self, rows: &[u64]) -> InputPosition {
        InputPosition::Topic {
            name: self.address.name.clone(),
            offsets: self
                .trails
                .iter()
                .zip(rows)
                .map(|(trail, rows)| trail.at(*rows).0)
                .collect(),
        }
    }
}

struct Asking<'a> {
    consumer: BaseConsumer<Troubles>,
    address: &'a TopicAddress,
    options: &'a KafkaOptions,
}

impl Asking<'_> {
    fn partitions(&self) -> Result<Vec<Partition>> {
        let (
            Self {
                consumer,
                address,
                options,
            },
            name,
        ) = (self, &self.address.name);
        let poll = || while consumer.poll(Duration::from_millis(20)).is_some() {};
        let ids = address.partitions(consumer.client(), consumer.context(), poll)?;
        if let KafkaStart::Offsets(offsets) = &options.start
            && let Some(id) = offsets.keys().find(|id| !ids.contains(id))
        {
            return exec_err!("topic {name} has no partition {id}");
        }

        let (oldest, ends) = (
            self.offsets(&ids, Offset::Beginning)?,
            self.offsets(&ids, Offset::End)?,
        );
        let partition = |((id, oldest), end): ((i32, i64), i64)| {
            let start = match &options.start {
                KafkaStart::Earliest => oldest,
                KafkaStart::Latest => end,
                KafkaStart::Offsets(offsets) => offsets.get(&id).copied().unwrap_or(oldest),
            };
            if !(oldest..=end).contains(&start) {
                let gone = if start < oldest {
                    ": the broker no longer has it"
                } else {
                    ""
                };
                return exec_err!(
                    "topic {name}, partition {id} has the offsets {oldest} to {end}, so reading cannot start at {start}{gone}"
                );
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

    /// It copies the messages to `lines`. Returns what was wrong with the first message that it passed over.
    fn sample(
        &self,
        partitions: &[Partition],
        bad_rows: &BadRows,
        inference: &mut SchemaInference,
        lines: &mut Vec<u8>,
    ) -> Result<Option<String>> {
        let (
            Self {
                consumer, options, ..
            },
            what,
        ) = (self, format!("cannot read topic {}", self.address.name));
        let filled = partitions
            .iter()
            .filter(|partition| partition.oldest < partition.end);
        let start = |&Partition {
                         id,
                         oldest,
                         start,
                         end,
                     }| {
            (
                id,
                Offset::Offset(if start < end {
                    start
                } else {
                    oldest.max(end - SAMPLE_TAIL)
                }),
            )
        };
        self.list(filled.clone().map(start))
            .and_then(|starts| consumer.assign(&starts))
            .map_err(|error| options.settings.failure(&what, error))?;

        let (mut json, mut unfinished, mut first_problem) =
            (JsonCells::default(), filled.count(), None);
        let deadline = Instant::now() + PATIENCE;
        while unfinished > 0 && inference.rows < SAMPLE_MESSAGES && Instant::now() < deadline {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => match record_of(&message, &mut json) {
                    Ok(record) => {
                        inference.see(&record, || place(&message));
                        let payload = message.payload().unwrap_or(b"{}").iter();
                        lines.extend(
                            payload
                                .map(|byte| if *byte == b'\n' { b' ' } else { *byte })
                                .chain([b'\n']),
                        );
                    }
                    Err(problem)
                        if options.skip_bad
                            || bad_rows.are_set_aside()
                            || options.start == KafkaStart::Latest =>
                    {
                        first_problem.get_or_insert(problem);
                    }
                    Err(problem) => {
                        return exec_err!("{problem}{}", bad_rows.advice_for_messages());
                    }
                },
                Some(Err(KafkaError::PartitionEOF(_))) => unfinished -= 1,
                _ => consumer.context().check(&what)?,
            }
        }
        Ok(first_problem)
    }
}
