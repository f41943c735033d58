//! The command on named pipes and standard input.

use std::fs::File;
use std::io::Write;
use std::process::{Child, ChildStdin};

use tokio::signal::unix;

use crate::process::{Folder, Ran, signal};
use crate::support::deadline::{Lines, STALLED, wait_until};

fn with_pipes(folder: &Folder, arguments: &str) -> (Child, [File; 2]) {
    Ran::of(folder.shell("mkfifo a b").spawn().unwrap()).ok();
    (
        folder.start(arguments),
        ["b", "a"].map(|name| writing_end(folder, name)),
    )
}

/// Opening a pipe waits for its reader.
fn writing_end(folder: &Folder, name: &str) -> File {
    let (path, (sender, opened)) = (folder.path().join(name), std::sync::mpsc::channel());
    std::thread::spawn(move || sender.send(File::create(path).unwrap()));
    opened
        .recv_timeout(STALLED)
        .expect("the command has not opened the pipe")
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
    assert_eq!(
        [printed.next().unwrap(), printed.next().unwrap()],
        ["tA,tB", "10,12"]
    );
    b.write_all(b"{\"t\": \"soon\"}\n").unwrap();
    Ran::of(child).fails(1, &["b, line 2, column 't': 'soon'", "--bad-rows"]);
}

#[test]
fn ctrl_c_leaves_a_whole_file_and_the_summary() {
    let folder = Folder::new(&[]);
    let (child, [mut b, mut a]) = with_pipes(
        &folder,
        "temporal a b --time t --lateness 1s --schema 't TIMESTAMP' -o out.parquet --late late.csv",
    );
    a.write_all(b"t\n2026-01-01 00:00:05\n2026-01-01 00:00:09.25\n2026-01-01 00:00:01\n")
        .unwrap();
    b.write_all(b"t\n2026-01-01 00:00:00\n2026-01-01 00:01:00\n")
        .unwrap();
    // The late row stands after the pair, so once it is saved the pair has been counted.
    let saved = || std::fs::read_to_string(folder.path().join("late.csv")).unwrap_or_default();
    wait_until("the late row is saved", || saved().contains("A,late"));
    signal(child.id(), "INT");
    assert!(Ran::of(child).ok().err.contains("1 pair\n"));
    assert_eq!(
        folder
            .run("sql --table o=out.parquet 'SELECT tA FROM o'")
            .rows(),
        ["2026-01-01T00:00:05"]
    );
}

#[test]
fn a_live_run_overwrites_only_with_force_and_keeps_what_it_wrote() {
    let folder = Folder::new(&[
        ("versions.csv", "t,v\n2026-01-02,new\n2026-01-01,old\n"),
        ("out.csv", "precious"),
    ]);
    let (join, orders) = (
        "temporal - versions.csv --time t --a-sorted -o out.csv",
        "t\n2026-01-01 12:00:00\n",
    );
    folder.feed(join, orders).fails(2, &["--force"]);
    assert_eq!(folder.read("out.csv"), "precious");
    folder.feed(&format!("{join} --force"), orders).ok();
    assert_eq!(
        folder.read("out.csv"),
        "tA,tB,v\n2026-01-01T12:00:00,2026-01-01,old\n"
    );
}

