//! What operators and producers do to the topics of a job, on Apache Kafka.
//!
//! Row n has the key n and the time 10n in both inputs, so the right output has each n once.

use std::ops::Range;
use std::process::Child;
use std::time::Duration;

use futures::executor::block_on;
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::Value;

use super::real::Broker;
use super::topics::{Sent, produce};
use crate::process::{Folder, Ran, signal};
use crate::support::deadline::{Lines, STALLED, wait_until};

const OFTEN: &str = "--checkpoint-every 50ms";
const PAUSE: &str = "--kafka-stop-at-end";

fn rows(numbers: Range<i64>, more: &str) -> Vec<Sent> {
    Vec::from_iter(numbers.map(|n| (0, format!(r#"{{"n": {n}, "t": {}{more}}}"#, 10 * n))))
}

struct Job<'a> {
    broker: &'a Broker,
    folder: Folder,
    a: String,
    b: String,
    out: String,
    flags: String,
}

impl<'a> Job<'a> {
    fn new(broker: &'a Broker, flags: &str) -> Self {
        let [a, b, out] = ["a", "b", "out"].map(|prefix| broker.topic(prefix, 1));
        let (folder, flags) = (Folder::new(&[]), flags.to_owned());
        Self {
            broker,
            folder,
            a,
            b,
            out,
            flags,
        }
    }

    /// It has read the rows 0 to 99.
    fn paused(broker: &'a Broker, flags: &str) -> Self {
        let job = Self::new(broker, flags);
        job.feed(0..100);
        job.run(PAUSE).ok();
        job
    }

    fn feed(&self, numbers: Range<i64>) {
        for topic in [&self.a, &self.b] {
            self.broker.topics.send(topic, rows(numbers.clone(), ""));
        }
    }

    fn command(&self, flags: &str) -> String {
        let [a, b, out] = [&self.a, &self.b, &self.out].map(|topic| self.broker.topics.at(topic));
        let own = &self.flags;
        format!(
            "window {a} {b} -o {out} --key n --time t --within 1 --lateness 20 --checkpoint state {own} {flags}"
        )
    }

    fn run(&self, flags: &str) -> Ran {
        self.folder.run(&self.command(flags))
    }

    /// Starts a live run, and waits until it has written this row.
    fn follow(&self, flags: &str, number: i64) -> Child {
        let child = self.folder.start(&self.command(flags));
        self.wait_for(number);
        child
    }

    fn read(&self, topic: &str) -> Vec<Value> {
        let messages = self.broker.topics.messages(topic, 1);
        Vec::from_iter(
            messages
                .iter()
                .map(|message| serde_json::from_str(&message.2).unwrap()),
        )
    }

    fn wait_for(&self, number: i64) {
        wait_until("the row is written", || {
            self.read(&self.out).iter().any(|row| row["n"] == number)
        });
    }

    #[track_caller]
    fn finishes_with(&self, flags: &str, numbers: Range<i64>) -> Ran {
        let ran = self.run(&format!("--finish {flags}")).ok();
        self.wait_for(numbers.end - 1);
        let mut written = Vec::from_iter(
            self.read(&self.out)
                .iter()
                .filter_map(|row| row["n"].as_i64()),
        );
        written.sort_unstable();
        assert_eq!(written, Vec::from_iter(numbers), "{}", ran.err);
        ran
    }

    /// Removes all messages, as retention does.
    fn expire(&self, topic: &str) {
        let mut all = TopicPartitionList::new();
        all.add_partition_offset(topic, 0, Offset::End).unwrap();
        block_on(
            self.broker
                .admin()
                .delete_records(&all, &AdminOptions::new()),
        )
        .unwrap();
    }
}

fn stop(child: Child) -> Ran {
    signal(child.id(), "TERM");
    Ran::of(child)
}

#[test]
#[ignore = "needs Apache Kafka"]
fn an_input_that_is_made_anew_stops_the_job_between_runs_and_within_one() {
    let broker = Broker::get();
    for is_live in [false, true] {
        let job = Job::paused(&broker, "");
        job.feed(100..110);
        let child = job.follow(OFTEN, 105);
        signal(child.id(), if is_live { "STOP" } else { "TERM" });
        let mut held = Some(child);
        held.take_if(|_| !is_live).map(|child| Ran::of(child).ok());
        broker.make_anew(&job.a);
        job.feed(110..400);
        if let Some(child) = held {
            signal(child.id(), "CONT");
            Ran::of(child).fails(1, &[&job.a]);
        }
        job.run(PAUSE)
            .fails(1, &[&job.a, "has been deleted", "--accept-gap"]);
        job.finishes_with("--accept-gap", 0..400);
    }
}

#[test]
#[ignore = "needs Apache Kafka"]
fn an_output_that_is_made_anew_stops_the_job_between_runs_and_within_one() {
    let broker = Broker::get();
    let job = Job::new(&broker, "");
    job.feed(0..100);
    let child = job.follow(OFTEN, 96);
    broker.make_anew(&job.out);
    job.feed(100..200);
    Ran::of(child).fails(1, &[&job.out]);
    job.run(PAUSE)
        .fails(1, &[&job.out, "has been deleted", "--accept-gap"]);
    job.finishes_with("--accept-gap", 97..200);
}

#[test]
#[ignore = "needs Apache Kafka"]
fn a_second_job_with_the_same_transactional_id_is_refused_and_harms_nobody() {
    let broker = Broker::get();
    let id = |name: &str| format!("--kafka-config transactional.id={name}");
    let (first, mut second) = (Job::new(&broker, ""), Job::new(&broker, ""));
    second.out.clone_from(&first.out);
    first.feed(0..100);
    second.feed(200..300);
    let child = first.follow(&format!("{OFTEN} {}", id(&first.a)), 50);
    second
        .run(&format!("--finish {}", id(&first.a)))
        .fails(1, &["transactional.id", "--force"]);
    first.feed(100..150);
    first.wait_for(140);

    // Told to, it takes the id. The first job then fails, and goes on under another.
    second
        .run(&format!("--finish --force {}", id(&first.a)))
        .ok();
    first.feed(150..200);
    Ran::of(child).fails(1, &["transactional.id"]);
    first.run("--finish").fails(1, &["transactional.id"]);
    first.finishes_with(&id(&first.b), 0..300);
}

#[cfg(debug_assertions)]
#[test]
#[ignore = "needs Apache Kafka"]
fn the_save_of_a_copied_checkpoint_is_not_taken_for_ones_own() {
    let broker = Broker::get();
    let job = Job::paused(&broker, "");
    let crash = format!(
        "cp -r state copy; ulimit -c 0; TIMEJOIN_CRASH='2 next' exec timejoin {}",
        job.command(PAUSE)
    );
    job.feed(100..150);
    assert_eq!(
        Ran::of(job.folder.shell(&crash).spawn().unwrap()).status,
        None
    );
    job.feed(150..200);
    job.folder
        .run(&job.command(PAUSE).replace("state", "copy"))
        .ok();
    job.run(PAUSE)
        .fails(1, &["the rows of save 2", "holds save 1"]);
}

#[test]
#[ignore = "needs Apache Kafka"]
fn an_added_partition_is_read_from_its_start_though_it_is_used_at_once() {
    let broker = Broker::get();
    let job = Job::new(&broker, "");
    job.feed(0..100);
    let child = job.follow(OFTEN, 90);
    let a = broker.topics.at(&job.a);
    let mut no_job = job
        .folder
        .start(&format!("sql --table a={a} 'SELECT n FROM a'"));
    let mut printed = Lines::of(no_job.stdout.take());
    assert_eq!(printed.nth(100).unwrap(), "99");

    broker.topics.send(&job.b, rows(100..200, ""));
    let more = NewPartitions::new(&job.a, 2);
    block_on(
        broker
            .admin()
            .create_partitions([&more], &AdminOptions::new()),
    )
    .unwrap();
    // The old partition is now far ahead of the new one.
    let dealt = rows(100..200, "").into_iter().zip(100..);
    broker.topics.send(
        &job.a,
        dealt.map(|((_, row), n)| (i32::from(n < 150 || n % 2 == 0), row)),
    );
    job.wait_for(190);
    stop(child).ok();
    job.finishes_with("", 0..200);
    Ran::of(no_job).fails(1, &["now has 2 partitions"]);
}

#[test]
#[ignore = "needs Apache Kafka"]
fn retention_may_take_the_marker_of_a_transaction_but_no_unread_message() {
    let broker = Broker::get();
    let job = Job::new(&broker, "");
    let producer: BaseProducer = broker.topics.client(&[("transactional.id", &job.a)]);
    producer.init_transactions(STALLED).unwrap();
    producer.begin_transaction().unwrap();
    produce(&producer, &job.a, rows(0..100, ""));
    producer.commit_transaction(STALLED).unwrap();
    broker.topics.send(&job.b, rows(0..100, ""));
    wait_until("a live run has saved the offset after the marker", || {
        let child = job.follow(OFTEN, 90);
        std::thread::sleep(Duration::from_secs(1));
        stop(child).ok();
        job.folder.run("inspect state").ok().out.contains("0:101")
    });
    job.expire(&job.a);
    job.feed(100..200);
    job.run(PAUSE).ok();
    job.feed(200..201);
    job.expire(&job.a);
    job.run(PAUSE).fails(1, &[&job.a, "no longer has"]);
    job.finishes_with("--accept-gap", 0..200);
}

#[test]
#[ignore = "needs Apache Kafka"]
fn rare_saves_and_a_failed_run_leave_no_transaction_open() {
    let broker = Broker::get();
    let job = Job::new(&broker, "--kafka-config transaction.timeout.ms=8000");
    job.feed(0..100);
    let child = job.follow("--checkpoint-every 1h", 90);
    job.feed(100..200);
    broker.topics.send(&job.a, [(0, "not JSON".to_owned())]);
    Ran::of(child).fails(1, &[&job.a, "offset 200"]);
    broker
        .topics
        .send(&job.out, [(0, r#"{"from": "another"}"#.to_owned())]);
    assert_eq!(job.read(&job.out).last().unwrap()["from"], "another");
    let ran = job.finishes_with("--kafka-skip-bad", 0..200);
    assert!(
        ran.err
            .contains("201 rows, 200 matched, 0 unmatched, 1 invalid"),
        "{}",
        ran.err
    );
}

#[test]
#[ignore = "needs Apache Kafka"]
fn a_save_is_tried_again_when_the_broker_is_down_for_longer_than_a_transaction() {
    let broker = Broker::get();
    let job = Job::new(&broker, "");
    let write = |numbers| {
        let lines = rows(numbers, "").into_iter().map(|(_, row)| row + "\n");
        let append = format!("printf %s '{}' >> log", String::from_iter(lines));
        Ran::of(job.folder.shell(&append).spawn().unwrap()).ok();
    };
    let command = format!(
        "window log log --key n --time t --within 1 --sorted --checkpoint state -o {} \
         --kafka-config transaction.timeout.ms=3000",
        broker.topics.at(&job.out)
    );
    write(0..100);
    let mut child = job.folder.start(&format!("{command} {OFTEN} --follow"));
    job.wait_for(98);
    broker.control("stop");
    write(100..200);
    let warning = Lines::of(child.stderr.take()).next();
    broker.control("start");
    assert!(
        warning
            .as_ref()
            .unwrap()
            .contains("the save is tried again"),
        "{warning:?}"
    );
    job.wait_for(198);
    stop(child).ok();
    assert!(
        job.read(&job.out)
            .iter()
            .map(|row| row["n"].as_i64().unwrap())
            .eq(0..199)
    );
}

#[test]
#[ignore = "needs Apache Kafka"]
fn new_fields_wider_numbers_and_a_wrong_clock_cost_no_row() {
    let broker = Broker::get();
    let job = Job::new(&broker, "--kafka-skip-bad --time-unit ms");
    for (numbers, more) in [
        (0..100, r#", "amount": 1"#),
        (100..200, r#", "amount": 12.5, "coupon": "x""#),
    ] {
        if numbers.start > 0 {
            broker.topics.send(
                &job.a,
                [(0, r#"{"n": -1, "t": 10000000000000}"#.to_owned())],
            );
        }
        broker.topics.send(&job.a, rows(numbers.clone(), more));
        broker.topics.send(&job.b, rows(numbers, ""));
        job.run(PAUSE).ok();
    }
    job.finishes_with("", 0..200);
    let last = job.read(&job.out).pop().unwrap();
    assert!(last["amount"] == 12.5 && last["coupon"] == "x", "{last}");
}

#[test]
#[ignore = "needs Apache Kafka"]
fn a_row_that_is_refused_names_the_setting_and_small_rows_pass_a_small_limit() {
    let broker = Broker::get();
    let with_output = |setting, value, last_row: &str| {
        let mut job = Job::new(&broker, "");
        job.out = broker.topic_with(format!("{}-own", job.out), 1, &[(setting, value)]);
        job.feed(0..1000);
        broker.topics.send(&job.b, rows(1000..1001, ""));
        let producer = broker.topics.client(&[("message.max.bytes", "2000000")]);
        produce(&producer, &job.a, rows(1000..1001, last_row));
        job
    };
    let text = |bytes| format!(r#", "text": "{}""#, "x".repeat(bytes));

    with_output("max.message.bytes", "2000", "").finishes_with("", 0..1001);
    let job = with_output("max.message.bytes", "2000", &text(3000));
    job.run("--finish")
        .fails(1, &[&job.out, "max.message.bytes"]);
    broker
        .topics
        .send(&job.out, [(0, r#"{"from": "another"}"#.to_owned())]);
    wait_until("the transaction is aborted", || {
        job.read(&job.out)
            .iter()
            .any(|row| row["from"] == "another")
    });

    let job = with_output("max.message.bytes", "3000000", &text(1_010_000));
    job.run("--finish")
        .fails(1, &[&job.out, "message.max.bytes"]);
    job.finishes_with("--kafka-config message.max.bytes=2000000", 0..1001);

    let job = with_output("cleanup.policy", "compact", "");
    let without_key = job.command("--finish").replace("--key n", "");
    job.folder
        .run(&without_key)
        .fails(1, &[&job.out, "compact", "key"]);
}

#[test]
#[ignore = "needs Apache Kafka"]
fn late_and_bad_rows_reach_their_topics_once_through_kills() {
    let (broker, mut rng) = (Broker::get(), fastrand::Rng::with_seed(3));
    for output_is_topic in [true, false] {
        let [late, bad] = ["late", "bad"].map(|prefix| broker.topic(prefix, 1));
        let flags = format!(
            "--late {} --bad-rows {}",
            broker.topics.at(&late),
            broker.topics.at(&bad)
        );
        let job = Job::new(&broker, &flags);
        let mut command = job.command("--checkpoint-every 5ms --batch-size 20");
        if !output_is_topic {
            command = command.replace(&broker.topics.at(&job.out), "out.jsonl");
        }
        for turn in 1..=10 {
            job.feed(turn * 300..turn * 300 + 300);
            broker.topics.send(
                &job.a,
                [(0, format!("bad {turn}"))]
                    .into_iter()
                    .chain(rows(turn..turn + 1, "")),
            );
            job.folder
                .kill_at_random(&command, &mut rng, Duration::from_millis(400));
        }
        job.folder.run(&format!("{command} --finish")).ok();
        wait_until("the rows are there", || {
            job.read(&late).len() >= 10 && job.read(&bad).len() >= 10
        });
        assert!(
            job.read(&late)
                .iter()
                .map(|row| row["n"].as_i64().unwrap())
                .eq(1..=10)
        );
        let raws = job.read(&bad).into_iter().map(|row| row["raw"].clone());
        assert!(raws.eq((1..=10).map(|turn| format!("bad {turn}"))));
    }
}
