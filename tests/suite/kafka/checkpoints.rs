//! Checkpoints over topics, against Apache Kafka.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use futures::executor::block_on;
use rdkafka::admin::AdminOptions;
use rdkafka::{Offset, TopicPartitionList};

use super::real::Broker;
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
        &["partition 1", "start at 20", "no longer has"],
    );
}
