//! Logs are rotated between the runs of a job, and under one that follows them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::process::{Folder, Ran, signal};
use crate::support::deadline::wait_until;

/// It writes every row of the log that it reads.
fn job(log: &str) -> String {
    format!(
        "window '{log}' none.csv --time t --within 0 --a-lateness 0 --how anti --checkpoint state -o out.csv"
    )
}

fn numbers(text: &str) -> Vec<u64> {
    let mut numbers = Vec::from_iter(
        text.lines()
            .filter_map(|line| line.split(',').next()?.parse().ok()),
    );
    numbers.sort();
    numbers
}

/// The same lines of shell, for the log by its name, by a glob and as a folder.
#[track_caller]
fn check_reads(lines: &str, wanted: &[u64]) {
    for input in ["logs/app.log", "logs/*.log", "logs"] {
        let folder = Folder::new(&[("none.csv", "t\n-1\n"), ("logs/app.log", "t,x\n1,a\n")]);
        let helpers = "L=logs/app.log; add() { printf '%s,a\\n' \"$@\" >> $L; }";
        let ran = folder
            .with_job(&job(input), &format!("{helpers}\n{lines}\njob --finish"))
            .ok();
        assert_eq!(numbers(&folder.read("out.csv")), wanted, "{input}");
        assert!(
            !ran.err.contains(" late") && !ran.err.contains("invalid"),
            "{input}: {}",
            ran.err
        );
    }
}

