//! `kafka://HOST:PORT/TOPIC`, and what the brokers say of that topic.
//!
//! The source and the sink for a topic share this. Asking for the partitions is the first request that either makes, so
//! a wrong address or a missing topic is reported from here.

use std::time::{Duration, Instant};

use datafusion::common::{Result, plan_err};
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;

use super::describe::{Description, describe};
use super::error::TopicError;
use super::troubles::{PATIENCE, Troubles};

#[derive(Debug, Clone)]
pub(crate) struct TopicAddress {
    pub brokers: String,
    pub name: String,
}

impl TopicAddress {
    /// From what follows `kafka://`.
    pub fn parse(address: &str) -> Result<Self> {
        match address.split_once('/') {
            Some((brokers, name))
                if !brokers.is_empty()
                    && !name.is_empty()
                    && !address.contains(['@', '?', '\0']) =>
            {
                Ok(Self {
                    brokers: brokers.to_owned(),
                    name: name.to_owned(),
                })
            }
            _ => plan_err!(
                "a Kafka location reads kafka://HOST:PORT/TOPIC; settings go in `kafka_config`"
            ),
        }
    }

    /// How many it has. `poll` lets the client report its troubles.
    pub fn partitions<C: ClientContext>(
        &self,
        client: &Client<C>,
        troubles: &Troubles,
        poll: impl Fn(),
    ) -> Result<usize> {
        let Self { brokers, name } = self;
        let (start, mut wait) = (Instant::now(), Duration::from_millis(250));
        // librdkafka would try a wrong password for the whole wait, so the first waits are short.
        let metadata = loop {
            let error = match client.fetch_metadata(Some(name), wait) {
                Ok(metadata) => break metadata,
                Err(error) => error,
            };
            poll();
            troubles.check(&format!("Kafka at {brokers} refuses the connection"))?;
            if start.elapsed() + wait > PATIENCE {
                let what = format!(
                    "cannot reach Kafka at {brokers}; check the address, and the TLS and SASL settings"
                );
                return Err(troubles.with_last_reason(&what, &error));
            }
            wait = (2 * wait).min(PATIENCE / 2);
        };

        let (brokers, name) = (brokers.clone(), name.clone());
        Ok(partitions_in(&metadata).map_err(|code| match code {
            RDKafkaErrorCode::TopicAuthorizationFailed => TopicError::NoRight { brokers, name },
            code => TopicError::NoTopic {
                brokers,
                name,
                code,
            },
        })?)
    }

    /// The id of a broker that answers.
    pub fn some_broker<C: ClientContext>(
        &self,
        client: &Client<C>,
    ) -> Result<i32, RDKafkaErrorCode> {
        let code_of =
            |error: KafkaError| error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail);
        let metadata = client
            .fetch_metadata(Some(&self.name), PATIENCE)
            .map_err(code_of)?;
        // The connection to an address that the user gave has no id.
        let listed = metadata.brokers().first().map(|broker| broker.id());
        Some(metadata.orig_broker_id())
            .filter(|id| *id >= 0)
            .or(listed)
            .ok_or(RDKafkaErrorCode::BrokerNotAvailable)
    }

    /// For a topic that is being opened, and whose brokers have just answered.
    pub fn describe<C: ClientContext>(
        &self,
        client: &Client<C>,
        troubles: &Troubles,
    ) -> Result<Description> {
        let start = Instant::now();
        loop {
            match self.describe_once(client, &mut None) {
                Ok(description) => return Ok(description),
                Err(_) if start.elapsed() < 2 * PATIENCE => {
                    std::thread::sleep(Duration::from_millis(100))
                }
                Err(code) => {
                    let what = format!(
                        "cannot find the id of topic {}; check that every broker can be reached",
                        self.name
                    );
                    return Err(troubles.with_last_reason(&what, &KafkaError::MetadataFetch(code)));
                }
            }
        }
    }

    /// With one question, which may go unanswered. `broker` keeps the one that has answered, to be asked the next time.
    pub fn describe_once<C: ClientContext>(
        &self,
        client: &Client<C>,
        broker: &mut Option<i32>,
    ) -> Result<Description, RDKafkaErrorCode> {
        let asked = broker.take().map_or_else(|| self.some_broker(client), Ok)?;
        describe(client, asked, &self.name, PATIENCE).inspect(|_| *broker = Some(asked))
    }
}

fn partitions_in(metadata: &Metadata) -> Result<usize, RDKafkaErrorCode> {
    let topic = metadata
        .topics()
        .first()
        .ok_or(RDKafkaErrorCode::UnknownTopic)?;
    match (topic.error(), topic.partitions().len()) {
        (Some(error), _) => Err(error.into()),
        (None, 0) => Err(RDKafkaErrorCode::UnknownTopic),
        (None, count) => Ok(count),
    }
}
