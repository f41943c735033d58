//! The command on named pipes and standard input.

use std::fs::File;
use std::io::Write;
use std::process::{Child, ChildStdin};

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

/// Starts a command that reads standard input, and returns that and what it prints.
fn on_standard_input(folder: &Folder, arguments: &str) -> (Child, ChildStdin, Lines) {
    let mut child = folder.start(arguments);
    let (input, printed) = (child.stdin.take().unwrap(), Lines::of(child.stdout.take()));
    (child, input, printed)
}

#[test]
fn an_outage_on_one_side_of_a_shared_pipe_does_not_hide_its_timeouts() {
    let command = r#"window - - --a-where "kind = 'ask'" --b-where "kind = 'reply'" --key id --lower 0 --upper 5 --how anti"#;
    let side = |kind: &str| format!("(SELECT id, t + 0 AS t, kind FROM log WHERE kind = '{kind}')");
    let (asks, replies) = (side("ask"), side("reply"));
    let query = format!(
        "window_join({asks}, {replies}, key => 'id', time => 't', lower => 0, upper => 5, how => 'anti', lateness => 2)"
    );
    let folder = Folder::new(&[]);
    for arguments in [
        format!("{command} --time t --sorted"),
        format!("{command} --time t --lateness 2"),
        format!("{command} --time t --arrival t"),
        // The time of the last row cannot be worked out.
        format!("{command} --time-expr 't + 0 / id' --lateness 2"),
        format!("sql --table log=- \"SELECT * FROM {query}\""),
    ] {
        let (child, mut input, printed) = on_standard_input(&folder, &arguments);
        input
            .write_all(b"id,t,kind\n1,10,ask\n1,11,reply\n2,12,ask\n3,30,ask\n4,40,ask\n0,41,noise\n")
            .unwrap();
        let mut unanswered = printed.skip(1);
        assert_eq!(
            [unanswered.next().unwrap(), unanswered.next().unwrap()],
            ["2,12,ask", "3,30,ask"],
            "{arguments}"
        );
        drop(input);
        assert_eq!(unanswered.collect::<Vec<_>>(), ["4,40,ask"]);
        Ran::of(child).ok();
    }
}

#[test]
fn the_other_sides_rows_make_a_row_of_a_shared_pipe_late_whatever_the_batches() {
    let join = r#"window - - --a-where "kind = 'ask'" --b-where "kind = 'reply'" --time t --within 99 --how right --status s"#;
    let (folder, log) = (Folder::new(&[]), "t,kind\n10,ask\n8,reply\n20,ask\n17,reply\n");
    for rows in [1, 3, 8192] {
        let ran = folder.feed(&format!("{join} --lateness 2 --batch-size {rows}"), log);
        assert_eq!(ran.rows(), ["10,ask,8,reply,matched", ",,17,reply,late"]);
    }
    folder.feed(&format!("{join} --sorted"), log).fails(1, &["out of order", "a filter drops", "`lateness`"]);
}
