//! Against Apache Kafka. `.ci/kafka/broker FOLDER create` starts it, and `TIMEJOIN_TEST_KAFKA` names that folder.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::{BaseProducer, Producer};

use super::topics::{Topics, numbers, produce};
use crate::process::{Folder, Ran, signal};
use crate::support::deadline::{STALLED, wait_until};
use crate::support::tables::sorted;

const SASL: &str = "127.0.0.1:19093";
const SASL_OVER_TLS: &str = "127.0.0.1:19094";

/// The tests take turns, since one of them stops the broker.
pub struct Broker {
    folder: String,
    pub topics: Topics,
    _turn: MutexGuard<'static, ()>,
}

impl Broker {
    pub fn get() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self {
            folder: std::env::var("TIMEJOIN_TEST_KAFKA").unwrap(),
            topics: Topics {
                servers: "127.0.0.1:19092".into(),
            },
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    pub fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.topics.client(&[])
    }

    /// The users have rights on the topics whose names start with `shared-`.
    pub fn topic(&self, prefix: &str, partitions: i32) -> String {
        self.topic_named(format!("{prefix}-{}", fastrand::u64(..)), partitions)
    }

    pub fn topic_named(&self, name: String, partitions: i32) -> String {
        self.topic_with(name, partitions, &[])
    }

    /// For a topic of one partition.
    pub fn make_anew(&self, name: &str) {
        let admin = self.admin();
        block_on(admin.delete_topics(&[name], &AdminOptions::new())).unwrap();
        wait_until("the topic is gone", || {
            let metadata = admin.inner().fetch_metadata(Some(name), STALLED).unwrap();
            metadata.topics()[0].partitions().is_empty()
        });
        self.topic_named(name.to_owned(), 1);
    }

    pub fn topic_with(&self, name: String, partitions: i32, settings: &[(&str, &str)]) -> String {
        let (admin, mut topic) = (
            self.admin(),
            NewTopic::new(&name, partitions, TopicReplication::Fixed(1)),
        );
        topic.config = settings.to_vec();
        block_on(admin.create_topics([&topic], &AdminOptions::new())).unwrap()[0]
            .as_ref()
            .unwrap();
        wait_until("the topic is known", || {
            let metadata = admin.inner().fetch_metadata(Some(&name), STALLED).unwrap();
            metadata.topics()[0].partitions().len() == partitions as usize
        });
        name
    }

    pub fn control(&self, verb: &str) {
        let status = Command::new(".ci/kafka/broker")
            .args([&self.folder, verb])
            .status();
        assert!(status.unwrap().success());
    }

    /// Settings for the file `login`.
    fn log_in(&self, folder: &Folder, protocol: &str, user: &str, password: &str) {
        let settings = format!(
            "security.protocol={protocol}\nssl.ca.location={}/broker.pem\n\
             sasl.mechanism=PLAIN\nsasl.username={user}\nsasl.password={password}\n",
            self.folder
        );
        folder.write("login", settings);
    }
}

#[test]
#[ignore = "needs Apache Kafka"]
fn two_topics_of_200_partitions_give_the_rows_of_files_with_few_descriptors() {
    let (broker, folder) = (Broker::get(), Folder::new(&[]));
    let [a, b] = [7, 5].map(|step| {
        let topic = broker.topic("wide", 200);
        broker.topics.fill(&folder, &topic, 200, 20_000, step);
        topic
    });
    let join = |inputs: &str| {
        let line = format!(
            "ulimit -n 1024; exec timejoin window {inputs} --key key --time t --within 9 --how full"
        );
        sorted(Ran::of(folder.shell(&line).spawn().unwrap()).rows())
    };
    let from_files = join(&format!("{a} {b}"));
    assert!(from_files.len() > 20_000);
    for reading in ["--sorted", "--lateness 3", ""] {
        let [a, b] = [&a, &b].map(|topic| broker.topics.at(topic));
        assert!(
            join(&format!("{a} {b} --kafka-stop-at-end {reading}")) == from_files,
            "{reading}"
        );
    }
}

