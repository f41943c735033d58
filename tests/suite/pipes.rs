//! The command on named pipes and standard input.

use std::fs::File;
use std::io::Write;
use std::process::Child;

use crate::deadline::{Lines, STALLED, wait_until};
use crate::process::{Folder, Ran, signal};

fn with_pipes(folder: &Folder, arguments: &str) -> (Child, [File; 2]) {
    Ran::of(folder.shell("mkfifo a b").spawn().unwrap()).ok();
    (folder.start(arguments), ["b", "a"].map(|name| writing_end(folder, name)))
}

/// Opening a pipe waits for its reader.
fn writing_end(folder: &Folder, name: &str) -> File {
    let (path, (sender, opened)) = (folder.path().join(name), std::sync::mpsc::channel());
    std::thread::spawn(move || sender.send(File::create(path).unwrap()));
    opened.recv_timeout(STALLED).expect("the command has not opened the pipe")
}

#[test]
fn a_final_pair_is_printed_while_the_pipes_are_open() {
    let folder = Folder::new(&[]);
    let query = "SELECT tA, tB FROM window_join((SELECT * FROM a WHERE v <> 'skip'), b, time => 't', within => 5, sorted => true) WHERE tA > 0";
    let (mut child, [mut b, mut a]) =
        with_pipes(&folder, &format!("sql --table a=a --table b=b \"{query}\""));
    a.write_all(b"t,v\n10,x\n11,skip\n99,y\n").unwrap();
    b.write_all(b"{\"t\": 12}\n").unwrap();
    let mut printed = Lines::of(child.stdout.take());
    assert_eq!([printed.next().unwrap(), printed.next().unwrap()], ["tA,tB", "10,12"]);
    b.write_all(b"{\"t\": 1.5}\n").unwrap();
    Ran::of(child).fails(1, &["b, line 2, column 't': '1.5'", "--schema"]);
}

#[test]
fn ctrl_c_leaves_a_whole_file_and_the_summary() {
    let folder = Folder::new(&[]);
    let (child, [mut b, mut a]) = with_pipes(
        &folder,
        "temporal a b --time t --lateness 1s --schema 't TIMESTAMP' -o out.parquet --late late.csv",
    );
    a.write_all(b"t\n2026-01-01 00:00:05\n2026-01-01 00:00:09.25\n2026-01-01 00:00:01\n").unwrap();
    b.write_all(b"t\n2026-01-01 00:00:00\n2026-01-01 00:01:00\n").unwrap();
    // The late row stands after the pair, so once it is saved the pair is on its way to the file.
    let saved = || std::fs::read_to_string(folder.path().join("late.csv")).unwrap_or_default();
    wait_until("the late row is saved", || saved().contains("A,late"));
    std::thread::sleep(std::time::Duration::from_millis(500));
    signal(child.id(), "INT");
    assert!(Ran::of(child).ok().err.contains("1 pair\n"));
    assert_eq!(folder.run("sql --table o=out.parquet 'SELECT tA FROM o'").rows(), ["2026-01-01T00:00:05"]);
}

#[test]
fn a_live_run_overwrites_only_with_force_and_keeps_what_it_wrote() {
    let folder =
        Folder::new(&[("versions.csv", "t,v\n2026-01-02,new\n2026-01-01,old\n"), ("out.csv", "precious")]);
    let (join, orders) =
        ("temporal - versions.csv --time t --a-sorted -o out.csv", "t\n2026-01-01 12:00:00\n");
    folder.feed(join, orders).fails(2, &["--force"]);
    assert_eq!(folder.read("out.csv"), "precious");
    folder.feed(&format!("{join} --force"), orders).ok();
    assert_eq!(folder.read("out.csv"), "tA,tB,v\n2026-01-01T12:00:00,2026-01-01,old\n");
}

#[test]
fn a_pipe_without_a_promise_is_read_to_its_end() {
    let folder = Folder::new(&[("b.csv", "t\n1\n9\n")]);
    assert_eq!(folder.feed("window - b.csv --time t --within 0", "t\n9\n1.0\n").rows(), ["1,1", "9,9"]);
    let query = "SELECT count(*) FROM window_join(a, b, time => 't', within => 0, b_sorted => true)";
    assert_eq!(
        folder.feed(&format!("sql --table a=- --table b=b.csv \"{query}\""), "t\n9\n1\n").rows(),
        ["2"]
    );
}
