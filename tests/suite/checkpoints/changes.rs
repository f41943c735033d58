//! Types widen, columns come and go, and options change, and the job goes on.

use crate::process::Folder;

const JOB: &str =
    "window a.csv b.csv --key key --time t --lateness 0 --checkpoint state -o out.csv";

/// The rows of a job whose two files gain these lines between its two runs.
#[track_caller]
fn rows_after(job: &str, first: [&str; 2], then: [&str; 2], flags: &str) -> String {
    let folder = Folder::new(&[("a.csv", first[0]), ("b.csv", first[1])]);
    folder.run(job).ok();
    folder.append("a.csv", then[0]);
    folder.append("b.csv", then[1]);
    folder.run(&format!("{job} {flags} --finish")).ok();
    folder.sorted_rows("out.csv")
}

#[test]
fn a_waiting_key_is_what_was_typed_once_its_column_is_text() {
    let job = format!("{JOB} --within 9");
    for (waiting, other, odd) in [
        ("7", "07", "007"),
        ("2.10", "2.1", "2.10.1"),
        ("TRUE", "true", "maybe"),
        ("2026-03-01", "2026-03-01 00:00", "soon"),
    ] {
        // The column of A widens, and so B's waiting keys are compared as they were typed too.
        let first = [
            format!("key,t\n{waiting},-20\n{waiting},1\n"),
            format!("key,t\n{waiting},-10\n{waiting},2\n{waiting},3\n"),
        ];
        let then = [format!("{odd},1\n{other},4\n{waiting},5\n"), String::new()];
        let rows = rows_after(&job, [&first[0], &first[1]], [&then[0], &then[1]], "");
        assert_eq!(rows, format!("{waiting},1,2 {waiting},5,3"));
    }
}

#[test]
fn a_time_gets_finer_while_rows_wait() {
    let rows = rows_after(
        &format!("{JOB} --within 2"),
        ["key,t\nk,1\nk,10\n", "key,t\nk,2\nj,11\n"],
        ["k,10.25\nk,9.5\n", "k,12.25\n"],
        "",
    );
    assert_eq!(rows, "k,1,2 k,10.25,12.25");
    let days = [
        "key,t\nk,2026-03-01\nk,2026-03-03\n",
        "key,t\nj,2026-03-04\n",
    ];
    let rows = rows_after(
        &format!("{JOB} --within 36h"),
        days,
        ["", "k,2026-03-04 11:30\n"],
        "",
    );
    assert_eq!(rows, "k,2026-03-03,2026-03-04T11:30:00");
}

#[test]
fn a_time_beyond_nanoseconds_is_one_more_wrong_clock() {
    let first = [
        "key,t\nk,2026-03-01 12:00\nk,2026-03-01 12:01\n",
        "key,t\nk,2026-03-01 12:00\n",
    ];
    let then = [
        "k,9999-12-31 00:00\nk,0001-01-01 00:00\nk,2026-03-01 12:02\n",
        "k,2026-03-01 12:01\nk,2026-03-01 12:02\n",
    ];
    assert_eq!(
        rows_after(&format!("{JOB} --within 0s"), first, then, "")
            .split(' ')
            .count(),
        3
    );
}

#[test]
fn summaries_widen_with_their_column() {
    let job = "aggregate a.csv b.csv --time t --upper 0 --sorted --checkpoint state -o out.csv \
               --aggregates 'sum(x) AS s, avg(x) AS m, max(x) AS top, count(DISTINCT x) AS kinds, median(x) AS mid, count(*) AS n'";
    for (earlier, later, wanted) in [
        ("10", "0.5", "20.5,5.125,10,3,5.25,4"),
        ("10", "5e-1", "20.5,5.125,10.0,3,5.25,4"),
        (
            "1.25",
            "0.125000000001",
            "2.625000000001,0.65625000000025,1.25,3,0.6875000000005,4",
        ),
    ] {
        let first = format!("t,x\n1,{earlier}\n2,{earlier}\n3,0\n");
        let rows = rows_after(job, ["t\n9\n", &first], ["", &format!("4,{later}\n")], "");
        assert_eq!(rows, format!("9,{wanted}"));
    }
    assert_eq!(
        rows_after(job, ["t\n9\n", "t,x\n1,\n2,\n3,\n"], ["", "4,2.5\n"], ""),
        "9,2.5,2.5,2.5,1,2.5,4"
    );
}

#[test]
fn a_cell_that_the_query_cannot_take_is_a_bad_row() {
    let job = "aggregate a.csv b.csv --time t --within 9 --sorted --aggregates 'sum(x) AS s' --checkpoint state -o out.csv";
    for (way_on, invalid) in [("--bad-rows bad.jsonl", true), ("--null pending", false)] {
        let folder = Folder::new(&[("a.csv", "t\n5\n"), ("b.csv", "t,x\n1,1\n")]);
        folder.run(job).ok();
        folder.append("b.csv", "2,pending\n3,2.5\n");
        folder
            .run(job)
            .fails(1, &["line 3", "pending", "--bad-rows", "--null"]);
        let ran = folder.run(&format!("{job} {way_on} --finish")).ok();
        assert_eq!(
            (folder.sorted_rows("out.csv"), ran.err.contains("1 invalid")),
            ("5,3.5".into(), invalid)
        );
    }
}

