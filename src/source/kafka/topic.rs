//! A topic that has been opened: its id, its partitions, where each starts, and the types of its messages.
//!
//! A job that goes on brings its own types and offsets. Those hold only in the topic that they were taken from, and only
//! while the broker still has them. A partition that the job has not seen is read from its start.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Instant;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use datafusion::common::Result;

use super::client::address::TopicAddress;
use super::client::describe::Description;
use super::client::error::TopicError;
use super::options::{KafkaOptions, KafkaStart};
use super::partitions::{Brokers, Partition};
use super::registry::schemas::Registry;
use super::sample::{SampledMessages, TopicTypes};
use crate::exec::in_thread;
use crate::source::error::{Change, ReadError};
use crate::source::input::{Input, TextInput};
use crate::source::position::{Position, Trail, Turn};
use crate::source::schema::guess::Guess;
use crate::source::schema::infer::inference::Inference;
use crate::source::schema::saved_types::SavedTypes;
use crate::source::schema::type_options::TypeOptions;

/// How far one partition has been read, and how far it goes.
#[derive(Debug)]
pub(super) struct Lag {
    pub read: AtomicI64,
    pub end: AtomicI64,
}

#[derive(Debug)]
pub(crate) struct Topic {
    pub address: TopicAddress,
    pub id: Option<String>,
    /// When the brokers have said that.
    pub opened_at: Instant,
    /// With the end that a checkpoint asks for.
    pub options: KafkaOptions,
    pub input: Arc<TextInput>,
    pub registry: Option<Arc<Registry>>,
    pub(super) types: TopicTypes,
    /// That of the types, and then the columns of `kafka_metadata`.
    pub schema: SchemaRef,
    pub partitions: Vec<Partition>,
    pub(super) lags: Vec<Lag>,
    /// For a job that may come back: each partition's next offset after each of its batches.
    pub trails: Option<Vec<Trail<i64, i64>>>,
    is_saved: bool,
}

impl Topic {
    /// It waits for the brokers, and for the registry.
    pub async fn open(address: TopicAddress, input: &Arc<Input>) -> Result<Self> {
        let mut options = input.options.kafka.clone();
        options.stop_at_end |= input.start.turn == Turn::Last;
        let report = input.report.clone();
        let warn = move |text: &str| report.tell_of_wait(text);
        let registry = Registry::of(&address.name, &options.settings, Arc::new(warn))?;

        let sample = SampledMessages::new(registry.clone(), input.options.cdc.is_some());
        let (own_address, own_input) = (address.clone(), Arc::clone(input));
        let Found {
            text,
            partitions,
            id,
            opened_at,
            known,
            sample,
        } = in_thread(move || Found::ask(&own_address, &own_input, sample)).await?;
        let types = match known {
            Some(types) => types,
            None => sample.types(&text, registry.as_deref()).await?,
        };

        let mut fields = match &types {
            TopicTypes::Cells(types) => types.schema.fields().to_vec(),
            TopicTypes::Avro(table) => table.fields().to_vec(),
        };
        if options.metadata {
            fields.extend(metadata_fields().map(Arc::new));
        }
        let is_saved = input.is_saved();
        let trail =
            |own: &Partition| Trail::new(own.start, |offset, next| *offset = next, is_saved);
        let lag = |own: &Partition| Lag {
            read: own.start.into(),
            end: own.end.into(),
        };
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            trails: input
                .options
                .widens
                .then(|| partitions.iter().map(trail).collect()),
            lags: partitions.iter().map(lag).collect(),
            input: text,
            address,
            id,
            opened_at,
            options,
            registry,
            types,
            partitions,
            is_saved,
        })
    }

    pub fn made_anew(&self) -> TopicError {
        let error = TopicError::MadeAnew(self.address.name.clone());
        match self.is_saved {
            true => TopicError::Gone(error.into()),
            false => error,
        }
    }
}

/// The part of opening a topic that blocks.
struct Found {
    text: Arc<TextInput>,
    partitions: Vec<Partition>,
    id: Option<String>,
    opened_at: Instant,
    known: Option<TopicTypes>,
    /// It is filled only if the types are not known.
    sample: SampledMessages,
}

