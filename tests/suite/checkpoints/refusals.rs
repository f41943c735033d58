//! What a checkpoint refuses. Each refusal names its cause, and changes nothing.

use std::fs;

use crate::process::{Folder, Ran};
use crate::support::deadline::wait_until;

const A: &str = "key,t\nx,1\ny,5\nx,9\n";
const OPTIONS: &str = "--key key --time t --within 3 --checkpoint state";

struct Paused {
    folder: Folder,
    command: String,
}

impl Paused {
    /// It has written a pair and a late row, and rows are waiting.
    fn new(start: &str) -> Self {
        let b = "key,t\nx,2\nz,7\nz,1\n";
        let folder = Folder::new(&[
            ("a.csv", A),
            ("b.csv", b),
            ("days/2.csv", A),
            ("days/4.csv", "key,t\nz,9\n"),
        ]);
        for copy in ["a.parquet", "typed/1.parquet"] {
            fs::create_dir_all(folder.path().join("typed")).unwrap();
            folder
                .run(&format!("sql --table a=a.csv 'SELECT * FROM a' -o {copy}"))
                .ok();
        }
        let command = format!("window {start} {OPTIONS}");
        folder.run(&command).ok();
        Self { folder, command }
    }

    fn of_text() -> Self {
        Self::new("a.csv b.csv --lateness 0 -o out.csv --late late.csv")
    }

    #[track_caller]
    fn refuses(&self, command: &str, status: i32, words: &[&str]) {
        let before = self.folder.contents();
        self.folder.run(command).fails(status, words);
        assert!(
            self.folder.contents() == before,
            "{command} has changed a file"
        );
    }

    /// It runs again once the file is as it was.
    #[track_caller]
    fn refuses_file(&self, name: &str, content: Option<&[u8]>, words: &[&str]) {
        let path = self.folder.path().join(name);
        let set = |content: Option<&[u8]>| match content {
            Some(bytes) => fs::write(&path, bytes).unwrap(),
            None => fs::remove_file(&path).unwrap(),
        };
        let before = fs::read(&path).ok();
        set(content);
        self.refuses(&self.command, 1, words);
        set(before.as_deref());
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.path().join(name)).unwrap()
    }

    #[track_caller]
    fn goes_on(&self) {
        let ran = self.folder.run(&format!("{} --finish", self.command)).ok();
        assert!(
            ran.err.contains(" pair") && !ran.err.contains("waiting"),
            "{}",
            ran.err
        );
    }
}

#[test]
fn changed_options_are_refused() {
    let job = Paused::of_text();
    for (from, to, words) in [
        (
            "--within 3",
            "--within 4",
            &["--within was '3', and is now '4'"][..],
        ),
        (
            "--within 3",
            "--within 3 --how left",
            &["--how was not given"],
        ),
        ("--key key", "", &["--key", "is now not given"]),
        (
            "--lateness 0",
            "--lateness 0 --a-where 't > 1'",
            &["--a-where"],
        ),
        ("--lateness 0", "--a-lateness 0", &["--lateness was '0'"]),
        ("--late late.csv", "", &["--late was given"]),
        ("window", "interval", &["the join has changed", "window"]),
        ("-o out.csv", "-o out/", &["-o has changed"]),
        ("-o out.csv", "", &["-o has changed"]),
        (
            "-o out.csv",
            "-o out.csv --format tsv",
            &["format of -o has changed"],
        ),
    ] {
        job.refuses(&job.command.replace(from, to), 2, words);
    }
    job.goes_on();
}

#[test]
fn an_input_that_is_not_what_was_read_is_refused() {
    const NOT_AS_READ: &str = "is not what the checkpoint has read before";
    let job = Paused::of_text();
    job.refuses_file(
        "a.csv",
        Some(b"key,t\nx,20\n"),
        &["a.csv", NOT_AS_READ, "shorter"],
    );
    let rotated = b"key,t\nx,20\nx,21\nx,22\nx,23\n";
    job.refuses_file(
        "a.csv",
        Some(rotated),
        &["a.csv", NOT_AS_READ, "content has changed"],
    );
    job.refuses(
        &job.command.replace("a.csv b.csv", "b.csv a.csv"),
        1,
        &[NOT_AS_READ],
    );
    // Neither its name nor its time of modification counts.
    job.folder.write("moved.csv", A);
    job.folder
        .run(&job.command.replace("a.csv", "moved.csv"))
        .ok();

    let grown = format!("{A}x,9\n");

    let job = Paused::new("a.csv b.csv --b-lateness 0 -o out.csv");
    job.refuses_file(
        "a.csv",
        Some(grown.as_bytes()),
        &[NOT_AS_READ, "--sorted or --lateness"],
    );
    job.goes_on();

    let job = Paused::new("a.parquet b.csv --lateness 0 -o out.csv");
    job.folder
        .run("sql --table a=a.csv 'SELECT key, t + 1 AS t FROM a' -o other.parquet")
        .ok();
    job.refuses_file(
        "a.parquet",
        Some(&job.bytes("other.parquet")),
        &["a.parquet", NOT_AS_READ],
    );
    job.goes_on();
}

