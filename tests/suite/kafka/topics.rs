//! Filling and reading topics, on any broker.

use std::collections::HashSet;
use std::time::Duration;

use rdkafka::config::FromClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::process::Folder;
use crate::support::deadline::{STALLED, wait_until};

pub struct Topics {
    pub servers: String,
}

/// A partition, and a message for it. An empty one is sent as a tombstone.
pub type Sent = (i32, String);

pub fn produce(producer: &BaseProducer, topic: &str, messages: impl IntoIterator<Item = Sent>) {
    for (partition, message) in messages {
        let mut record = BaseRecord::<str, str>::to(topic)
            .partition(partition)
            .key("key");
        record.payload = Some(message.as_str()).filter(|message| !message.is_empty());
        producer.send(record).unwrap();
    }
    producer.flush(STALLED).unwrap();
}

/// Times alone, in partition 0.
pub fn numbers(times: std::ops::Range<i32>) -> impl Iterator<Item = Sent> {
    times.map(|t| (0, format!(r#"{{"t": {t}}}"#)))
}

impl Topics {
    pub fn client<Client: FromClientConfig>(&self, settings: &[(&str, &str)]) -> Client {
        let mut config = ClientConfig::new();
        for (name, value) in [("bootstrap.servers", self.servers.as_str())]
            .iter()
            .chain(settings)
        {
            config.set(*name, *value);
        }
        config.create().unwrap()
    }

    pub fn send(&self, topic: &str, messages: impl IntoIterator<Item = Sent>) {
        let settings = [("compression.type", "zstd"), ("enable.idempotence", "true")];
        produce(&self.client(&settings), topic, messages);
    }

    /// Deals rows in time order out to the partitions, and writes the same rows to a file of that name.
    pub fn fill(&self, folder: &Folder, topic: &str, partitions: i32, rows: i32, step: i32) {
        let message = |n: i32| {
            format!(
                r#"{{"key": "k{}", "t": {}, "id": {n}}}"#,
                n % 121 * n % 11,
                n * step
            )
        };
        folder.write(
            topic,
            (0..rows).map(|n| message(n) + "\n").collect::<String>(),
        );
        self.send(topic, (0..rows).map(|n| (n % partitions, message(n))));
    }

    /// Each message as its partition, key and value.
    pub fn messages(&self, topic: &str, partitions: i32) -> Vec<(i32, Option<String>, String)> {
        let consumer: BaseConsumer = self.client(&[
            ("group.id", "tests"),
            ("enable.partition.eof", "true"),
            ("isolation.level", "read_committed"),
            ("fetch.wait.max.ms", "20"),
        ]);
        let mut starts = TopicPartitionList::new();
        starts.add_partition_range(topic, 0, partitions - 1);
        starts.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&starts).unwrap();

        let (mut messages, mut ended) = (Vec::new(), HashSet::new());
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        wait_until("every partition is read", || {
            while let Some(polled) = consumer.poll(Duration::ZERO) {
                match polled {
                    Ok(message) => {
                        let value = text(message.payload().unwrap());
                        messages.push((message.partition(), message.key().map(text), value));
                    }
                    Err(KafkaError::PartitionEOF(id)) => _ = ended.insert(id),
                    Err(error) => eprintln!("{error}"),
                }
            }
            ended.len() == partitions as usize
        });
        messages
    }

    pub fn at(&self, topic: &str) -> String {
        format!("kafka://{}/{topic}", self.servers)
    }
}