impl Found {
    fn ask(address: &TopicAddress, input: &Input, mut sample: SampledMessages) -> Result<Self> {
        let options = &input.options.kafka;
        let text = TextInput::named(input, format!("topic {}", address.name), options.skip_bad)?;
        let brokers = Brokers::of(address, options)?;
        let (mut partitions, description) = brokers.partitions()?;
        let opened_at = Instant::now();
        set_starts(&mut partitions, &description, address, input)?;
        let known = known_types(input, &text)?;
        if known.is_none() {
            brokers.sample(&partitions, &mut sample)?;
        }
        Ok(Self {
            text,
            partitions,
            id: description.id,
            opened_at,
            known,
            sample,
        })
    }
}

fn metadata_fields() -> [Field; 5] {
    let instant = DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into()));
    [
        Field::new("kafka_key", DataType::Utf8View, true),
        Field::new("kafka_partition", DataType::Int32, false),
        Field::new("kafka_offset", DataType::Int64, false),
        Field::new("kafka_timestamp", instant, true),
        Field::new("kafka_tombstone", DataType::Boolean, false),
    ]
}

/// # Errors
///
/// If a partition would start at an offset that it does not have. Where the job accepts that, it starts at its oldest.
fn set_starts(
    partitions: &mut [Partition],
    now: &Description,
    address: &TopicAddress,
    input: &Input,
) -> Result<()> {
    let (start, topic) = (&input.start, || address.name.clone());
    let settle = |missing: TopicError| match start.position {
        None => Err(missing),
        Some(_) if !start.accepts_gap => Err(TopicError::Gone(missing.into())),
        Some(_) => {
            let advice = "under `accept_gap` the job goes on from the oldest message that is there";
            let guess = Guess::warning(missing.to_string(), missing.to_string(), advice);
            input.report.tell(&format!("topic {}", topic()), guess);
            Ok(())
        }
    };
    let starts = match (&start.position, &input.options.kafka.start) {
        (None, KafkaStart::Earliest) => return Ok(()),
        (None, KafkaStart::Latest) => (0..).zip(partitions.iter().map(|own| own.end)).collect(),
        (None, KafkaStart::Offsets(offsets)) => offsets.clone(),
        (Some(Position::Topic { name, id, offsets }), _) if *name == address.name => {
            if now.is_other_than(id.as_deref()) {
                return Ok(settle(TopicError::MadeAnew(topic()))?);
            }
            let added = std::iter::repeat_n(0, partitions.len().saturating_sub(offsets.len()));
            (0..).zip(offsets.iter().copied().chain(added)).collect()
        }
        _ => return Err(ReadError::NotAsBefore(input.location.clone(), Change::OtherTopic).into()),
    };
    for (id, start) in starts {
        match usize::try_from(id)
            .ok()
            .and_then(|place| partitions.get_mut(place))
        {
            Some(own) if (own.oldest..=own.end).contains(&start) => own.start = start,
            Some(&mut Partition { oldest, end, .. }) => settle(TopicError::NoOffset {
                topic: topic(),
                id,
                oldest,
                end,
                start,
            })?,
            None => settle(TopicError::NoPartition(topic(), id))?,
        }
    }
    Ok(())
}

/// The types that a checkpoint or the options give. `None` if the messages must show them.
fn known_types(input: &Input, text: &TextInput) -> Result<Option<TopicTypes>> {
    let is_declared = !text.types.declared.is_empty();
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
            let earlier = SampledMessages::of_lines(&sample.bytes).types_of_cells(text, fixed)?;
            Inference::schema_for(&text.name, &text.types, &earlier.saved)?
        }
        _ if is_declared => {
            SampledMessages::new(None, false).types_of_cells(text, Arc::clone(&text.types))?
        }
        (Some(SavedTypes::Arrow(saved)), _) => {
            return Ok(Some(TopicTypes::Avro(Arc::clone(saved))));
        }
        (None, _) => return Ok(None),
    };
    Ok(Some(TopicTypes::Cells(types)))
}
