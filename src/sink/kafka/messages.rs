//! Rows as messages: each becomes a JSON object, or an Avro record in a schema registry's framing, under the join's key.
//!
//! A key of one column is its plain text, and one of several is a JSON object. Both sinks for topics encode with this,
//! and differ only in when they send.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow_avro::schema::{AvroSchema, FingerprintStrategy};
use arrow_avro::writer::format::AvroSoeFormat;
use arrow_avro::writer::{Encoder, WriterBuilder};
use datafusion::common::{Result, internal_err, plan_datafusion_err};

use crate::sink::destination::Destination;
use crate::sink::format::avro::{avro_rows, avro_schema};
use crate::sink::format::cells::Cells;
use crate::sink::format::distinct_names::with_distinct_names;
use crate::sink::format::json::JsonLines;
use crate::sink::format::style::{Encode, Format};
use crate::source::{Registry, Settings};

pub(super) struct MessageEncoder {
    schema: SchemaRef,
    /// The places of the columns that make a message's key.
    keys: Vec<usize>,
    /// For Avro.
    registry: Option<Arc<Registry>>,
    /// Once the registry has the schema.
    avro: Option<Encoder>,
}

impl MessageEncoder {
    pub fn new(topic: &str, to: &Destination) -> Result<Self> {
        let (settings, warn) = (
            Settings(to.kafka.settings.clone()),
            &to.kafka.supervisor.warn,
        );
        let missing = || {
            plan_datafusion_err!("a topic of Avro needs `kafka_registry`, which keeps its schema")
        };
        let registry = || Registry::of(topic, &settings, Arc::clone(warn))?.ok_or_else(missing);
        Ok(Self {
            schema: Arc::new(with_distinct_names(&to.schema)),
            keys: to.keys.clone(),
            registry: (to.style.format == Format::Avro)
                .then(registry)
                .transpose()?,
            avro: None,
        })
    }

    pub fn change_columns(&mut self, schema: &SchemaRef, keys: &[usize]) {
        let schema = Arc::new(with_distinct_names(schema));
        self.avro.take_if(|_| schema != self.schema);
        (self.schema, self.keys) = (schema, keys.to_vec());
    }

    /// It waits for the registry, however long that is down.
    pub async fn register(&mut self) -> Result<()> {
        if let (Some(registry), None) = (&self.registry, &self.avro) {
            let schema = avro_schema(&self.schema)?;
            let id = registry
                .register(&AvroSchema::try_from(&schema)?.json_string)
                .await?;
            let builder =
                WriterBuilder::new(schema).with_fingerprint_strategy(FingerprintStrategy::Id(id));
            self.avro = Some(
                builder
                    .build_encoder::<AvroSoeFormat>()
                    .map_err(ArrowError::from)?,
            );
        }
        Ok(())
    }

    /// Calls `take` with the key and the value of each row.
    pub fn encode(
        &mut self,
        batch: &RecordBatch,
        mut take: impl FnMut(Option<&[u8]>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut keys = self.keys_of(batch)?.into_iter();
        let take = |value: &[u8]| take(keys.next().flatten().as_deref(), value);
        match (&mut self.avro, &self.registry) {
            (None, None) => lines(&json_lines(Arc::clone(&self.schema), batch)?).try_for_each(take),
            (None, Some(_)) => internal_err!("rows came before their schema was registered"),
            (Some(encoder), _) => {
                encoder
                    .encode(&avro_rows(&self.schema, batch)?)
                    .map_err(ArrowError::from)?;
                let rows = encoder.flush();
                let ends = rows.offsets().windows(2);
                ends.map(|ends| &rows.bytes()[ends[0]..ends[1]])
                    .try_for_each(take)
            }
        }
    }

    fn keys_of(&self, batch: &RecordBatch) -> Result<Vec<Option<Vec<u8>>>> {
        match self.keys[..] {
            [] => Ok(vec![None; batch.num_rows()]),
            [only] => {
                let cells = Cells::new(self.schema.field(only), batch.column(only))?;
                let key = |row| {
                    let mut text = Vec::new();
                    Ok(cells.write(row, &mut text)?.then_some(text))
                };
                (0..batch.num_rows()).map(key).collect()
            }
            _ => {
                let schema = Arc::new(self.schema.project(&self.keys)?);
                let objects = json_lines(schema, &batch.project(&self.keys)?)?;
                Ok(lines(&objects)
                    .map(|object| Some(object.to_vec()))
                    .collect())
            }
        }
    }
}

fn json_lines(schema: SchemaRef, batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    JsonLines(schema).batch(batch, &mut text)?;
    Ok(text)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text)
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}
