//! A topic that has been opened: its partitions, where each starts, and the types of its messages.
//!
//! The types come from a sample of the first messages, by the same inference as for JSON Lines. Under a checkpoint, the
//! stored sample and offsets are used instead, so each run has the types of the first.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, plan_err};

use super::address::TopicAddress;
use super::error::TopicError;
use super::messages::{SampledMessages, metadata_fields};
use super::options::{KafkaOptions, KafkaStart};
use super::partitions::{Brokers, Partition};
use crate::source::error::{Change, ReadError};
use crate::source::input::{Input, TextInput};
use crate::source::position::{Position, Sample, Trail, Turn};
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::Depth;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::Header;

#[derive(Debug)]
pub(crate) struct Topic {
    pub address: TopicAddress,
    /// With the start and the end that a checkpoint asks for.
    pub options: KafkaOptions,
    pub input: Arc<TextInput>,
    pub types: Arc<ReadSchema>,
    /// That of the types, and then the columns of `kafka_metadata`.
    pub schema: SchemaRef,
    pub partitions: Vec<Partition>,
    pub sample: Sample,
    /// For a checkpoint: each partition's next offset after each of its batches.
    pub trails: Option<Vec<Trail<i64>>>,
}

impl Topic {
    /// It waits for the brokers.
    pub fn open(address: TopicAddress, input: &Input) -> Result<Self> {
        let mut options = input.options.kafka.clone();
        options.stop_at_end |= input.start.turn == Turn::Last;
        match &input.start.position {
            None => {}
            Some(Position::Topic { name, offsets }) if *name == address.name => {
                options.start = KafkaStart::Offsets((0..).zip(offsets.iter().copied()).collect());
            }
            Some(_) => {
                return Err(
                    ReadError::NotAsBefore(input.location.clone(), Change::OtherTopic).into(),
                );
            }
        }
        let location = format!("topic {}", address.name);
        let text = TextInput::new(&Input {
            location,
            ..input.clone()
        })?;
        let brokers = Brokers::of(&address, &options)?;
        let partitions = brokers.partitions()?;

        let mut messages = match &input.start.sample {
            Some(earlier) => SampledMessages::of_lines(earlier.bytes.clone()),
            None if text.types.declared.is_empty() => brokers.sample(&partitions, &text)?,
            None => SampledMessages::default(),
        };
        drop(brokers);
        let header = Header {
            input: text.name.clone(),
            ..Header::default()
        };
        let mut inference = text.inference();
        inference.read(&header, &mut messages, Depth::Sample)?;
        if !inference.has_columns() {
            return match messages.first_bad {
                Some(message) => Err(TopicError::OnlyBadMessages(header.input, message).into()),
                None => plan_err!(
                    "{} has no JSON message to take the types from: give them with `schema`",
                    text.name
                ),
            };
        }
        let types = inference.decide(Seen::FirstRows, &input.report)?;

        let mut fields = types.schema.fields().to_vec();
        if options.metadata {
            fields.extend(metadata_fields().map(Arc::new));
        }
        let trail = |partition: &Partition| Trail::starting_at(partition.start);
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            sample: Sample {
                bytes: messages.lines,
                ..Sample::default()
            },
            trails: input
                .is_saved()
                .then(|| partitions.iter().map(trail).collect()),
            input: text,
            address,
            options,
            types,
            partitions,
        })
    }
}