#[test]
fn a_pipe_without_a_promise_is_read_to_its_end() {
    let folder = Folder::new(&[("b.csv", "t\n1\n9\n")]);
    assert_eq!(
        folder
            .feed("window - b.csv --time t --within 0", "t\n9\n1.0\n")
            .rows(),
        ["1,1", "9,9"]
    );
    let query =
        "SELECT count(*) FROM window_join(a, b, time => 't', within => 0, b_sorted => true)";
    assert_eq!(
        folder
            .feed(
                &format!("sql --table a=- --table b=b.csv \"{query}\""),
                "t\n9\n1\n"
            )
            .rows(),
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
            .write_all(
                b"id,t,kind\n1,10,ask\n1,11,reply\n2,12,ask\n3,30,ask\n4,40,ask\n0,41,noise\n",
            )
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
    let (folder, log) = (
        Folder::new(&[]),
        "t,kind\n10,ask\n8,reply\n20,ask\n17,reply\n",
    );
    for rows in [1, 3, 8192] {
        let ran = folder.feed(&format!("{join} --lateness 2 --batch-size {rows}"), log);
        assert_eq!(ran.rows(), ["10,ask,8,reply,matched", ",,17,reply,late"]);
    }
    folder
        .feed(&format!("{join} --sorted"), log)
        .fails(1, &["out of order", "a filter drops", "--lateness"]);
}

#[test]
fn the_backlog_of_a_shared_pipe_spills() {
    let log = (0..40_000).fold("t,text\n".to_owned(), |log, t| {
        log + &format!("{t},{t:0100}\n")
    });
    let folder = Folder::new(&[("log.csv", &log)]);
    // B keeps no row, and its watermark stays behind all of A.
    let join = "timejoin window - - --b-where 't < 0' --time t --within 1 --a-lateness 0 --b-lateness 99999 --how anti --memory-limit 4M < log.csv";
    assert!(Ran::of(folder.shell(join).spawn().unwrap()).ok().out == log);
    Ran::of(
        folder
            .shell(&format!("TMPDIR=/nowhere {join}"))
            .spawn()
            .unwrap(),
    )
    .fails(1, &["/nowhere", "TMPDIR"]);
}

const IDLE_LEFT_JOIN: &str =
    "window a b --time t --within 1 --sorted --idle-timeout 200ms --how left";

#[test]
fn a_pipe_with_declared_types_falls_idle_before_its_first_row() {
    let query = "SELECT * FROM window_join(a, b, time => 't', within => 1, sorted => true, how => 'left', idle_timeout => INTERVAL '200 milliseconds')";
    for (arguments, at_first, later) in [
        (
            format!("{IDLE_LEFT_JOIN} --b-schema 't BIGINT, v TEXT'"),
            "",
            "v,t\ny,21\n",
        ),
        (
            format!("{IDLE_LEFT_JOIN} --b-schema 't BIGINT, v TEXT'"),
            "",
            "{\"t\": 21, \"v\": \"y\"}\n",
        ),
        (
            format!("{IDLE_LEFT_JOIN} --b-schema 't BIGINT, v TEXT'"),
            "t,v\n",
            "21,y\n",
        ),
        (
            format!("{IDLE_LEFT_JOIN} --b-schema 't BIGINT'").replace("200ms", "2s"),
            "t,v\n",
            "21,y\n",
        ),
        (
            format!("sql --table a=a --table b=b --schema 't BIGINT, v TEXT' \"{query}\""),
            "",
            "t,v\n21,y\n",
        ),
    ] {
        let folder = Folder::new(&[]);
        let (mut child, [mut b, mut a]) = with_pipes(&folder, &arguments);
        let mut printed = Lines::of(child.stdout.take()).skip(1);
        b.write_all(at_first.as_bytes()).unwrap();
        a.write_all(b"t,v\n10,w\n20,x\n").unwrap();
        assert_eq!(printed.next().unwrap(), "10,w,,", "{arguments}");
        b.write_all(later.as_bytes()).unwrap();
        assert_eq!(printed.next().unwrap(), "20,x,21,y", "{arguments}");
        drop((a, b));
        Ran::of(child).ok();
    }
}

#[test]
fn a_column_that_a_silent_pipe_turns_out_to_have_is_not_dropped() {
    let folder = Folder::new(&[]);
    let (mut child, [mut b, mut a]) =
        with_pipes(&folder, &format!("{IDLE_LEFT_JOIN} --b-schema 't BIGINT'"));
    a.write_all(b"t\n10\n20\n").unwrap();
    let mut printed = Lines::of(child.stdout.take());
    assert_eq!(printed.nth(1).unwrap(), "10,");
    b.write_all(b"t,v\n21,y\n").unwrap();
    Ran::of(child).fails(1, &["b has a column 'v'", "--schema"]);
}

#[test]
fn without_types_the_run_says_what_it_waits_for() {
    let folder = Folder::new(&[]);
    let (mut child, [b, mut a]) = with_pipes(&folder, &format!("{IDLE_LEFT_JOIN} --quiet"));
    a.write_all(b"t\n10\n").unwrap();
    let told =
        Lines::of(child.stderr.take()).find(|line| line.contains("waiting for the first row of b"));
    assert!(told.unwrap().contains("--schema"));
    drop((a, b));
    Ran::of(child);
}

#[tokio::test]
async fn a_stuck_clock_is_told_and_a_stopped_run_accounts_for_every_row() {
    // Under `nohup` the command would inherit that hangups are ignored. A handler is not inherited.
    let _handler = unix::signal(unix::SignalKind::hangup()).unwrap();
    let folder = Folder::new(&[]);
    let (mut child, [mut b, mut a]) = with_pipes(
        &folder,
        "window a b --time t --within 1 --lateness 5 --batch-size 2",
    );
    let mut told = Lines::of(child.stderr.take());
    b.write_all(b"t\n10\n30\n41\n").unwrap();
    let rows: String = [10, 20, 1, 35]
        .into_iter()
        .chain(100..130)
        .map(|t| format!("{t}\n"))
        .collect();
    a.write_all(format!("t\n{rows}").as_bytes()).unwrap();
    let warning = told.next().unwrap();
    assert!(
        ["stuck", "behind B (b)", "still at 36", "--idle-timeout"]
            .iter()
            .all(|part| warning.contains(part)),
        "{warning}"
    );

    signal(child.id(), "HUP");
    assert_eq!(Ran::of(child).rows(), ["10,10"]);
    assert_eq!(
        told.collect::<Vec<_>>(),
        [
            "1 pair",
            "A (a): 16 rows, 1 matched, 1 unmatched, 1 late, 13 still waiting",
            "B (b): 3 rows, 1 matched, 1 unmatched, 1 still waiting",
            "a: 18 more rows read, and still waiting for their turn",
        ]
    );
}

#[test]
fn a_failed_live_run_has_a_summary_too() {
    let folder = Folder::new(&[("b.csv", "t\n1\n")]);
    let ran = folder.feed(
        "window - b.csv --time t --within 0 --sorted --schema 't BIGINT'",
        "t\n1\n5\nsoon\n",
    );
    ran.fails(1, &["1 pair", "2 rows, 1 matched", "'soon'"]);
}

#[cfg(target_os = "linux")]
#[test]
fn under_nohup_a_hangup_is_still_ignored() {
    let folder = Folder::new(&[("b.csv", "t\n0\n")]);
    let mut child = folder
        .shell("trap '' HUP; exec timejoin temporal - b.csv --time t --sorted")
        .spawn()
        .unwrap();
    let (mut input, mut printed) = (child.stdin.take().unwrap(), Lines::of(child.stdout.take()));
    input.write_all(b"t\n1\n").unwrap();
    assert_eq!(printed.nth(1).unwrap(), "1,0");
    signal(child.id(), "HUP");
    std::thread::sleep(std::time::Duration::from_millis(300));
    input.write_all(b"2\n").unwrap();
    assert_eq!(printed.next().unwrap(), "2,0");
    drop(input);
    Ran::of(child).ok();
}

#[test]
fn a_declared_dotted_name_reaches_into_live_json() {
    let folder = Folder::new(&[("b.csv", "t\n1\n")]);
    let command = "temporal - b.csv --a-time at.t --b-time t --a-sorted --a-schema 'user.id BIGINT, at.t BIGINT'";
    let ran = folder.feed(command, "{\"user\": {\"id\": 7}, \"at\": {\"t\": 2}}\n");
    assert_eq!(ran.ok().out, "at.t,user.id,t\n2,7,1\n");
}