#[test]
fn columns_stay_under_their_header_when_a_new_one_takes_their_name() {
    let folder = Folder::new(&[("a/1.csv", "t,x\n1,a1\n2,a2\n"), ("b/1.csv", "t,y\n1,b1\n")]);
    let job = "window a b --time t --within 0 --lateness 0 --condition \"y <> ''\" --checkpoint state -o out.csv --late late.csv";
    folder.run(job).ok();
    folder.write("b/2.csv", "x,t,y\nother,2,b2\nother,3,b3\nother,0,late\n");
    // A `y` of its own would make the condition ambiguous.
    folder.write("a/2.csv", "t,y\n3,mine\n");
    let ran = folder.run(&format!("{job} --finish")).ok();
    assert_eq!(
        folder.read("out.csv"),
        "tA,x,tB,y\n1,a1,1,b1\n2,a2,2,b2\n3,,3,b3\n"
    );
    assert_eq!(
        folder.read("late.csv"),
        "side,reason,t,x,y\nB,late,0,,late\n"
    );
    assert!(
        ["'xB'", "the new 'y' is left out"]
            .iter()
            .all(|words| ran.err.contains(words)),
        "{}",
        ran.err
    );
}

#[test]
fn typed_files_widen_and_gain_columns_in_a_folder_of_output() {
    for format in ["parquet", "arrow"] {
        let folder = Folder::new(&[("b.csv", "t\n1\n2\n3\n")]);
        let lines = format!(
            "mkdir a; add() {{ timejoin sql \"SELECT $2\" -o a/$1.{format}; job; }}
             add 1 '1::int AS t, 5::int AS x, 1 AS gone'; add 2 \"2 AS t, 5.5::decimal(9,1) AS x, 'n' AS new\"; add 3 '3 AS t'
             job --finish; timejoin sql --table o=out 'SELECT \"tA\", x, gone, new FROM o ORDER BY 1'"
        );
        let rows = folder
            .with_job(
                "window a b.csv --time t --within 0 --a-sorted --checkpoint state -o out/",
                &lines,
            )
            .rows();
        assert_eq!(rows, ["1,5.0,1,", "2,5.5,,n", "3,,,"], "{format}");
    }
}

#[test]
fn options_for_reading_hold_for_what_is_read_from_then_on() {
    let job = format!("{JOB} --within 1h");
    let zoneless = [
        "key,t\nk,2026-03-01 09:00\nk,2026-03-01 12:00\n",
        "key,t\nj,2026-03-01 12:10\nj,2026-03-01 12:11\n",
    ];
    let rows = rows_after(
        &job,
        zoneless,
        ["", "k,2026-03-01T11:30:00Z\n"],
        "--timezone Europe/Berlin",
    );
    assert_eq!(
        rows,
        "k,2026-03-01T12:00:00+01:00,2026-03-01T12:30:00+01:00"
    );
    let rows = rows_after(
        &job,
        zoneless,
        ["", "k,01/03/2026 12:30\n"],
        "--time-format day-first",
    );
    assert_eq!(rows, "k,2026-03-01T12:00:00,2026-03-01T12:30:00");
    let rows = rows_after(
        &format!("{JOB} --within 5"),
        ["key,t\n7,1\n", "key,t\n8,2\n"],
        ["", "007,3\n"],
        "--schema 'key DECIMAL(9)'",
    );
    assert_eq!(rows, "7,1,3");
}

#[test]
fn options_are_compared_by_value() {
    let folder = Folder::new(&[("a.csv", "key,t,x\nk,1,1\n"), ("b.csv", "key,t,x\nk,2,1\n")]);
    let job = "window a.csv b.csv --checkpoint state -o out.csv";
    for options in [
        "--key key --time t --time-unit s --within 60 --sorted --condition 'a.x=b.x' --where 'x>0'",
        "--a-key key --b-key key --time t --a-time-unit s --b-time-unit s --within 1m --sorted --condition 'a.x = b.x' --a-where 'x > 0' --b-where 'x > 0'",
        "--key key --time t --time-unit s --lower -60000ms --upper 1m --a-sorted --b-lateness 5s --how inner --policy nearest_waiting --condition 'A.X = B.X' --where 'x > 0'",
        "--key key --time t --time-unit s --within 60s --lateness 1ms --max-jump 1h --idle-timeout 1m --condition 'a.x = b.x' --where 'x > 0' --late late.csv --keep-formulas --finish",
    ] {
        folder.run(&format!("{job} {options}")).ok();
    }
    assert_eq!(folder.sorted_rows("out.csv"), "k,1,1,2,1");
}

#[test]
fn a_finished_job_keeps_no_cell_and_only_its_owner_can_read_it() {
    let folder = Folder::new(&[
        ("a.csv", "key,t,x\n1,1,1\n2,2,2\n3,3,secret\n"),
        ("b.csv", "key,t\n1,50\n"),
    ]);
    let job = "window a.csv b.csv --key key --time t --within 99 --sorted --checkpoint state -o out.jsonl";
    let ran = folder.with_job(job, "umask 022; mkdir state; job; find state -perm /077; grep -qr secret state; job --finish; ! grep -r secret state");
    assert_eq!(ran.ok().out, "");
}
