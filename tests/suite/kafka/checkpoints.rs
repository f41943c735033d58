//! Checkpoints over topics, against Apache Kafka.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use futures::executor::block_on;
use rdkafka::admin::AdminOptions;
use rdkafka::{Offset, TopicPartitionList};

use super::real::Broker;
use crate::checkpoints::stored::copy_of;
use crate::process::{Folder, Ran};
use crate::support::deadline::wait_until;
use crate::support::tables::sorted;

const OPTIONS: &str = "--key key --time t --within 9 --how full --lateness 4";

/// From two topics of three partitions to one of two.
struct Job {
    broker: Broker,
    folder: Folder,
    inputs: [String; 2],
    output: String,
}

impl Job {
    fn new() -> Self {
        let broker = Broker::get();
        Self {
            inputs: ["a", "b"].map(|prefix| broker.topic(prefix, 3)),
            output: broker.topic("out", 2),
            folder: Folder::new(&[]),
            broker,
        }
    }

    fn send(&self, rows: Range<i32>) {
        for (topic, step) in self.inputs.iter().zip([7, 5]) {
            let message = |n: i32| {
                format!(
                    r#"{{"key": "k{}", "t": {}, "id": {n}}}"#,
                    n * step % 11 % 4,
                    3 * n + n % step
                )
            };
            self.broker
                .topics
                .send(topic, rows.clone().map(|n| (n % 3, message(n))));
        }
    }

    fn join(&self) -> String {
        let [a, b] = self
            .inputs
            .each_ref()
            .map(|topic| self.broker.topics.at(topic));
        format!("window {a} {b} {OPTIONS}")
    }

    fn command(&self) -> String {
        format!(
            "{} --checkpoint state -o {}",
            self.join(),
            self.broker.topics.at(&self.output)
        )
    }

    fn committed(&self) -> Vec<String> {
        let messages = self.broker.topics.messages(&self.output, 2);
        sorted(messages.into_iter().map(|message| message.2).collect())
    }

    #[track_caller]
    fn check_ends_as_one_run(&self) {
        self.folder
            .run(&format!("{} --finish", self.command()))
            .ok();
        let whole = self
            .folder
            .run(&format!(
                "{} --kafka-stop-at-end --format jsonl",
                self.join()
            ))
            .ok();
        let wanted = sorted(whole.out.lines().map(str::to_owned).collect());
        // The broker writes a transaction's marker a moment after it has answered.
        wait_until("the rows are there", || {
            self.committed().len() >= wanted.len()
        });
        assert!(wanted.len() > 100 && self.committed() == wanted);
    }
}

#[test]
#[ignore = "needs Apache Kafka"]
fn fifty_kills_leave_every_row_once_in_a_topic() {
    let (job, mut rng) = (Job::new(), Rng::with_seed(6));
    let command = format!("{} --checkpoint-every 5ms --batch-size 20", job.command());
    for run in 0..50 {
        job.send(run * 600..(run + 1) * 600);
        assert!(
            job.folder
                .kill_at_random(&command, &mut rng, Duration::from_millis(200))
        );
    }
    assert!(!job.committed().is_empty(), "the killed runs got somewhere");
    job.check_ends_as_one_run();
}

#[cfg(debug_assertions)]
#[test]
#[ignore = "needs Apache Kafka"]
fn the_broker_settles_a_save_that_a_crash_has_cut_off() {
    let job = Job::new();
    let command = format!("{} --kafka-stop-at-end", job.command());
    let crashes = [
        "1 next",
        "1 commit",
        "2 snapshot",
        "2 next",
        "2 commit",
        "3 rename",
        "4 commit",
    ];
    for (run, at) in (0..).zip(crashes) {
        job.send(run * 60..(run + 1) * 60);
        let line = format!("ulimit -c 0; TIMEJOIN_CRASH='{at}' exec timejoin {command}");
        let ran = Ran::of(job.folder.shell(&line).spawn().unwrap());
        assert_eq!(ran.status, None, "{at}: {}", ran.err);
    }
    job.check_ends_as_one_run();
}

