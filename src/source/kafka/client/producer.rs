//! Sends messages to topics, and hears whether they arrived.
//!
//! librdkafka delivers on threads of its own, so a failure may show at any later call, or between calls. The first
//! message that was not delivered is kept as an [`Undelivered`], which knows whether sending it again could help.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::common::{DataFusionError, Result};
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message};

use super::address::TopicAddress;
use super::error::{TopicError, Undelivered};
use super::settings::{Settings, TRANSACTIONAL_ID};
use super::troubles::{PATIENCE, Troubles};
use crate::error::lock;

const DEFAULTS: &[(&str, &str)] = &[
    // A retry then neither repeats nor reorders a message.
    ("enable.idempotence", "true"),
    // A key goes to the partition that a Java client would pick.
    ("partitioner", "murmur2_random"),
    ("allow.auto.create.topics", "false"),
    ("queue.buffering.max.kbytes", "32768"),
];
const FIXED: &[(&str, &str)] = &[("acks", "all")];
/// How long a message or a transaction may take.
const TIMEOUT_MS: u32 = 120_000;
const MESSAGE_TIMEOUT: &str = "message.timeout.ms";
/// librdkafka's own default for `batch.size`.
const BATCH_BYTES: usize = 1_000_000;
const SHORT_WAIT: Duration = Duration::from_millis(1);
const CHECKED_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct Deliveries {
    troubles: Troubles,
    undelivered: Mutex<Option<Undelivered>>,
}

impl Deliveries {
    fn check(&self, what: &str) -> Result<()> {
        self.troubles.check(what)?;
        match lock(&self.undelivered).clone() {
            Some(message) => Err(TopicError::Undelivered(message).into()),
            None => Ok(()),
        }
    }
}

impl ClientContext for Deliveries {
    fn error(&self, error: KafkaError, reason: &str) {
        self.troubles.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        let Err((error, message)) = result else {
            return;
        };
        let mut first = lock(&self.undelivered);
        // After a refusal librdkafka empties its queue, and may report those messages before the cause.
        if first.as_ref().is_none_or(|first| !first.is_refused()) {
            *first = Some(Undelivered {
                topic: message.topic().to_owned(),
                code: error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail),
            });
        }
    }
}

pub(crate) struct TopicProducer {
    /// How its errors start.
    what: String,
    pub client: ThreadedProducer<Deliveries>,
}

impl TopicProducer {
    /// For topics on the same brokers, of which there is at least one. It waits for those.
    pub fn open(topics: &[TopicAddress], settings: &Settings) -> Result<Self> {
        let producer = Self::with_batches_of(BATCH_BYTES, topics, settings)?;
        // A topic's limit holds for a whole batch, which librdkafka does not split when it is refused.
        match least_limit(topics, settings).filter(|bytes| *bytes < BATCH_BYTES) {
            Some(bytes) => Self::with_batches_of(bytes * 9 / 10, topics, settings),
            None => Ok(producer),
        }
    }

    fn with_batches_of(bytes: usize, topics: &[TopicAddress], settings: &Settings) -> Result<Self> {
        let context = Deliveries {
            troubles: Troubles::new(settings),
            undelivered: Mutex::default(),
        };
        // In a transaction, a message's timeout is that of the transaction, and cannot be longer.
        let timeout = match settings.0.contains_key(TRANSACTIONAL_ID) {
            true => "transaction.timeout.ms",
            false => MESSAGE_TIMEOUT,
        };
        let given = settings
            .0
            .get(MESSAGE_TIMEOUT)
            .and_then(|millis| millis.parse().ok());
        let millis = TIMEOUT_MS.max(given.unwrap_or(0)).to_string();
        let bytes = bytes.max(1).to_string();
        let defaults = [DEFAULTS, &[(timeout, &millis), ("batch.size", &bytes)]].concat();
        let client: ThreadedProducer<_> =
            settings.client(&topics[0].brokers, &defaults, FIXED, context)?;
        for topic in topics {
            topic.partitions(client.client(), &client.client().context().troubles, || {})?;
        }
        let names = Vec::from_iter(topics.iter().map(|topic| topic.name.as_str()));
        let what = format!("cannot write to topic {}", names.join(" or "));
        Ok(Self { what, client })
    }

    fn deliveries(&self) -> &Arc<Deliveries> {
        self.client.client().context()
    }

    pub fn troubles(&self) -> &Troubles {
        &self.deliveries().troubles
    }

    /// It waits while too much is undelivered, and so slows the query.
    pub fn send(&self, topic: &str, key: Option<&[u8]>, message: &[u8]) -> Result<()> {
        let mut record = BaseRecord::<[u8], [u8]>::to(topic).payload(message);
        record.key = key;
        while let Err((error, unsent)) = self.client.send(record) {
            self.check()?;
            let topic = topic.to_owned();
            match error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail) {
                RDKafkaErrorCode::QueueFull => std::thread::sleep(SHORT_WAIT),
                RDKafkaErrorCode::MessageSizeTooLarge => {
                    return Err(TopicError::OverClientLimit(topic, message.len()).into());
                }
                code => return Err(TopicError::Undelivered(Undelivered { topic, code }).into()),
            }
            record = unsent;
        }
        Ok(())
    }

    /// Fails if some message was not delivered, or the client can do nothing more.
    pub fn check(&self) -> Result<()> {
        if let Some((code, reason)) = self.client.client().fatal_error() {
            self.troubles()
                .fail_with(code, &format!("{code}: {reason}"));
        }
        self.deliveries().check(&self.what)
    }

    /// Waits for a failure, which may come while no row is being written.
    pub fn failure(&self) -> impl Future<Output = DataFusionError> + use<> {
        let (deliveries, what) = (Arc::clone(self.deliveries()), self.what.clone());
        async move {
            loop {
                tokio::time::sleep(CHECKED_EVERY).await;
                if let Err(error) = deliveries.check(&what) {
                    return error;
                }
            }
        }
    }

    /// Waits until the brokers have every message. Each has its own timeout.
    pub fn wait_for_delivery(&self) -> Result<()> {
        // A message counts as in flight until its report has been handled.
        while self.client.in_flight_count() > 0 {
            self.troubles().check(&self.what)?;
            std::thread::sleep(SHORT_WAIT);
        }
        self.check()
    }
}

impl std::fmt::Debug for TopicProducer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TopicProducer")
    }
}

/// The least `max.message.bytes` of the topics. `None` if the user has no right to see it.
fn least_limit(topics: &[TopicAddress], settings: &Settings) -> Option<usize> {
    let admin: AdminClient<_> = settings
        .client(&topics[0].brokers, &[], &[], Troubles::new(settings))
        .ok()?;
    let options = AdminOptions::new()
        .broker_id(topics[0].some_broker(admin.inner()).ok()?)
        .request_timeout(Some(PATIENCE));
    let wanted = Vec::from_iter(topics.iter().map(|own| ResourceSpecifier::Topic(&own.name)));
    let found = futures::executor::block_on(admin.describe_configs(&wanted, &options));
    // Closing a client takes a tenth of a second.
    std::thread::spawn(move || drop(admin));
    let limits = found.ok()?.into_iter().flatten().filter_map(|topic| {
        let limit = topic.get("max.message.bytes")?.value.as_ref()?;
        limit.parse().ok()
    });
    limits.min()
}