#[test]
#[ignore = "needs Apache Kafka"]
fn a_restart_of_the_broker_loses_and_repeats_no_row_from_topic_to_topic() {
    const ROWS: i32 = 60_000;
    let (broker, folder) = (Broker::get(), Folder::new(&[("b.csv", "t\n-1\n")]));
    let [input, output] = ["shared-in", "shared-out"].map(|prefix| broker.topic(prefix, 1));
    broker.log_in(&folder, "SASL_PLAINTEXT", "writer", "writer-secret");
    broker.topics.send(&input, numbers(0..ROWS));
    let child = folder.start(&format!(
        "temporal kafka://{SASL}/{input} b.csv --time t --a-sorted -o kafka://{SASL}/{output} --kafka-config-file login \
         --kafka-config max.partition.fetch.bytes=1000 --kafka-config queue.buffering.max.messages=40 --batch-size 40"
    ));
    let admin = broker.admin();
    let written = || {
        admin
            .inner()
            .fetch_watermarks(&output, 0, STALLED)
            .map_or(0, |(_, end)| end as i32)
    };
    wait_until("rows arrive", || written() > 0);

    // So the broker goes down in the middle of the rows, however fast this machine is.
    signal(child.id(), "STOP");
    assert!(written() < ROWS);
    broker.control("stop");
    signal(child.id(), "CONT");
    broker.control("start");
    broker.topics.send(&input, numbers(ROWS..ROWS + 100));
    wait_until("all rows have arrived", || written() >= ROWS + 100);

    signal(child.id(), "TERM");
    Ran::of(child).ok();
    let wanted = (0..ROWS + 100).map(|t| format!(r#"{{"tA":{t},"tB":-1}}"#));
    assert!(
        broker
            .topics
            .messages(&output, 1)
            .into_iter()
            .map(|message| message.2)
            .eq(wanted)
    );
}

#[test]
#[ignore = "needs Apache Kafka"]
fn rights_on_the_topics_are_enough_and_a_refusal_is_clear() {
    let (broker, folder) = (Broker::get(), Folder::new(&[]));
    let [shared, output, private] =
        ["shared-in", "shared-out", "private"].map(|prefix| broker.topic(prefix, 1));
    broker.topics.send(&shared, numbers(0..3));
    let run = |topic: &str, flags: &str| {
        let topic = format!("kafka://{SASL_OVER_TLS}/{topic}");
        folder.run(&format!(
            "window {topic} {topic} --time t --within 0 --sorted --kafka-stop-at-end --kafka-config-file login {flags}"
        ))
    };
    let to_topic = format!("-o kafka://{SASL_OVER_TLS}/{output}");

    broker.log_in(&folder, "SASL_SSL", "reader", "reader-secret");
    assert_eq!(run(&shared, "").rows(), ["0,0", "1,1", "2,2"]);
    run(&private, "").fails(1, &["no right on the topic", &private]);
    run(&shared, &to_topic).fails(1, &["cannot write to topic", "uthoriz"]);

    broker.log_in(&folder, "SASL_SSL", "writer", "writer-secret");
    run(&shared, &to_topic).ok();
    assert_eq!(broker.topics.messages(&output, 1).len(), 3);
    run(&shared, "--kafka-config ssl.ca.location=/etc/ssl/certs").fails(1, &["certificate"]);

    // A timeout would say that Kafka cannot be reached.
    broker.log_in(&folder, "SASL_SSL", "reader", "mistaken");
    let write_only = format!("sql --kafka-config-file login {to_topic} 'SELECT 1'");
    for ran in [run(&shared, ""), folder.run(&write_only)] {
        assert!(!ran.err.contains("mistaken"));
        ran.fails(1, &["refuses the connection", "user name and password"]);
    }
}

/// Passes connections on to the broker, but drops every other one at a request with this API key.
/// Returns its address, and how many it has dropped.
fn dropping_proxy(api_key: u16) -> (String, Arc<AtomicUsize>) {
    let (listener, dropped) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::new(AtomicUsize::new(0)),
    );
    let result = (
        listener.local_addr().unwrap().to_string(),
        Arc::clone(&dropped),
    );
    let relay =
        move |mut client: TcpStream, drops: bool, dropped: &AtomicUsize| -> std::io::Result<()> {
            let mut server = TcpStream::connect(SASL)?;
            let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            loop {
                let mut length = [0; 4];
                client.read_exact(&mut length)?;
                let mut request = vec![0; u32::from_be_bytes(length) as usize];
                client.read_exact(&mut request)?;
                if drops && request.starts_with(&api_key.to_be_bytes()) {
                    dropped.fetch_add(1, Ordering::Relaxed);
                    return client.shutdown(std::net::Shutdown::Both);
                }
                server.write_all(&[&length[..], &request].concat())?;
            }
        };
    std::thread::spawn(move || {
        for (number, client) in listener.incoming().flatten().enumerate() {
            let dropped = Arc::clone(&dropped);
            std::thread::spawn(move || relay(client, number % 2 == 0, &dropped));
        }
    });
    result
}

#[test]
#[ignore = "needs Apache Kafka"]
fn a_connection_that_drops_during_sasl_is_tried_again() {
    const HANDSHAKE: u16 = 17;
    const AUTHENTICATE: u16 = 36;
    let (broker, folder) = (Broker::get(), Folder::new(&[]));
    let topic = broker.topic("shared-in", 1);
    broker.topics.send(&topic, numbers(0..2));
    broker.log_in(&folder, "SASL_PLAINTEXT", "reader", "reader-secret");
    for api_key in [HANDSHAKE, AUTHENTICATE] {
        let (proxy, dropped) = dropping_proxy(api_key);
        let ran = folder.run(&format!(
            "sql --table a=kafka://{proxy}/{topic} --kafka-stop-at-end --kafka-config-file login 'SELECT t FROM a'"
        ));
        assert_eq!(ran.rows(), ["0", "1"]);
        assert!(
            dropped.load(Ordering::Relaxed) >= 2,
            "while it opens, and while it reads"
        );
    }
}

#[test]
#[ignore = "needs Apache Kafka"]
fn only_committed_transactions_are_read_and_no_marker_stalls_a_replay() {
    let (broker, folder) = (Broker::get(), Folder::new(&[]));
    let topic = broker.topic("transactions", 2);
    let producer: BaseProducer = broker.topics.client(&[("transactional.id", &topic)]);
    producer.init_transactions(STALLED).unwrap();
    let write = |partition, times| {
        producer.begin_transaction().unwrap();
        produce(
            &producer,
            &topic,
            numbers(times).map(|(_, message)| (partition, message)),
        );
    };
    let query = format!(
        "sql --table a={} --kafka-stop-at-end 'SELECT t FROM a ORDER BY t'",
        broker.topics.at(&topic)
    );
    let is_read = |wanted: &[&str]| {
        // The broker writes a transaction's marker a moment after it has answered.
        wait_until("the rows are there", || {
            folder.run(&query).out.lines().count() > wanted.len()
        });
        assert_eq!(folder.run(&query).rows(), wanted);
    };

    for (partition, times, commits) in [(0, 0..2, false), (1, 2..4, false), (0, 4..6, true)] {
        write(partition, times);
        match commits {
            true => producer.commit_transaction(STALLED).unwrap(),
            false => producer.abort_transaction(STALLED).unwrap(),
        }
    }
    is_read(&["4", "5"]);
    write(0, 6..8);
    is_read(&["4", "5"]);
    producer.abort_transaction(STALLED).unwrap();
    write(1, 8..9);
    producer.commit_transaction(STALLED).unwrap();
    is_read(&["4", "5", "8"]);
}
