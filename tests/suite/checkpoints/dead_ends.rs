//! Each error that a job can meet names a way on. These take that way, and check the rows.
//!
//! Putting back what has changed is the way on from the errors in `refusals`, and a full disk is in `crashes`.

use crate::process::Folder;

const JOB: &str = "window a.csv b.csv --time t --within 0 --sorted --checkpoint state -o out.csv";
const IN_A_FOLDER: &str =
    "window logs b.csv --time t --within 0 --sorted --checkpoint state -o out.csv";

/// After a first run over the row at time 1, `trouble` makes the job fail with these words, and `way_on` gets it past
/// that. Returns the folder of the finished job.
#[track_caller]
fn got_past(job: &str, trouble: &str, words: &[&str], way_on: &str) -> Folder {
    let first = "t,x\n1,a\n";
    let folder = Folder::new(&[
        ("a.csv", first),
        ("logs/1.csv", first),
        ("b.csv", "t\n1\n2\n3\n4\n"),
    ]);
    folder.run(job).ok();
    let failed = folder.with_job(job, &format!("{trouble}\njob"));
    let status = failed.status.filter(|status| *status != 0).unwrap_or(1);
    failed.fails(status, words);
    folder.with_job(job, &format!("{way_on} --finish")).ok();
    folder
}

#[test]
fn a_row_that_cannot_be_read_is_set_aside_or_mended() {
    for (line, words) in [
        ("torn", "has 1 cell"),
        ("2,too,many", "has 3 cells"),
        ("soon,b", "--bad-times"),
        ("2,\\0\\0\\0", "zero byte"),
        ("2,é\\xc3", "UTF-8"),
    ] {
        let trouble = format!("printf '2,é\\n' >> a.csv; job; printf '{line}\\n3,c\\n' >> a.csv");
        for way_on in [
            "job --bad-rows bad.jsonl; job --bad-rows bad.jsonl",
            "sed -i 4d a.csv; job",
        ] {
            let folder = got_past(JOB, &trouble, &["line 4", words, "--bad-rows"], way_on);
            assert_eq!(folder.sorted_rows("out.csv"), "1,a,1 2,é,2 3,c,3", "{line}");
            assert!(way_on.starts_with("sed") || folder.read("bad.jsonl").lines().count() == 1);
        }
    }
}

#[test]
fn the_flags_for_reading_that_an_error_names_are_taken() {
    for (line, flag, rows) in [
        ("2", "--short-rows", "1,a,1 2,,2 3,c,3"),
        ("soon,b", "--bad-times invalid", "1,a,1 3,c,3"),
    ] {
        let trouble = format!("printf '{line}\\n3,c\\n' >> a.csv");
        let folder = got_past(JOB, &trouble, &[flag], &format!("job {flag}; job {flag}"));
        assert_eq!(folder.sorted_rows("out.csv"), rows);
    }
}

#[test]
fn a_row_out_of_order_gets_a_lateness() {
    let way_on = "timejoin window a.csv b.csv --time t --within 0 --lateness 1 --checkpoint state -o out.csv";
    let folder = got_past(
        JOB,
        "printf '3,c\\n2,b\\n' >> a.csv",
        &["out of order", "--lateness"],
        way_on,
    );
    assert_eq!(folder.sorted_rows("out.csv"), "1,a,1 2,b,2 3,c,3");
}

#[test]
fn rows_that_are_gone_are_accepted_once() {
    for (job, trouble, words, rows) in [
        (
            JOB,
            "printf 't,x\\n3,c\\n' > a.csv",
            "lines from 3 on",
            "1,a,1 3,c,3",
        ),
        (JOB, "rm a.csv", "is missing", "1,a,1"),
        (
            JOB,
            "echo 2,b >> a.csv; job; sed -i s/2,b/2,edited/ a.csv; echo 3,c >> a.csv",
            "above its line 4",
            "1,a,1 2,b,2 3,c,3",
        ),
        (
            IN_A_FOLDER,
            "printf 't,x\\n3,c\\n' > logs/1.csv",
            "content has changed",
            "1,a,1 3,c,3",
        ),
        (
            IN_A_FOLDER,
            "printf 2,half >> logs/1.csv; job; rm logs/1.csv; printf 't,x\\n3,c\\n' > logs/2.csv",
            "is missing",
            "1,a,1 3,c,3",
        ),
    ] {
        let way_on = format!("job --accept-gap 2> told; grep -q 'warning.*{words}' told; job");
        assert_eq!(
            got_past(job, trouble, &[words, "--accept-gap"], &way_on).sorted_rows("out.csv"),
            rows,
            "{trouble}"
        );
    }
}

