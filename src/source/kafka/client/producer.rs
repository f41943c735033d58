//! Sends messages to one topic, and hears whether they arrived.
//!
//! librdkafka delivers on threads of its own, so a failure may show at any later call, or between calls.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result};
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::util::Timeout;

use super::address::TopicAddress;
use super::settings::Settings;
use super::troubles::Troubles;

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
            let failure = format!("a row was not delivered: {error}");
            match error.rdkafka_error_code() {
                // librdkafka empties its queue after a fatal error.
                Some(RDKafkaErrorCode::PurgeQueue) => self.0.fail_in_consequence(failure),
                _ => self.0.fail(failure),
            }
        }
    }
}

pub(crate) struct TopicProducer {
    topic: String,
    /// How its errors start.
    what: String,
    pub client: ThreadedProducer<Deliveries>,
    troubles: Arc<Troubles>,
}

impl TopicProducer {
    /// It waits for the brokers.
    pub fn open(address: TopicAddress, settings: &Settings) -> Result<Self> {
        let troubles = Arc::new(Troubles::new(settings));
        let context = Deliveries(Arc::clone(&troubles));
        let client: ThreadedProducer<_> =
            settings.client(&address.brokers, DEFAULTS, FIXED, context)?;
        address.partitions(client.client(), &troubles, || {})?;
        let what = format!("cannot write to topic {}", address.name);
        Ok(Self {
            topic: address.name,
            what,
            client,
            troubles,
        })
    }

    /// It waits while too much is undelivered, and so slows the query.
    pub fn send(&self, key: Option<&[u8]>, message: &[u8]) -> Result<()> {
        let mut record = BaseRecord::<[u8], [u8]>::to(&self.topic).payload(message);
        record.key = key;
        while let Err((error, unsent)) = self.client.send(record) {
            self.check()?;
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                let what = format!("{}: a row of {} bytes is refused", self.what, message.len());
                return Err(self.troubles.settings.failure(&what, error));
            }
            std::thread::sleep(WAIT_FOR_ROOM);
            record = unsent;
        }
        Ok(())
    }

    /// Fails if some message was not delivered.
    pub fn check(&self) -> Result<()> {
        if let Some((code, reason)) = self.client.client().fatal_error() {
            self.troubles.fail(format!("{code}: {reason}"));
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
    pub fn wait_for_delivery(&self) -> Result<()> {
        while self.client.flush(Timeout::After(CHECKED_EVERY)).is_err() {
            self.check()?;
        }
        self.check()
    }

    /// Waits for the last deliveries, and closes the client.
    pub fn finish(self) -> Result<()> {
        self.wait_for_delivery()?;
        // Its thread may still be handling the last reports.
        drop(self.client);
        self.troubles.check(&self.what)
    }
}
