//! Against librdkafka's mock cluster, in this process.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::RDKafkaRespErr;

use crate::deadline::Lines;
use crate::process::{Folder, Ran};
use crate::tables::sorted;

struct Broker {
    cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Broker {
    fn with(topics: &[(&str, i32)]) -> Self {
        let cluster = MockCluster::new(1).unwrap();
        topics
            .iter()
            .for_each(|(name, partitions)| cluster.create_topic(name, *partitions, 1).unwrap());
        Self { cluster }
    }

    /// An empty message is sent as a tombstone.
    fn send(&self, topic: &str, messages: impl IntoIterator<Item = (i32, String)>) {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", self.cluster.bootstrap_servers())
            .set("compression.type", "zstd");
        let producer: BaseProducer = config.create().unwrap();
        for (partition, message) in messages {
            let record = BaseRecord::<str, str>::to(topic)
                .partition(partition)
                .key("key");
            producer
                .send(if message.is_empty() {
                    record
                } else {
                    record.payload(&message)
                })
                .unwrap();
        }
        producer.flush(Duration::from_secs(30)).unwrap();
    }

    fn at(&self, topic: &str) -> String {
        format!("kafka://{}/{topic}", self.cluster.bootstrap_servers())
    }
}

#[test]
fn several_partitions_give_the_pairs_of_the_same_rows_in_files() {
    let (broker, folder) = (Broker::with(&[("a", 3), ("b", 2)]), Folder::new(&[]));
    for (topic, partitions, step) in [("a", 3, 7), ("b", 2, 5)] {
        let messages: Vec<_> = (0..3000)
            .map(|n| {
                (
                    n % partitions,
                    format!(
                        r#"{{"key": "k{}", "t": {}, "id": {n}}}"#,
                        n * n % 11,
                        n * step
                    ),
                )
            })
            .collect();
        folder.write(
            topic,
            messages
                .iter()
                .map(|(_, message)| format!("{message}\n"))
                .collect::<String>(),
        );
        broker.send(topic, messages);
    }
    let join = |inputs: String| {
        sorted(
            folder
                .run(&format!(
                    "window {inputs} --key key --time t --within 9 --how full"
                ))
                .rows(),
        )
    };
    let from_files = join("a b".into());
    for reading in ["", "--sorted", "--lateness 3"] {
        assert!(
            join(format!(
                "{} {} --kafka-stop-at-end {reading}",
                broker.at("a"),
                broker.at("b")
            )) == from_files,
            "{reading}"
        );
    }
}

#[test]
fn a_broker_that_goes_down_costs_no_row_and_repeats_none() {
    let (broker, folder) = (
        Broker::with(&[("a", 1)]),
        Folder::new(&[("b.csv", "t\n-1\n")]),
    );
    let numbers = |range: std::ops::Range<i32>| range.map(|n| (0, format!(r#"{{"t": {n}}}"#)));
    broker.send("a", numbers(0..100));
    let mut child = folder.start(&format!(
        "temporal {} b.csv --time t --a-sorted",
        broker.at("a")
    ));
    let mut printed = Lines::of(child.stdout.take()).skip(1);
    let mut rows: Vec<String> = printed.by_ref().take(100).collect();
    broker.cluster.broker_down(1).unwrap();
    std::thread::sleep(Duration::from_secs(1));
    broker.cluster.broker_up(1).unwrap();
    broker.send("a", numbers(100..200));
    rows.extend(printed.take(100));
    child.kill().unwrap();
    let errors = Ran::of(child).err;
    assert_eq!(
        rows,
        (0..200).map(|n| format!("{n},-1")).collect::<Vec<_>>(),
        "{errors}"
    );
}

#[test]
fn offsets_metadata_tombstones_and_bad_messages() {
    let broker = Broker::with(&[("a", 1)]);
    broker.send(
        "a",
        [
            r#"{"t": 1}"#,
            r#"{"t": 2, "other": 0}"#,
            "",
            "oops",
            r#"{"t": 5}"#,
        ]
        .map(|message| (0, message.to_owned())),
    );
    let read = |flags: &str| {
        let query = "SELECT t, kafka_key, kafka_partition, kafka_offset, kafka_tombstone FROM a WHERE kafka_timestamp IS NOT NULL";
        Folder::new(&[]).run(&format!(
            "sql --table a={} --schema 't BIGINT' --kafka-stop-at-end --kafka-metadata {flags} '{query}'",
            broker.at("a")
        ))
    };
    read("").fails(1, &["topic a, partition 0, offset 3", "--kafka-skip-bad"]);
    read("--kafka-start 0:99").fails(1, &["cannot start at 99"]);
    assert!(read("--kafka-start latest").rows().is_empty());
    let ran = read("--kafka-start 0:1 --kafka-skip-bad");
    assert!(ran.err.contains("1 messages"), "{}", ran.err);
    assert_eq!(
        ran.rows(),
        ["2,key,0,1,false", ",key,0,2,true", "5,key,0,4,false"]
    );
}

#[test]
fn failures_are_clear_and_show_no_secret() {
    let (broker, folder) = (Broker::with(&[("a", 1), ("gone", 1)]), Folder::new(&[]));
    broker
        .cluster
        .topic_error(
            "gone",
            RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
        )
        .unwrap();
    let explain = |topic: &str, setting: &str| {
        let ran = folder.run(&format!("sql --table a={} --schema 't BIGINT' --kafka-config {setting}=hunter22 'EXPLAIN VERBOSE SELECT * FROM a'", broker.at(topic)));
        assert!(!ran.out.contains("hunter22") && !ran.err.contains("hunter22"));
        ran
    };
    assert!(
        explain("a", "sasl.password")
            .ok()
            .out
            .contains("KafkaExec: topic=a")
    );
    explain("a", "sasl.pasword").fails(2, &["sasl.pasword"]);
    explain("gone", "sasl.password").fails(1, &["no topic 'gone'"]);
    broker.cluster.broker_down(1).unwrap();
    explain("a", "sasl.password").fails(1, &["cannot reach Kafka"]);
}
