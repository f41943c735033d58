//! A topic that has been opened: its partitions, where each starts, and the types of its messages.
//!
//! The first types come from a sample of the first messages, by the same inference as for JSON Lines. A job that goes on
//! brings its own types and offsets.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, plan_err};

use super::client::address::TopicAddress;
use super::client::error::TopicError;
use super::messages::{SampledMessages, metadata_fields};
use super::options::{KafkaOptions, KafkaStart};
use super::partitions::{Brokers, Partition};
use crate::source::error::{Change, ReadError};
use crate::source::input::{Input, TextInput};
use crate::source::position::{Position, Trail, Turn};
use crate::source::schema::guess::Guess;
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::Depth;
use crate::source::schema::infer::inference::Inference;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::Header;
use crate::source::schema::saved_types::SavedTypes;
use crate::source::schema::type_options::TypeOptions;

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
    /// For a job that may come back: each partition's next offset after each of its batches.
    pub trails: Option<Vec<Trail<i64, i64>>>,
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
        let partitions = brokers.partitions(|missing| match input.start.position {
            None => Err(missing.into()),
            Some(_) if !input.start.accepts_gap => Err(TopicError::Gone(Box::new(missing)).into()),
            Some(_) => {
                let advice =
                    "under `accept_gap` the job goes on from the oldest message that is there";
                input.report.tell(
                    &text.name,
                    Guess::warning(missing.to_string(), missing.to_string(), advice),
                );
                Ok(())
            }
        })?;
        let types = match (&input.start.types, &input.start.sample) {
            (Some(SavedTypes::Text(saved)), _) => {
                Inference::schema_for(&text.name, &text.types, saved)?
            }
            // A job in format 1 has had these types in each of its runs.
            (_, Some(sample)) => {
                let fixed = Arc::new(TypeOptions {
                    widens: false,
                    ..TypeOptions::new(&input.options)?
                });
                let earlier = types_of(
                    SampledMessages::of_lines(sample.bytes.clone()),
                    fixed,
                    &text,
                )?;
                Inference::schema_for(&text.name, &text.types, &earlier.saved)?
            }
            _ if text.types.declared.is_empty() => types_of(
                brokers.sample(&partitions, &text)?,
                Arc::clone(&text.types),
                &text,
            )?,
            _ => types_of(SampledMessages::default(), Arc::clone(&text.types), &text)?,
        };
        drop(brokers);
        let mut fields = types.schema.fields().to_vec();
        if options.metadata {
            fields.extend(metadata_fields().map(Arc::new));
        }
        let trail = |partition: &Partition| {
            Trail::new(
                partition.start,
                |offset, next| *offset = next,
                input.is_saved(),
            )
        };
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            trails: types
                .can_widen
                .then(|| partitions.iter().map(trail).collect()),
            input: text,
            address,
            options,
            types,
            partitions,
        })
    }
}

fn types_of(
    mut messages: SampledMessages,
    options: Arc<TypeOptions>,
    text: &TextInput,
) -> Result<Arc<ReadSchema>> {
    let header = Header {
        input: text.name.clone(),
        ..Header::default()
    };
    let mut inference = Inference::new(&text.name, options);
    inference.read(&header, &mut messages, Depth::Sample)?;
    match messages.first_bad {
        _ if inference.has_columns() => inference.decide(Seen::FirstRows, &text.report),
        Some(message) => Err(TopicError::OnlyBadMessages(header.input, message).into()),
        None => plan_err!(
            "{} has no JSON message to take the types from: give them with `schema`",
            text.name
        ),
    }
}
