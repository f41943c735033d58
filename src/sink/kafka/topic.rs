//! The sink for a topic: each row becomes a JSON message, under the join's key.
//!
//! A plain run sends the messages as they come, and its commit waits until the brokers have them all. Under a
//! checkpoint each save is one Kafka transaction, so a reader of committed messages sees every row exactly once.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::transactions::Transactions;
use crate::exec::SnapshotKind;
use crate::sink::destination::Destination;
use crate::sink::format::cells::Cells;
use crate::sink::format::distinct_names::with_distinct_names;
use crate::sink::format::json::JsonLines;
use crate::sink::format::style::Encode;
use crate::sink::two_phase::{Prepared, Sink, Written};
use crate::source::{Settings, TopicAddress, TopicProducer};

pub(crate) struct TopicSink {
    /// `None` once a plain run has ended.
    producer: Option<Arc<TopicProducer>>,
    /// Under a checkpoint.
    transactions: Option<Arc<Transactions>>,
    schema: SchemaRef,
    /// The places of the columns that make a message's key.
    keys: Vec<usize>,
}

impl TopicSink {
    /// It waits for the brokers.
    pub fn open(address: TopicAddress, to: Destination) -> Result<Self> {
        let id = match to.earlier() {
            Some(Written::Topic {
                transactional_id, ..
            }) => Some(transactional_id.as_str()),
            _ => None,
        };
        let transactions = to
            .saves
            .as_ref()
            .map(|saves| Transactions::new(&address, &to.kafka, id, saves.every));
        let transactions = transactions.transpose()?.map(Arc::new);
        let plain = Settings(to.kafka);
        let producer = TopicProducer::open(
            address,
            transactions.as_ref().map_or(&plain, |own| &own.settings),
        )?;
        transactions
            .iter()
            .try_for_each(|own| own.init(&producer))?;
        Ok(Self {
            producer: Some(Arc::new(producer)),
            transactions,
            schema: Arc::new(with_distinct_names(&to.schema)),
            keys: to.keys,
        })
    }

    fn producer(&self) -> Result<&Arc<TopicProducer>> {
        self.producer.as_ref().ok_or_else(|| {
            datafusion::common::internal_datafusion_err!("the topic's output has ended")
        })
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

impl Sink for TopicSink {
    fn begin(&mut self) -> Result<()> {
        let producer = self.producer()?;
        self.transactions
            .iter()
            .try_for_each(|own| own.begin(producer))
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let producer = self.producer()?;
        let messages = json_lines(Arc::clone(&self.schema), batch)?;
        for (message, key) in lines(&messages).zip(self.keys_of(batch)?) {
            producer.send(key.as_deref(), message)?;
        }
        producer.check()
    }

    fn change_columns(&mut self, schema: &SchemaRef, keys: &[usize]) {
        (self.schema, self.keys) = (Arc::new(with_distinct_names(schema)), keys.to_vec());
    }

    fn prepare(&mut self, _: SnapshotKind) -> Result<Box<dyn Prepared>> {
        let (producer, transactions) = (Arc::clone(self.producer()?), self.transactions.clone());
        self.producer.take_if(|_| transactions.is_none());
        Ok(Box::new(Sent {
            producer,
            transactions,
        }))
    }

    fn written(&self) -> Written {
        self.transactions
            .as_ref()
            .map_or(Written::Stream, |own| Written::Topic {
                name: own.address.name.clone(),
                transactional_id: own.id.clone(),
            })
    }

    fn failure(&self) -> BoxFuture<'static, DataFusionError> {
        match self.producer() {
            Ok(producer) => producer.failure().boxed(),
            Err(error) => std::future::ready(error).boxed(),
        }
    }
}

/// Messages that librdkafka has taken, but the brokers may not have yet.
struct Sent {
    producer: Arc<TopicProducer>,
    transactions: Option<Arc<Transactions>>,
}

impl Prepared for Sent {
    fn commit(self: Box<Self>, save: u64) -> Result<()> {
        let Some(transactions) = self.transactions else {
            debug_assert_eq!(Arc::strong_count(&self.producer), 1);
            return Arc::into_inner(self.producer).map_or(Ok(()), TopicProducer::finish);
        };
        transactions.commit(&self.producer, save)?;
        transactions.begin(&self.producer)
    }

    fn is_remote(&self) -> bool {
        true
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
