//! Rows to a Kafka topic, one JSON message each.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{DataFusionError, Result};
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::util::Timeout;

use crate::sink::format::cells::Cells;
use crate::sink::format::distinct_names::with_distinct_names;
use crate::sink::format::json::JsonLines;
use crate::sink::format::style::Encode;
use crate::source::{Settings, TopicAddress, Troubles};

const DEFAULTS: &[(&str, &str)] = &[
    // A retry then neither repeats nor reorders a message.
    ("enable.idempotence", "true"),
    // A key goes to the partition that a Java client would pick.
    ("partitioner", "murmur2_random"),
    ("allow.auto.create.topics", "false"),
    ("message.timeout.ms", "120000"),
    ("queue.buffering.max.kbytes", "32768"),
];
const FIXED: &[(&str, &str)] = &[("acks", "all")];
const WAIT_FOR_ROOM: Duration = Duration::from_millis(2);
const CHECKED_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct Deliveries(Arc<Troubles>);

impl ClientContext for Deliveries {
    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, _)) = result {
            self.0.fail(format!("a row was not delivered: {error}"));
        }
    }
}

pub(crate) struct TopicWriter {
    name: String,
    /// How its errors start.
    what: String,
    pub(crate) producer: ThreadedProducer<Deliveries>,
    troubles: Arc<Troubles>,
    schema: SchemaRef,
    /// The places of the columns that make a message's key.
    keys: Vec<usize>,
    pub rows: usize,
}

impl TopicWriter {
    /// It waits for the brokers.
    pub fn open(
        address: TopicAddress,
        settings: &Settings,
        schema: &Schema,
        keys: Vec<usize>,
    ) -> Result<Self> {
        let troubles = Arc::new(Troubles::new(settings));
        let context = Deliveries(Arc::clone(&troubles));
        let producer: ThreadedProducer<_> =
            settings.client(&address.brokers, DEFAULTS, FIXED, context)?;
        address.partitions(producer.client(), &troubles, || {})?;
        Ok(Self {
            what: format!("cannot write to topic {}", address.name),
            name: address.name,
            producer,
            troubles,
            schema: Arc::new(with_distinct_names(schema)),
            keys,
            rows: 0,
        })
    }

    /// It waits while too much is undelivered, and so slows the query.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (messages, keys) = (
            json_lines(Arc::clone(&self.schema), batch)?,
            self.keys_of(batch)?,
        );
        for (message, key) in lines(&messages).zip(&keys) {
            let mut record = BaseRecord::<[u8], [u8]>::to(&self.name).payload(message);
            record.key = key.as_deref();
            while let Err((error, unsent)) = self.producer.send(record) {
                self.troubles.check(&self.what)?;
                if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                    let what =
                        format!("{}: a row of {} bytes is refused", self.what, message.len());
                    return Err(self.troubles.settings.failure(&what, error));
                }
                std::thread::sleep(WAIT_FOR_ROOM);
                record = unsent;
            }
            self.rows += 1;
        }
        self.troubles.check(&self.what)
    }

    /// Waits for a failure, which may come while no row is being written.
    pub fn failure(&self) -> impl Future<Output = DataFusionError> + use<> {
        let (troubles, what) = (Arc::clone(&self.troubles), self.what.clone());
        async move {
            loop {
                if let Err(error) = troubles.check(&what) {
                    return error;
                }
                tokio::time::sleep(CHECKED_EVERY).await;
            }
        }
    }

    /// Waits until the brokers have every row. Each has its own timeout.
    pub(crate) fn wait_for_delivery(&self) -> Result<()> {
        while self.producer.flush(Timeout::After(CHECKED_EVERY)).is_err() {
            self.troubles.check(&self.what)?;
        }
        self.troubles.check(&self.what)
    }

    pub fn finish(self) -> Result<()> {
        self.wait_for_delivery()?;
        // Its thread may still be handling the last reports.
        drop(self.producer);
        self.troubles.check(&self.what)
    }

    /// One column is its plain text, and several are a JSON object.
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