#[test]
#[ignore = "needs Apache Kafka"]
fn settings_may_change_but_not_the_topics_or_their_offsets() {
    let job = Job::new();
    let command = format!("{} --kafka-stop-at-end", job.command());
    for run in 0..2 {
        job.send(run * 30..(run + 1) * 30);
        job.folder
            .run(&format!(
                "{command} --kafka-config ssl.key.password=hidden-{run}"
            ))
            .ok();
    }
    let saved = job.folder.contents();
    assert!(
        saved
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains("hidden"))
    );
    assert!(
        job.folder
            .run("inspect state")
            .ok()
            .out
            .contains("offsets 0:20,1:20,2:20")
    );

    let refuses = |command: &str, status, words: &[&str]| {
        job.folder.run(command).fails(status, words);
        assert!(job.folder.contents() == saved);
    };
    let [a, b] = &job.inputs;
    refuses(
        &command.replace(&job.output, "elsewhere"),
        2,
        &["-o has changed"],
    );
    refuses(
        &command.replace(&job.output, b),
        2,
        &["would overwrite the input"],
    );
    refuses(&command.replace(a, b), 1, &["another input"]);

    job.send(60..90);
    let (admin, mut expired) = (job.broker.admin(), TopicPartitionList::new());
    expired
        .add_partition_offset(a, 1, Offset::Offset(25))
        .unwrap();
    block_on(admin.delete_records(&expired, &AdminOptions::new())).unwrap();
    refuses(
        &command,
        1,
        &[
            "partition 1",
            "start at 20",
            "no longer has",
            "--accept-gap",
        ],
    );
    let ran = job
        .folder
        .run(&format!("{command} --accept-gap --finish"))
        .ok();
    assert!(
        ran.err.contains("the offsets 25 to 30")
            && ran.err.contains(": 85 rows")
            && ran.err.contains(": 90 rows"),
        "{}",
        ran.err
    );
}

#[test]
#[ignore = "needs Apache Kafka"]
fn types_widen_and_a_bad_message_is_set_aside_once() {
    let job = Job::new();
    let command = format!("{} --kafka-stop-at-end --bad-rows bad.jsonl", job.command());
    job.send(0..1200);
    job.folder.run(&command).ok();
    for topic in &job.inputs {
        let messages = [
            (0, r#"{"key": 7, "t": 4000.5, "id": "x", "new": 1}"#),
            (1, "torn"),
            (1, r#"{"key": "k", "t": 4001, "id": 0.5}"#),
        ];
        job.broker.topics.send(
            topic,
            messages.map(|(partition, text)| (partition, text.to_owned())),
        );
    }
    job.folder.run(&command).ok();
    let ran = job.folder.run(&format!("{command} --finish")).ok();
    assert!(
        ran.err.matches("1203 rows").count() == 2
            && job.folder.read("bad.jsonl").lines().count() == 2,
        "{}",
        ran.err
    );

    // A run without a checkpoint takes its types from the first thousand messages, and widens them too.
    let plain = job
        .folder
        .run(&format!(
            "{} --kafka-stop-at-end --kafka-skip-bad --format jsonl",
            job.join()
        ))
        .ok();
    wait_until("the rows are there", || {
        job.committed().len() >= plain.out.lines().count()
    });
    assert_eq!(job.committed().len(), plain.out.lines().count());
    let pair = r#"{"key":"7","tA":4000.5,"idA":"x","newA":1,"tB":4000.5,"idB":"x","newB":1}"#;
    assert!(job.committed().iter().any(|row| row == pair) && plain.out.contains(pair));
}

/// Its topics have the names that it knows, so it needs a broker on which it has not run.
#[test]
#[ignore = "needs Apache Kafka"]
fn a_job_over_topics_goes_on_from_format_1() {
    let (broker, folder) = (
        Broker::get(),
        copy_of(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/checkpoints/1/topics").as_ref()),
    );
    for side in ["a", "b"] {
        let messages = folder.read(&format!("{side}.jsonl"));
        broker.topics.send(
            &broker.topic_named(format!("stored-{side}"), 1),
            messages.lines().map(|line| (0, line.to_owned())),
        );
    }
    let output = broker.topic_named("stored-out".to_owned(), 1);
    folder
        .run(&format!("{} --finish", folder.read("command").trim_end()))
        .ok();
    let lines = |name: &str| Vec::from_iter(folder.read(name).lines().map(str::to_owned));
    let rows = || {
        sorted(
            lines("written.jsonl")
                .into_iter()
                .chain(
                    broker
                        .topics
                        .messages(&output, 1)
                        .into_iter()
                        .map(|message| message.2),
                )
                .collect(),
        )
    };
    wait_until("the rows are there", || {
        rows().len() >= lines("whole.jsonl").len()
    });
    assert_eq!(rows(), sorted(lines("whole.jsonl")));
}
