//! Against librdkafka's mock cluster, in this process.

use std::time::Duration;

use datafusion_timejoin::{KafkaOptions, ReadOptions, open_table};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use super::topics::{Topics, numbers};
use crate::process::{Folder, Ran};
use crate::support::deadline::Lines;
use crate::support::tables::{query, session, sorted};

struct Broker {
    cluster: MockCluster<'static, DefaultProducerContext>,
    topics: Topics,
}

impl Broker {
    fn with(topics: &[(&str, i32)]) -> Self {
        let cluster = MockCluster::new(1).unwrap();
        topics
            .iter()
            .for_each(|(name, partitions)| cluster.create_topic(name, *partitions, 1).unwrap());
        let servers = cluster.bootstrap_servers();
        Self {
            cluster,
            topics: Topics { servers },
        }
    }
}

impl std::ops::Deref for Broker {
    type Target = Topics;

    fn deref(&self) -> &Topics {
        &self.topics
    }
}

#[test]
fn several_partitions_give_the_pairs_of_the_same_rows_in_files() {
    let (broker, folder) = (Broker::with(&[("a", 3), ("b", 2)]), Folder::new(&[]));
    broker.fill(&folder, "a", 3, 3000, 7);
    broker.fill(&folder, "b", 2, 3000, 5);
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
fn gaps_reads_a_topic_up_to_its_end() {
    let (broker, folder) = (Broker::with(&[("a", 3)]), Folder::new(&[]));
    broker.fill(&folder, "a", 3, 300, 7);
    let gaps = |input: &str, flags: &str| {
        folder.run(&format!("gaps {input} a --key key --time t {flags}"))
    };
    gaps(&broker.at("a"), "").fails(2, &["--kafka-stop-at-end"]);
    assert_eq!(
        gaps(&broker.at("a"), "--kafka-stop-at-end").ok().out,
        gaps("a", "").ok().out
    );
}

#[test]
fn a_broker_that_goes_down_costs_no_row_and_repeats_none() {
    let (broker, folder) = (
        Broker::with(&[("a", 1)]),
        Folder::new(&[("b.csv", "t\n-1\n")]),
    );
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
    let folder = Folder::new(&[]);
    let read = |flags: &str| {
        let query = "SELECT t, kafka_key, kafka_partition, kafka_offset, kafka_tombstone FROM a WHERE kafka_timestamp IS NOT NULL";
        folder.run(&format!(
            "sql --table a={} --schema 't BIGINT' --kafka-stop-at-end --kafka-metadata {flags} '{query}'",
            broker.at("a")
        ))
    };
    read("").fails(1, &["topic a, partition 0, offset 3", "--kafka-skip-bad"]);
    read("--kafka-start 0:99").fails(1, &["cannot start at 99"]);
    assert!(read("--kafka-start latest").rows().is_empty());
    let ran = read("--kafka-start 0:1 --kafka-skip-bad");
    assert!(
        ran.err.contains("topic a: dropped 1 message"),
        "{}",
        ran.err
    );
    assert_eq!(
        ran.rows(),
        ["2,key,0,1,false", ",key,0,2,true", "5,key,0,4,false"]
    );

    let ran = read("--kafka-start 0:1 --bad-rows bad.jsonl");
    assert_eq!(ran.rows().len(), 3);
    let bad: serde_json::Value = serde_json::from_str(&folder.read("bad.jsonl")).unwrap();
    assert_eq!(
        [&bad["input"], &bad["place"]],
        ["topic a", "partition 0, offset 3"]
    );
    let circle = format!("sql --table a={0} -o {0} 'FROM a'", broker.at("a"));
    folder.run(&circle).fails(2, &["would overwrite the input"]);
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

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_in_the_library_gives_what_the_command_gives() {
    let (broker, folder) = (Broker::with(&[("a", 3), ("b", 2)]), Folder::new(&[]));
    broker.fill(&folder, "a", 3, 900, 7);
    broker.send("a", [(1, r#"{"key": "k0", "t": 0, "id": -1}"#.into())]);
    broker.fill(&folder, "b", 2, 900, 5);
    let (ctx, replay) = (session(50, 4), KafkaOptions::new().stop_at_end(true));
    for name in ["a", "b"] {
        let table = open_table(
            &ctx,
            &broker.at(name),
            &ReadOptions::new().kafka(replay.clone()),
        )
        .await;
        ctx.register_table(name, table.unwrap()).unwrap();
    }

    let join = |inputs: &str, reading: &str| {
        format!(
            "SELECT s, count(*) FROM window_join({inputs}, key => 'key', time => 't', within => 9, {reading}, how => 'full', status => 's') GROUP BY s"
        )
    };
    for (inputs, reading, late) in [
        ("a, b", "lateness => 3", Some("late 1")),
        ("b, b", "sorted => true", None),
        (
            "(SELECT * FROM a WHERE id < 0), (SELECT * FROM a WHERE id >= 0)",
            "lateness => 3",
            Some("late 1"),
        ),
    ] {
        let (sql, [a, b]) = (
            join(inputs, reading),
            ["a", "b"].map(|name| broker.at(name)),
        );
        let command = folder.run(&format!(
            "sql --table a={a} --table b={b} --kafka-stop-at-end \"{}\"",
            sql.replace("s, count(*)", "s").replace(" GROUP BY s", "")
        ));
        let statuses = sorted(command.rows());
        let counts = statuses
            .chunk_by(String::eq)
            .map(|same| format!("{} {}", same[0], same.len()));
        let rows = query(&ctx, &sql).await;
        assert_eq!(rows, Vec::from_iter(counts), "{sql}");
        assert_eq!(
            rows.iter()
                .map(String::as_str)
                .find(|row| row.starts_with("late")),
            late
        );
    }
    let refusal = ctx
        .sql(&join("a, b", "order => 'stream'"))
        .await
        .unwrap()
        .collect()
        .await;
    assert!(refusal.unwrap_err().to_string().contains("one partition"));
}

#[test]
fn dotted_names_reach_into_messages_as_into_files() {
    let (broker, folder) = (
        Broker::with(&[("a", 1)]),
        Folder::new(&[("b.csv", "id,t\n7,1\n8,2\n")]),
    );
    let messages = [(7, 1), (8, 9)]
        .map(|(id, t)| format!(r#"{{"user": {{"id": {id}}}, "at": {{"t": {t}}}}}"#));
    folder.write("a.jsonl", messages.join("\n"));
    broker.send("a", messages.map(|message| (0, message)));
    let join = |input: &str, flags: &str| {
        let roles = "--a-key user.id --b-key id --a-time at.t --b-time t --within 0";
        folder
            .run(&format!(
                "window {input} b.csv {roles} --kafka-stop-at-end {flags}"
            ))
            .ok()
            .out
    };
    for flags in ["", "--a-lateness 1", "--how semi"] {
        assert_eq!(join(&broker.at("a"), flags), join("a.jsonl", flags));
    }
    assert_eq!(
        join(&broker.at("a"), "--a-schema 'user.id BIGINT, at.t BIGINT'"),
        "user.id,at.t,t\n7,1,1\n"
    );
    let sql = |input: &str| {
        let join = "window_join(a, b, a_key => 'user.id', b_key => 'id', a_time => 'at.t', b_time => 't', within => 0)";
        folder
            .run(&format!(
                "sql --table a={input} --table b=b.csv --kafka-stop-at-end \"SELECT * FROM {join}\""
            ))
            .rows()
    };
    assert_eq!(sql(&broker.at("a")), sql("a.jsonl"));
    assert_eq!(sql("a.jsonl").len(), 1);
}

#[test]
fn the_framing_of_a_schema_registry_is_named() {
    let broker = Broker::with(&[("a", 1)]);
    broker.send("a", [(0, "\0\0\0\x01\x02{\"t\": 1}".into())]);
    for flags in ["", "--schema 't BIGINT'", "--kafka-skip-bad"] {
        let ran = Folder::new(&[]).run(&format!(
            "sql --table a={} --kafka-stop-at-end {flags} 'SELECT * FROM a'",
            broker.at("a")
        ));
        ran.fails(1, &["offset 0", "schema registry", "schema id 258", "Avro"]);
    }
}

const SMALL: &str = "k,n,t\n\"x,y\",1,1\n,2,2\nz,3,3\n";

#[test]
fn each_row_is_a_message_keyed_by_the_key_of_the_join() {
    let (broker, folder) = (Broker::with(&[]), Folder::new(&[("a.csv", SMALL)]));
    let join = "window_join(a, a, key => 'k', time => 't', within => 0)";
    let cases = [
        (
            "window a.csv a.csv --key k --time t --within 0 --how left".into(),
            vec![Some("x,y"), None, Some("z")],
        ),
        (
            "window a.csv a.csv --key k --key n --time t --within 0".into(),
            vec![Some(r#"{"k":"x,y","n":1}"#), Some(r#"{"k":"z","n":3}"#)],
        ),
        (
            "aggregate a.csv a.csv --key n --time t --within 0 --aggregates 'count(*)'".into(),
            vec![Some("1"), Some("2"), Some("3")],
        ),
        (
            "window a.csv a.csv --time t --within 0".into(),
            vec![None; 3],
        ),
        (
            format!("sql --table a=a.csv \"SELECT nA, k FROM {join} ORDER BY k\""),
            vec![Some("x,y"), Some("z")],
        ),
        (
            format!("sql --table a=a.csv \"SELECT nA FROM {join}\""),
            vec![None; 2],
        ),
        (
            "sql --table a=a.csv 'SELECT a.n FROM a ASOF JOIN a b ON a.n = b.n AND a.t >= b.t'"
                .into(),
            vec![Some("1"), Some("2"), Some("3")],
        ),
    ];
    for (number, (command, keys)) in cases.into_iter().enumerate() {
        let topic = format!("out{number}");
        broker.cluster.create_topic(&topic, 1, 1).unwrap();
        let ran = folder
            .run(&format!("{command} -o {}", broker.at(&topic)))
            .ok();
        assert_eq!(
            ran.err.contains("have no key"),
            command.contains("SELECT nA FROM"),
            "{command}: {}",
            ran.err
        );

        let (messages, lines) = (
            broker.messages(&topic, 1),
            folder.run(&format!("{command} --format jsonl")).out,
        );
        assert_eq!(
            Vec::from_iter(messages.iter().map(|message| &message.2)),
            Vec::from_iter(lines.lines())
        );
        assert_eq!(
            Vec::from_iter(messages.iter().map(|message| message.1.as_deref())),
            keys,
            "{command}"
        );
    }
}

#[test]
fn a_slow_broker_gets_every_row_in_order() {
    let broker = Broker::with(&[("out", 1)]);
    broker
        .cluster
        .broker_round_trip_time(1, Duration::from_millis(20))
        .unwrap();
    let busy = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS;
    broker
        .cluster
        .request_errors(RDKafkaApiKey::Produce, &[busy; 2]);
    let flags = format!(
        "-o {} --kafka-config queue.buffering.max.messages=50",
        broker.at("out")
    );
    Folder::new(&[])
        .run(&format!("sql {flags} 'SELECT value AS t FROM range(1000)'"))
        .ok();
    let wanted = (0..1000).map(|t| format!(r#"{{"t":{t}}}"#));
    assert!(
        broker
            .messages("out", 1)
            .into_iter()
            .map(|message| message.2)
            .eq(wanted)
    );
}

#[test]
fn a_row_that_cannot_be_delivered_fails_the_run() {
    let (broker, folder) = (Broker::with(&[("a", 1), ("out", 1)]), Folder::new(&[]));
    let run = |rest: &str| folder.run(&format!("sql -o {} {rest}", broker.at("out")));
    run("\"SELECT repeat('x', 2000000)\"")
        .fails(1, &["cannot write to topic out", "bytes is refused"]);
    run("--format csv 'SELECT 1'").fails(2, &["JSON", "--format"]);

    // The live run has no further row, whose writing would show the failure.
    broker.send("a", numbers(0..1));
    for query in [
        "'SELECT 1'".into(),
        format!("--table a={} 'SELECT * FROM a'", broker.at("a")),
    ] {
        let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
        broker
            .cluster
            .request_errors(RDKafkaApiKey::Produce, &[refusal]);
        run(&query).fails(1, &["cannot write to topic out", "too large"]);
    }
}

#[test]
fn without_a_checkpoint_late_and_bad_rows_can_go_to_topics_too() {
    let broker = Broker::with(&[("late", 1), ("bad", 1)]);
    let folder = Folder::new(&[("a.csv", "t,n\n5,1\n6,2,2\n1,3\n")]);
    let [late, bad] = ["late", "bad"].map(|topic| broker.at(topic));
    let join = "window a.csv data/tiny/b.csv --time t --within 0 --a-lateness 1";
    folder
        .run(&format!(
            "{join} --late {late} --bad-rows {bad} --format jsonl"
        ))
        .ok();
    let only = |topic| {
        <[_; 1]>::try_from(broker.messages(topic, 1)).unwrap()[0]
            .2
            .clone()
    };
    assert_eq!(
        only("late"),
        r#"{"side":"A","reason":"late","t":1,"n":3,"b":null}"#
    );
    assert!(only("bad").ends_with(r#""raw":"6,2,2"}"#));
}

#[test]
fn a_message_that_only_a_guessed_type_refuses_is_never_dropped() {
    let broker = Broker::with(&[("a", 1), ("b", 1)]);
    for (topic, last) in [("a", r#"{"t": 1000.5}"#), ("b", r#"{"t": 1000, "new": 1}"#)] {
        broker.send(topic, numbers(0..1000).chain([(0, last.to_owned())]));
        let query = format!(
            "sql --table a={} --kafka-stop-at-end --kafka-skip-bad 'SELECT t FROM a'",
            broker.at(topic)
        );
        let folder = Folder::new(&[]);
        folder
            .run(&query)
            .fails(1, &["offset 1000", "may be valid", "--schema"]);
        assert_eq!(
            folder
                .run(&format!("{query} --schema 't DOUBLE'"))
                .rows()
                .len(),
            1001
        );
    }
}

#[test]
fn a_transaction_that_the_broker_aborts_is_sent_again() {
    let broker = Broker::with(&[("out", 1)]);
    let folder = Folder::new(&[]);
    let job = format!(
        "window data/tiny/a.csv data/tiny/b.csv --time t --within 9 --checkpoint state -o {}",
        broker.at("out")
    );
    let abortable = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN;
    broker
        .cluster
        .request_errors(RDKafkaApiKey::Produce, &[abortable]);
    let moving = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_COORDINATOR;
    broker
        .cluster
        .request_errors(RDKafkaApiKey::OffsetFetch, &[moving; 4]);
    let ran = folder.run(&job).ok();
    assert!(ran.err.contains("the save is tried again"), "{}", ran.err);
    assert_eq!(broker.messages("out", 1).len(), 3);
}
