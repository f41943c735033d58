//! `kafka://HOST:PORT/TOPIC`, and what the brokers say of that topic.
//!
//! The source and the sink for a topic share this. Asking for the partitions is the first request that either makes, so
//! a wrong address or a missing topic is reported from here.

use std::time::{Duration, Instant};

use datafusion::common::{Result, plan_err};
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;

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

    /// In rising order. `poll` lets the client report its troubles.
    pub fn partitions<C: ClientContext>(
        &self,
        client: &Client<C>,
        troubles: &Troubles,
        poll: impl Fn(),
    ) -> Result<Vec<i32>> {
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

    /// With one quick question, which may go unanswered.
    pub fn count_partitions<C: ClientContext>(&self, client: &Client<C>) -> KafkaResult<usize> {
        let metadata = client.fetch_metadata(Some(&self.name), Duration::from_secs(1))?;
        Ok(partitions_in(&metadata).map_or(0, |ids| ids.len()))
    }
}

fn partitions_in(metadata: &Metadata) -> Result<Vec<i32>, RDKafkaErrorCode> {
    let topic = metadata
        .topics()
        .first()
        .ok_or(RDKafkaErrorCode::UnknownTopic)?;
    let mut ids: Vec<_> = topic
        .partitions()
        .iter()
        .map(|partition| partition.id())
        .collect();
    ids.sort_unstable();
    match topic.error() {
        Some(error) => Err(error.into()),
        None if ids.is_empty() => Err(RDKafkaErrorCode::UnknownTopic),
        None => Ok(ids),
    }
}
