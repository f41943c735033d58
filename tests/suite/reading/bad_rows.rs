//! `--bad-rows` sets aside each row that cannot be read, and counts it as invalid.

use crate::process::Folder;

const A: &str = "t,n,note\n1,1,fine\nTotal,2,no time\n3,3\n4,\"x\",no number\n5,5,too,many\n6,6,\"two\nlines\"\n7,7,\"open\n8,8,fine\n";
const JOIN: &str = "b.csv --time t --within 0 --a-schema 'n INT' --how left";

fn entries(folder: &Folder, name: &str) -> Vec<[String; 4]> {
    let entry = |line| {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        ["input", "place", "raw", "cause"].map(|field| entry[field].as_str().unwrap().to_owned())
    };
    folder.read(name).lines().map(entry).collect()
}

#[test]
fn the_same_rows_are_set_aside_whole_and_live() {
    let folder = Folder::new(&[
        ("a.csv", A),
        ("b.csv", "t\n1\n"),
        ("whole.jsonl", "from an earlier run\n"),
    ]);
    folder
        .run(&format!("window a.csv {JOIN}"))
        .fails(1, &["a.csv, line 4", "'3,3'", "--bad-rows"]);
    let whole = folder.run(&format!("window a.csv {JOIN} --bad-rows whole.jsonl"));
    let live = folder.feed(
        &format!("window - {JOIN} --bad-rows live.jsonl --sorted"),
        A,
    );
    for (ran, file, input) in [
        (whole, "whole.jsonl", "a.csv"),
        (live, "live.jsonl", "standard input"),
    ] {
        assert!(
            ran.err
                .contains("8 rows, 1 matched, 2 unmatched, 5 invalid"),
            "{}",
            ran.err
        );
        assert_eq!(
            ran.ok().out,
            "tA,n,note,tB\n1,1,fine,1\n6,6,\"two\nlines\",\n8,8,fine,\n"
        );
        let expected = [
            ("line 3", "Total,2,no time", "column 't': 'Total'"),
            ("line 4", "3,3", "'3,3' has 2 cells"),
            ("line 5", "4,\"x\",no number", "column 'n': 'x'"),
            ("line 6", "5,5,too,many", "'5,5,too,many' has 4 cells"),
            ("line 9", "7,7,\"open", "a quote opens"),
        ];
        assert_eq!(entries(&folder, file).len(), expected.len());
        for (entry, (place, raw, cause)) in entries(&folder, file).into_iter().zip(expected) {
            assert_eq!(entry[..3], [input, place, raw]);
            assert!(entry[3].starts_with(cause), "{entry:?}");
        }
    }
    // What a pipe has sent cannot be had again.
    folder
        .run(&format!("window - {JOIN} --bad-rows live.jsonl --sorted"))
        .fails(2, &["--force"]);
}

#[test]
fn a_row_is_set_aside_once_whichever_columns_are_read() {
    let folder = Folder::new(&[(
        "a.jsonl",
        "{\"t\": 1, \"n\": 1}\n{\"t\": 2,\n{\"t\": 3, \"n\": \"x\"}\n",
    )]);
    let query = "SELECT count(*) FROM window_join(a, a, time => 't', within => 0)";
    let ran = folder.run(&format!(
        "sql --table a=a.jsonl --schema 'n INT' --bad-rows a=bad.jsonl \"{query}\""
    ));
    assert!(
        ran.err
            .contains("B (a): 3 rows, 1 matched, 0 unmatched, 2 invalid"),
        "{}",
        ran.err
    );
    assert_eq!(ran.rows(), ["1"]);
    assert_eq!(entries(&folder, "bad.jsonl").len(), 2);
}

#[test]
fn a_job_lists_a_bad_row_once_however_often_it_runs() {
    for order in ["", "--sorted"] {
        let folder = Folder::new(&[("a.csv", "t,n\n1,1\n2\n"), ("b.csv", "t\n1\n")]);
        let job =
            format!("window a.csv b.csv --time t --within 0 {order} --checkpoint state -o out.csv");
        folder.run(&job).fails(1, &["line 3", "--bad-rows"]);
        for finish in ["", "--finish", "--finish"] {
            folder
                .run(&format!("{job} --a-bad-rows bad.jsonl {finish}"))
                .ok();
            assert_eq!(entries(&folder, "bad.jsonl").len(), 1);
        }
        assert_eq!(folder.read("out.csv"), "tA,n,tB\n1,1,1\n");
    }
}

#[test]
fn the_advice_on_an_arrival_that_cannot_be_read_works() {
    let folder = Folder::new(&[
        ("a.csv", "t,seen\n1,1\n2,oops\n3,3\n"),
        ("b.csv", "t,seen\n1,1\n2,2\n3,3\n"),
    ]);
    let join = "window a.csv b.csv --time t --within 0 --arrival seen";
    folder
        .run(join)
        .fails(1, &["a.csv, line 3", "'oops'", "--schema", "--bad-rows"]);
    let ran = folder.run(&format!(
        "{join} --schema 'seen BIGINT' --bad-rows bad.jsonl"
    ));
    assert_eq!(ran.ok().out, "tA,seenA,tB,seenB\n1,1,1,1\n3,3,3,3\n");
    assert_eq!(entries(&folder, "bad.jsonl")[0][2], "2,oops");
}