#[test]
fn a_missing_or_shortened_output_is_refused() {
    const NOT_AS_WRITTEN: &str = "is not what the checkpoint has written";
    let job = Paused::of_text();
    for name in ["out.csv", "late.csv"] {
        let mut bytes = job.bytes(name);
        job.refuses_file(name, None, &[name, NOT_AS_WRITTEN, "missing"]);
        job.refuses_file(name, Some(&bytes[..bytes.len() - 1]), &[name, "shorter"]);
        bytes.reverse();
        job.refuses_file(name, Some(&bytes), &[name, "content has changed"]);
    }
    job.goes_on();

    let (job, part) = (
        Paused::new("a.csv b.csv --lateness 0 -o out/"),
        "out/part-00000001.parquet",
    );
    job.refuses_file(
        part,
        None,
        &[NOT_AS_WRITTEN, "part-00000001.parquet is missing"],
    );
    job.refuses_file(part, Some(b"PAR1"), &[NOT_AS_WRITTEN, "4 bytes"]);
    job.refuses_file("out/part-00000002.parquet", Some(b"PAR1"), &["more files"]);
    job.goes_on();
}

#[test]
fn a_damaged_or_newer_checkpoint_is_refused() {
    let job = Paused::of_text();
    for name in [
        "checkpoint.json",
        "1-a-waiting.arrows",
        "1-a-pending.arrows",
    ] {
        let (path, words) = (format!("state/{name}"), ["is damaged", name]);
        let mut bytes = job.bytes(&path);
        let middle = bytes.len() / 2;
        job.refuses_file(&path, None, &words);
        job.refuses_file(&path, Some(&bytes[..middle]), &words);
        bytes[middle] ^= 1;
        job.refuses_file(&path, Some(&bytes), &words);
    }
    let newer = br#"{"format": 3, "anything": []}"#;
    job.refuses_file(
        "state/checkpoint.json",
        Some(newer),
        &["format version 3", "upgrade"],
    );
    job.goes_on();
}

#[test]
fn a_second_run_on_the_folder_is_refused() {
    let rows: String = (0..60_000).map(|t| format!("x,{t}\n")).collect();
    let job = Paused {
        folder: Folder::new(&[("a.csv", &format!("key,t\n{rows}"))]),
        command: format!("window a.csv a.csv --sorted --checkpoint-every 1h {OPTIONS}"),
    };
    // It cannot end until its output is read.
    let first = job.folder.start(&job.command);
    wait_until("the first run has begun", || {
        !job.folder.manifest().is_empty()
    });
    job.refuses(&job.command, 1, &["another run is using"]);
    assert!(job.folder.run("inspect state").ok().out.contains("save 0"));
    Ran::of(first).ok();
    job.goes_on();
}

#[test]
fn what_could_not_be_resumed_is_refused_at_the_start() {
    for (start, words) in [
        (
            "window - a.csv --within 1",
            &["standard input is a pipe"][..],
        ),
        ("window <(cat a.csv) a.csv --within 1", &["is a pipe"]),
        (
            "window a.csv a.csv --within 1 --order stream",
            &["needs time order"],
        ),
        (
            "window a.csv a.csv --within 1 -o out.parquet",
            &["parquet cannot grow", "folder"],
        ),
        (
            "window a.csv a.csv --within 1 -o old.csv",
            &["old.csv exists", "--force"],
        ),
        (
            "window a.csv a.csv --within 1 --checkpoint-every 5",
            &["duration above zero"],
        ),
        (
            "temporal a.csv a.csv --sorted --direction forward",
            &["needs a --tolerance"],
        ),
    ] {
        let folder = Folder::new(&[("a.csv", A), ("old.csv", A)]);
        folder
            .run(&format!("{start} --time t --checkpoint state"))
            .fails(2, words);
        assert!(folder.manifest().is_empty() && folder.read("old.csv") == A);
    }

    let folder = Folder::new(&[("a.csv", A), ("mine/notes.txt", "")]);
    let join = "window a.csv a.csv --time t --within 1";
    folder
        .run(&format!("{join} --checkpoint mine"))
        .fails(1, &["notes.txt", "is no checkpoint"]);
    folder
        .run(&format!("{join} --finish"))
        .fails(2, &["--checkpoint"]);
    assert_eq!(folder.contents().len(), 2);
}