#[test]
fn an_output_that_is_gone_is_begun_anew() {
    let trouble = "echo 2,b >> a.csv";
    let folder = got_past(
        JOB,
        &format!("{trouble}; job; echo edited > out.csv"),
        &["--accept-gap"],
        "mv out.csv old; job --accept-gap; job",
    );
    assert_eq!(folder.read("out.csv"), "tA,x,tB\n2,b,2\n");

    let job = JOB.replace("out.csv", "out/ --format csv");
    let folder = got_past(
        &job,
        &format!("{trouble}; job; rm out/*; echo 3,c >> a.csv"),
        &["missing", "--accept-gap"],
        "job --accept-gap; job",
    );
    assert_eq!(folder.rows_in("out"), ["2,b,2", "3,c,3", "tA,x,tB"]);

    let job = format!("{JOB} --bad-rows bad.jsonl");
    let folder = got_past(
        &job,
        "echo torn >> a.csv; job; rm bad.jsonl; echo again >> a.csv",
        &["bad.jsonl", "--accept-gap"],
        "job --accept-gap; job",
    );
    assert!(
        folder.read("bad.jsonl").contains("again") && !folder.read("bad.jsonl").contains("torn")
    );
}

#[test]
fn a_file_that_is_no_part_of_the_table_is_moved_away() {
    for (make, words) in [
        (
            "printf 'other,columns\\nx,5\\n' > logs/odd",
            "shares no column",
        ),
        (
            "timejoin sql 'SELECT 2 AS t' --format parquet -o logs/odd",
            "move it away",
        ),
    ] {
        let trouble = format!("{make}; printf 't,x\\n3,c\\n' > logs/3.csv");
        let folder = got_past(
            IN_A_FOLDER,
            &trouble,
            &["logs/odd", words],
            "rm logs/odd; job",
        );
        assert_eq!(folder.sorted_rows("out.csv"), "1,a,1 3,c,3");
    }
}

#[test]
fn a_file_that_breaks_off_stops_only_the_finish() {
    let trouble = "printf 't,x\\n2,b\\n' | gzip | head -c -4 > logs/2.csv.gz; job; job --finish";
    let folder = got_past(
        IN_A_FOLDER,
        trouble,
        &["2.csv.gz breaks off", "--accept-gap"],
        "rm logs/2.csv.gz; job --accept-gap",
    );
    assert_eq!(folder.sorted_rows("out.csv"), "1,a,1 2,b,2");
}

#[test]
fn a_typed_file_whose_type_the_query_cannot_take_is_written_again() {
    let folder = Folder::new(&[("b.csv", "t\n1\n2\n"), ("logs/.keep", "")]);
    let write =
        |number, time| format!("timejoin sql \"SELECT {time} AS t\" -o logs/{number}.parquet");
    let failed = folder.with_job(
        IN_A_FOLDER,
        &format!("{}; job; {}; job", write(1, "1"), write(2, "'two'")),
    );
    failed.fails(1, &["2.parquet", "cannot take", "--accept-gap"]);
    folder
        .with_job(
            IN_A_FOLDER,
            &format!("{}; job --accept-gap --finish", write(2, "2")),
        )
        .ok();
    assert_eq!(folder.sorted_rows("out.csv"), "1,1 2,2");
}

#[test]
fn a_row_on_which_an_expression_fails_is_read_otherwise() {
    let job = format!("{JOB} --a-where \"x = 'a' OR CAST(x AS INT) > 0\"");
    let folder = got_past(
        &job,
        "printf '2,?\\n3,5\\n' >> a.csv",
        &["mend that row", "--null"],
        "job --null '?'",
    );
    assert_eq!(folder.sorted_rows("out.csv"), "1,a,1 3,5,3");
}

#[test]
fn options_for_reading_that_the_saved_rows_do_not_fit_are_left_out() {
    let job = "window a.csv b.csv --time t --within 9 --a-sorted --checkpoint state -o out.csv";
    for (flags, words) in [
        ("--a-schema 'x BIGINT'", "cannot have column 'x'"),
        ("--b-null 1", "other rows than the job has had"),
    ] {
        let folder = Folder::new(&[("a.csv", "t,x\n2,a\n3,b\n"), ("b.csv", "t\n1\n7\n")]);
        folder.run(job).ok();
        let failed = folder.run(&format!("{job} {flags} --finish"));
        assert!(
            failed.status != Some(0) && failed.err.contains(words),
            "{}",
            failed.err
        );
        folder.run(&format!("{job} --finish")).ok();
        assert_eq!(folder.sorted_rows("out.csv"), "2,a,1 3,b,7");
    }
}

#[test]
fn a_zone_that_is_given_later_does_not_move_the_windows() {
    let first = "t\n2026-03-01T22:30:00Z\n";
    let folder = Folder::new(&[("a.csv", first), ("b.csv", first)]);
    let job = "tumbling a.csv b.csv --time t --size 1d --sorted --checkpoint state -o out.csv";
    folder
        .with_job(job, "job; echo 2026-03-02 00:30 >> a.csv; job")
        .fails(1, &["--timezone"]);
    folder
        .run(&format!("{job} --timezone Europe/Berlin"))
        .fails(1, &["--window-zone UTC"]);
    folder
        .run(&format!(
            "{job} --timezone Europe/Berlin --window-zone UTC --finish"
        ))
        .ok();
    assert_eq!(folder.read("out.csv").lines().count(), 3);
}
