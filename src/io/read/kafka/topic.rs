//! Finds a topic's partitions, offsets and types.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, exec_err, plan_err};
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::messages::{assign, metadata_fields, passes, place};
use crate::io::read::kafka_options::{KafkaOptions, KafkaStart};
use crate::io::read::options::ReadOptions;
use crate::io::read::text::{Columns, JsonCells, NewFields, SchemaInference, Seen, TypeOptions};

const PATIENCE: Duration = Duration::from_secs(8);
const SAMPLE_MESSAGES: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub(super) struct Partition {
    pub id: i32,
    pub start: i64,
    /// The offset after the newest message when the table was opened.
    pub end: i64,
}

#[derive(Debug)]
pub(super) struct Topic {
    pub brokers: String,
    pub name: String,
    pub options: KafkaOptions,
    pub columns: Arc<Columns>,
    pub new_fields: NewFields,
    pub schema: SchemaRef,
    pub skipped: Arc<AtomicUsize>,
    pub partitions: Vec<Partition>,
    pub is_unbounded: bool,
}

impl Topic {
    pub fn open(
        brokers: String,
        name: String,
        read: &ReadOptions,
        type_options: Arc<TypeOptions>,
    ) -> Result<Self> {
        let options = read.kafka.clone();
        let consumer = options.consumer(&brokers)?;
        let unreachable = |error| {
            options.failure(
                &format!("cannot reach Kafka at {brokers}; check the address, and the TLS and SASL settings"),
                error,
            )
        };
        let metadata = consumer
            .fetch_metadata(Some(&name), PATIENCE)
            .map_err(unreachable)?;
        let Some(found) = metadata
            .topics()
            .first()
            .filter(|topic| topic.error().is_none() && !topic.partitions().is_empty())
        else {
            let code = metadata
                .topics()
                .first()
                .and_then(|topic| topic.error())
                .map_or(RDKafkaErrorCode::UnknownTopic, Into::into);
            return exec_err!("Kafka at {brokers} has no topic '{name}' to read: {code}");
        };
        let (mut partitions, mut sample_starts) = (Vec::new(), Vec::new());
        for id in found.partitions().iter().map(|partition| partition.id()) {
            let (oldest, end) = consumer
                .fetch_watermarks(&name, id, PATIENCE)
                .map_err(unreachable)?;
            let start = match &options.start {
                KafkaStart::Earliest => oldest,
                KafkaStart::Latest => end,
                KafkaStart::Offsets(offsets) => offsets.get(&id).copied().unwrap_or(oldest),
            };
            if !(oldest..=end).contains(&start) {
                return exec_err!(
                    "topic {name}, partition {id} has the offsets {oldest} to {end}, so reading cannot start at {start}"
                );
            }
            partitions.push(Partition { id, start, end });
            sample_starts.extend((oldest < end).then_some((
                id,
                if start < end {
                    start
                } else {
                    oldest.max(end - 100)
                },
            )));
        }
        partitions.sort_by_key(|partition| partition.id);
        if let KafkaStart::Offsets(offsets) = &options.start
            && let Some(id) = offsets
                .keys()
                .find(|id| !partitions.iter().any(|partition| partition.id == **id))
        {
            return exec_err!("topic {name} has no partition {id}");
        }
        let (declared, mut inference) = (
            type_options.declared_names(),
            SchemaInference::new(type_options),
        );
        inference.start_input(&declared);
        if declared.is_empty() {
            assign(&consumer, &name, sample_starts.iter().copied()).map_err(unreachable)?;
            sample(&consumer, sample_starts.len(), &mut inference, &options)?;
        }
        let columns = inference.decide(&format!("topic {name}"), read, Seen::FirstRows)?;
        if columns.schema.fields().is_empty() {
            return plan_err!(
                "topic {name} has no JSON message to take the types from: give them with `schema`"
            );
        }
        let added = metadata_fields()
            .into_iter()
            .filter(|_| options.metadata)
            .map(Arc::new);
        let schema = Arc::new(Schema::new(
            columns
                .schema
                .fields()
                .iter()
                .cloned()
                .chain(added)
                .collect::<Vec<_>>(),
        ));
        let new_fields = if declared.is_empty() {
            NewFields::Refused
        } else {
            NewFields::Ignored
        };
        let is_unbounded = read.live || !options.stop_at_end;
        Ok(Self {
            brokers,
            name,
            options,
            columns,
            new_fields,
            schema,
            skipped: Arc::default(),
            partitions,
            is_unbounded,
        })
    }
}

fn sample(
    consumer: &BaseConsumer,
    mut unfinished: usize,
    inference: &mut SchemaInference,
    options: &KafkaOptions,
) -> Result<()> {
    let (mut json, deadline) = (JsonCells::default(), Instant::now() + PATIENCE);
    while unfinished > 0 && inference.rows < SAMPLE_MESSAGES && Instant::now() < deadline {
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => match json.split(message.payload().unwrap_or(b"{}"), 0) {
                Ok(record) => inference.see(&record, || place(&message)),
                Err(_) if options.skip_bad || options.start == KafkaStart::Latest => {}
                Err(problem) => {
                    return exec_err!(
                        "{}: {problem}; `kafka_skip_bad` sets such messages aside",
                        place(&message)
                    );
                }
            },
            Some(Err(KafkaError::PartitionEOF(_))) => unfinished -= 1,
            Some(Err(error)) if !passes(&error) => {
                return Err(options.failure("cannot read the first messages", error));
            }
            _ => {}
        }
    }
    Ok(())
}
