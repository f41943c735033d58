//! The sink for a topic in a run without a checkpoint.
//!
//! It sends each row as it comes, and its commit waits until the brokers have them all. What was delivered before a
//! failure stays in the topic.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::messages::MessageEncoder;
use crate::exec::SnapshotKind;
use crate::sink::destination::Destination;
use crate::sink::two_phase::{Prepared, Sink};
use crate::source::{Settings, TRANSACTIONAL_ID, TopicAddress, TopicProducer};

pub(crate) struct PlainTopic {
    name: String,
    encoder: MessageEncoder,
    producer: Arc<TopicProducer>,
}

impl PlainTopic {
    /// It waits for the brokers.
    pub fn open(address: TopicAddress, to: &Destination) -> Result<Self> {
        let settings = Settings(to.kafka.settings.clone()).without(TRANSACTIONAL_ID);
        Ok(Self {
            producer: Arc::new(TopicProducer::open(
                std::slice::from_ref(&address),
                &settings,
            )?),
            encoder: MessageEncoder::new(&address.name, to)?,
            name: address.name,
        })
    }
}

impl Sink for PlainTopic {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.encode(batch, |key, value| {
            self.producer.send(&self.name, key, value)
        })?;
        self.producer.check()
    }

    fn change_columns(&mut self, schema: &SchemaRef, keys: &[usize]) {
        self.encoder.change_columns(schema, keys);
    }

    fn announce_columns(&mut self) -> BoxFuture<'_, Result<()>> {
        self.encoder.register().boxed()
    }

    fn prepare(&mut self, _: SnapshotKind) -> Result<Box<dyn Prepared>> {
        Ok(Box::new(Sent(Arc::clone(&self.producer))))
    }

    fn shows_rows_at_once(&self) -> bool {
        true
    }

    fn failure(&self) -> BoxFuture<'static, DataFusionError> {
        self.producer.failure().boxed()
    }
}

/// Messages that librdkafka has taken, but the brokers may not have yet.
struct Sent(Arc<TopicProducer>);

impl Prepared for Sent {
    fn commit(self: Box<Self>, _: u64) -> Result<()> {
        self.0.wait_for_delivery()
    }

    fn is_remote(&self) -> bool {
        true
    }
}