#[test]
fn the_rest_is_found_after_several_rotations() {
    let lines = "job; add 2; gzip -c $L > $L.3.gz; : > $L
                 add 3 4; zstd -qc $L > $L.2.zst 2> /dev/null || gzip -c $L > $L.2.gz; rm $L
                 echo t,x > $L; add 5; mv $L $L.1; add 6; job
                 mv $L.3.gz $L.4.gz; gzip $L.1; add 7; mv $L $L-20260301; job; job; add 8; job";
    check_reads(lines, &[1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn a_run_in_the_middle_of_a_rotation_reads_nothing_twice() {
    let lines = "job; add 2; head -c 6 $L > $L.1; job; cp $L $L.1; job; : > $L; job
                 gzip -c $L.1 | head -c 20 > $L.1.gz; job; gzip -kf $L.1; job; rm $L.1; add 3; job";
    check_reads(lines, &[1, 2, 3]);
}

#[test]
fn lines_that_copytruncate_has_lost_may_have_been_read() {
    check_reads(
        "job; add 2; cp $L $L.1; add 3; job; : > $L; add 4; job",
        &[1, 2, 3, 4],
    );
}

#[test]
fn the_writer_may_go_on_in_the_renamed_file_for_a_while() {
    check_reads(
        "job; mv $L $L.1; touch $L; job; echo 2,a >> $L.1; add 3; job",
        &[1, 2, 3],
    );
}

#[test]
fn a_log_that_was_empty_may_be_filled_and_rotated_unseen() {
    check_reads(
        "job; mv $L $L.1; touch $L; job; add 2; mv $L.1 $L.2; mv $L $L.1; add 3; job; rm $L.2; job",
        &[1, 2, 3],
    );
}

#[test]
fn what_only_has_such_a_name_is_not_read() {
    let folder = Folder::new(&[
        ("none.csv", "t\n-1\n"),
        ("a.csv", "t,x\n5,a\n"),
        ("a.csv.1", "t,x\n1,before the job\n"),
    ]);
    let lines = "job; cp a.csv a.csv.bak; printf '6,a\\n0,late\\n' >> a.csv; job
                 gzip a.csv.1; mv a.csv.1.gz a.csv.2.gz; echo 7,a >> a.csv; mv a.csv a.csv.1; echo 8,a > a.csv
                 printf 'pid\\n4711\\n' > a.csv.lock; job --finish";
    folder
        .with_job(&format!("{} --late a.csv.late.csv", job("a.csv")), lines)
        .ok();
    assert_eq!(numbers(&folder.read("out.csv")), [0, 5, 6, 7, 8]);
}

const WAYS: [&str; 4] = [
    "create",
    "copytruncate",
    "create\ncompress",
    "copytruncate\ncompress\ndelaycompress",
];

fn with_logrotate(way: &str) -> Folder {
    let folder = Folder::new(&[("none.csv", "t\n-1\n"), ("logs/app.log", "t,x\n0,a\n")]);
    folder.write(
        "rules",
        format!(
            "{}/logs/app.log {{\nrotate 99\n{way}\n}}\n",
            folder.path().display()
        ),
    );
    folder
}

fn rotate(folder: &Folder) {
    let line = "chmod 644 rules; chmod 755 logs; PATH=$PATH:/usr/sbin logrotate --force --state status rules";
    Ran::of(folder.shell(line).spawn().unwrap()).ok();
}

fn on_disk(folder: &Folder) -> Vec<u64> {
    numbers(
        &Ran::of(folder.shell("gzip -dcf logs/*").spawn().unwrap())
            .ok()
            .out,
    )
}

#[test]
#[ignore = "needs logrotate"]
fn logrotate_between_runs_leaves_every_line_joined_once() {
    for way in WAYS {
        let (folder, mut lines) = (with_logrotate(way), 1..);
        for rotations in [0, 1, 3, 0, 2] {
            for _ in 0..rotations {
                lines
                    .by_ref()
                    .take(700)
                    .for_each(|t| folder.append("logs/app.log", format!("{t},some text\n")));
                rotate(&folder);
            }
            lines
                .by_ref()
                .take(rotations % 2)
                .for_each(|t| folder.append("logs/app.log", format!("{t},a\n")));
            folder.run(&job("logs/app.log")).ok();
        }
        folder
            .run(&format!("{} --finish", job("logs/app.log")))
            .ok();
        assert_eq!(
            numbers(&folder.read("out.csv")),
            Vec::from_iter(0..lines.start),
            "{way}"
        );
        assert_eq!(numbers(&folder.read("out.csv")), on_disk(&folder), "{way}");
    }
}

#[test]
#[ignore = "needs logrotate"]
fn logrotate_under_follow_leaves_every_line_on_the_disk_joined_once() {
    for (way, input) in WAYS
        .into_iter()
        .flat_map(|way| [(way, "logs/app.log"), (way, "logs")])
    {
        let (folder, stop) = (with_logrotate(way), AtomicBool::new(false));
        let child = folder.start(&format!("{} --follow --checkpoint-every 50ms", job(input)));
        wait_until("the job has begun", || !folder.manifest().is_empty());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for t in (1..).take_while(|_| !stop.load(Ordering::Relaxed)) {
                    // A writer that does not create the log, since logrotate would then set that one aside.
                    let log = std::fs::File::options()
                        .append(true)
                        .open(folder.path().join("logs/app.log"));
                    _ = log.and_then(|mut log| {
                        std::io::Write::write_all(&mut log, format!("{t},some text\n").as_bytes())
                    });
                    std::thread::sleep(Duration::from_micros(300));
                }
            });
            for pause in [250, 0, 30, 120, 0, 0, 310, 90, 200, 10] {
                std::thread::sleep(Duration::from_millis(pause));
                rotate(&folder);
            }
            stop.store(true, Ordering::Relaxed);
        });
        signal(child.id(), "TERM");
        Ran::of(child).ok();
        folder.run(&format!("{} --finish", job(input))).ok();

        // The job may also have read some of the lines that the rotation itself has lost.
        let (joined, on_disk) = (numbers(&folder.read("out.csv")), on_disk(&folder));
        assert!(
            joined.windows(2).all(|pair| pair[0] < pair[1]),
            "{way}, {input}: a line is there twice"
        );
        let lost = Vec::from_iter(
            on_disk
                .iter()
                .filter(|line| joined.binary_search(line).is_err()),
        );
        assert!(
            on_disk.len() > 100 && lost.is_empty(),
            "{way}, {input}: {lost:?}"
        );
    }
}
