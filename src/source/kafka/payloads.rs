//! Tells what a message holds, and decodes it: plain JSON, or Avro or JSON in a schema registry's framing.
//!
//! Sampling and reading both go through here, so a message that helped to decide the types is read in the same way
//! when its turn comes. Nothing here waits. For an id that is new, the caller must [`learn`](Payloads::learn) it first.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::FieldRef;
use arrow::error::ArrowError;
use arrow::json::writer::{
    EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder,
};
use datafusion::common::Result;
use hashbrown::HashMap;

use super::registry::schemas::{Registered, Registry};
use crate::columnar::json_floats;
use crate::source::format::avro::messages::AvroMessages;
use crate::source::format::text::json::JsonRows;
use crate::source::schema::problem::{At, FramingProblem, RowProblem};
use crate::source::schema::record::Next;

/// A zero and the schema's id.
pub(super) const FRAME_BYTES: usize = 5;

pub(super) enum Payload<'a> {
    /// A message without a value. It is a row whose fields are all NULL.
    Tombstone,
    /// A tombstone in a change log, which only follows a delete.
    NoRow,
    Json(&'a [u8]),
    Avro(u32),
    Unlearned(u32),
    Unreadable(FramingProblem),
}

enum Writer {
    Avro(Box<AvroMessages>),
    Json,
    Unreadable(FramingProblem),
}

pub(super) struct Payloads {
    registry: Option<Arc<Registry>>,
    are_changes: bool,
    writers: HashMap<u32, Writer>,
    json: JsonRows,
}

pub(super) fn schema_id(value: &[u8]) -> Option<u32> {
    match value {
        &[0, a, b, c, d, ..] => Some(u32::from_be_bytes([a, b, c, d])),
        _ => None,
    }
}

impl Payloads {
    pub fn new(registry: Option<Arc<Registry>>, are_changes: bool) -> Self {
        Self {
            registry,
            are_changes,
            writers: HashMap::new(),
            json: JsonRows::new(are_changes),
        }
    }

    #[inline]
    pub fn of<'a>(&self, value: Option<&'a [u8]>) -> Payload<'a> {
        let Some(value) = value else {
            return if self.are_changes {
                Payload::NoRow
            } else {
                Payload::Tombstone
            };
        };
        match schema_id(value).map(|id| (id, self.writers.get(&id))) {
            None => Payload::Json(value),
            Some((_, Some(Writer::Json))) => Payload::Json(&value[FRAME_BYTES..]),
            Some((id, Some(Writer::Avro(_)))) => Payload::Avro(id),
            Some((_, Some(Writer::Unreadable(problem)))) => Payload::Unreadable(problem.clone()),
            Some((id, None)) => Payload::Unlearned(id),
        }
    }

    /// Learns the schema of a message, if it has one that is new.
    pub async fn learn_for(&mut self, value: Option<&[u8]>) -> Result<()> {
        match self.of(value) {
            Payload::Unlearned(id) => self.learn(id).await,
            _ => Ok(()),
        }
    }

    /// It waits for the registry, however long that is down.
    pub async fn learn(&mut self, id: u32) -> Result<()> {
        let registered = match &self.registry {
            Some(registry) => registry.schema(id).await?,
            None => Registered::Unreadable(FramingProblem::NoRegistry(id)),
        };
        let writer = match registered {
            Registered::Avro(schema) => match AvroMessages::new(id, &schema, self.are_changes) {
                Ok(decoder) => Writer::Avro(decoder.into()),
                Err(error) => {
                    Writer::Unreadable(FramingProblem::Unsupported(id, error.to_string()))
                }
            },
            Registered::Json => Writer::Json,
            Registered::Unreadable(problem) => Writer::Unreadable(problem),
        };
        // Rubbish can have any number of ids, and one that is unknown now may yet be registered.
        self.writers.retain(|_, writer| {
            !matches!(
                writer,
                Writer::Unreadable(
                    FramingProblem::UnknownId { .. } | FramingProblem::NoRegistry(_)
                )
            )
        });
        self.writers.insert(id, writer);
        Ok(())
    }

    /// One row for each of these messages, which are Avro with that id.
    pub fn decode<'a>(
        &mut self,
        id: u32,
        values: impl IntoIterator<Item = &'a [u8]>,
    ) -> Result<RecordBatch, RowProblem> {
        match self.writers.get_mut(&id) {
            Some(Writer::Avro(decoder)) => decoder.decode(values),
            Some(Writer::Unreadable(problem)) => Err(problem.clone().into()),
            _ => Err(FramingProblem::JsonAmongAvro.into()),
        }
    }

    /// A message as a row of cells. It is [`Next::Pending`] until its schema has been learned.
    #[inline]
    pub fn split(&mut self, value: Option<&[u8]>, at: At) -> Next<'_> {
        match self.of(value) {
            Payload::Json(object) => self.json.split(object, at),
            Payload::Tombstone => self.json.split(b"{}", at),
            Payload::Avro(id) => match self.decode(id, value).and_then(|row| as_json(&row)) {
                Ok(object) => self.json.cells.split(&object, at),
                Err(problem) => Next::Bad(problem.into()),
            },
            Payload::NoRow => Next::Skipped,
            Payload::Unlearned(_) => Next::Pending,
            Payload::Unreadable(problem) => Next::Bad(Box::new(problem.into())),
        }
    }
}

/// For Avro in a topic whose types are declared, or are those of JSON.
fn as_json(row: &RecordBatch) -> Result<Vec<u8>, RowProblem> {
    let mut writer = WriterBuilder::new()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(EveryFloat))
        .build::<_, LineDelimited>(Vec::new());
    let written = writer.write(row).and_then(|()| writer.finish());
    written.map_err(RowProblem::AvroValue)?;
    Ok(writer.into_inner())
}

#[derive(Debug)]
struct EveryFloat;

impl EncoderFactory for EveryFloat {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let floats = || json_floats(field, array, "\"NaN\"");
        array.data_type().is_floating().then(floats).transpose()
    }
}
