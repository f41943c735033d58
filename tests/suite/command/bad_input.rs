//! A clear error, the right exit status, and no damage.

use arrow::array::RecordBatch;
use arrow::ipc::writer::StreamWriter;

use crate::process::{FLIGHTS, Folder, Ran};
use crate::support::tables::{times, write_parquet};

#[test]
fn bad_usage_is_status_2_and_bad_data_is_1() {
    let folder = Folder::new(&[
        ("a.csv", "key,t,flag\nk,9,true\nk,3,false\n"),
        ("b.csv", "key,t,flag\n1,5,2026-01-01\n"),
        ("cut.csv", "key,t,v\nk,1,x\nk,2"),
        ("quote.csv", "key,t\nk,1\n\"k,2\nk,3\n"),
        ("cut.jsonl", "{\"t\": 1}\n{\"t\": 2"),
        ("empty.csv", ""),
        ("bad.log", "A k 1 a\nB k soon b\n"),
    ]);
    folder.write(
        "cut.parquet",
        &std::fs::read("data/flights/weather.parquet").unwrap()[..900],
    );
    let join = |files: &str, options: &str| {
        folder.run(&format!("window {files} --time t --within 5 {options}"))
    };
    join("a.csv nowhere.csv", "").fails(1, &["nowhere.csv"]);
    join("a.csv 'none/*.csv'", "").fails(1, &["no data file matches none/*.csv"]);
    join("a.csv cut.parquet", "").fails(1, &["cut.parquet", "cut off"]);
    join("a.csv cut.csv", "").fails(1, &["cut.csv, line 3", "--short-rows"]);
    join("a.csv quote.csv", "").fails(1, &["quote.csv, line 3", "never closes"]);
    join("a.csv cut.jsonl", "").fails(1, &["cut.jsonl, line 2"]);
    join("a.csv empty.csv", "").fails(1, &["empty.csv is empty"]);
    join("a.csv b.csv", "--sorted").fails(1, &["a.csv", "out of order", "row 2 has 3, after 9"]);
    join("a.csv b.csv", "--key id").fails(2, &["'id'", "key, t, flag"]);
    join("a.csv b.csv", "--key flag").fails(2, &["no common type", "Boolean", "Date32"]);
    join("a.csv b.csv", "--a-time flag").fails(2, &["'flag'", "must be a timestamp"]);
    join("a.csv b.csv", "--colour").fails(2, &["--colour"]);
    join("a.csv b.csv", "-o out.ods").fails(2, &["--format"]);
    // Options are checked before any data is read.
    join("nowhere.csv b.csv", "--size 1").fails(2, &["--size belongs to the tumbling join"]);
    folder
        .run("window nowhere.csv b.csv --time t --within -5")
        .fails(2, &["within", "negative"]);
    folder
        .run("replay --within 5 bad.log")
        .fails(1, &["bad.log, line 2", "soon"]);
    folder.run("sql 'SELEKT 1'").fails(2, &["SELEKT"]);
}

#[cfg(not(any(feature = "kafka", feature = "cluster")))]
#[test]
fn a_missing_feature_is_named() {
    Folder::new(&[])
        .run("sql --table a=kafka://127.0.0.1:1/topic 'SELECT 1'")
        .fails(2, &["the feature kafka"]);
    Folder::new(&[])
        .run("scheduler")
        .fails(2, &["--features cluster"]);
}

#[test]
fn a_failed_run_leaves_the_output_as_it_was() {
    let folder = Folder::new(&[("out/kept.csv", "precious")]);
    folder
        .run(&format!(
            "window {FLIGHTS} --within 15m --sorted -o out/kept.csv"
        ))
        .fails(1, &["out of order"]);
    let small_disk = format!(
        "trap '' XFSZ; ulimit -f 8; timejoin window {FLIGHTS} --within 15m -o out/kept.csv"
    );
    Ran::of(folder.shell(&small_disk).spawn().unwrap()).fails(1, &["cannot write out/kept.csv"]);
    assert_eq!(
        (
            folder.read("out/kept.csv").as_str(),
            folder.path().join("out").read_dir().unwrap().count()
        ),
        ("precious", 1)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    Folder::new(&[])
        .run(&format!("window {FLIGHTS} --within 15m > /dev/full"))
        .fails(1, &["No space left"]);
}

#[test]
fn head_ends_it_quietly() {
    let ran = Folder::new(&[])
        .run(&format!("interval {FLIGHTS} --within 7d | head -n 2"))
        .ok();
    assert_eq!((ran.out.lines().count(), ran.err.as_str()), (2, ""));
}

#[test]
fn a_failed_run_leaves_the_late_file_as_it_was() {
    let folder = Folder::new(&[("a.csv", "t\n9\n1\n"), ("late.csv", "precious")]);
    let join = "window_join(a, a, time => 't', within => 1, lateness => 0)";
    for arguments in [
        "window a.csv a.csv --time t --within 1 --lateness 0 > /dev/full".to_owned(),
        format!("sql --table a=a.csv \"SELECT * FROM {join}; SELECT 1 / 0\""),
    ] {
        folder
            .run(&format!("{arguments} --late late.csv"))
            .fails(1, &["error"]);
        assert_eq!(folder.read("late.csv"), "precious");
    }
}

#[test]
fn a_full_spill_disk_is_named() {
    let folder = Folder::new(&[("spill/.keep", "")]);
    let rows = "(SELECT value * 7919 % 99991 AS t, value AS n, repeat('x', 300) || value AS v FROM range(50000))";
    let waiting = rows.replace("value * 7919 % 99991", "value");
    for arguments in [
        format!("sql \"SELECT max(v) FROM temporal_join({rows}, (SELECT 0 AS t), time => 't')\""),
        format!(
            "sql \"SELECT max(v) FROM window_join({waiting}, (SELECT 99999 AS t), time => 't', within => 99999, sorted => true)\""
        ),
        format!(
            "sql \"SET datafusion.execution.sort_spill_reservation_bytes = 100000; SELECT * FROM {rows} ORDER BY t\""
        ),
        "sql --table t=- 'SELECT 1' < data/flights/jfk.csv".to_owned(),
    ] {
        let small_disk = format!(
            "trap '' XFSZ; ulimit -f 8; TMPDIR=$PWD/spill timejoin {arguments} --memory-limit 8M --batch-size 500 --threads 1"
        );
        Ran::of(folder.shell(&small_disk).spawn().unwrap())
            .fails(1, &["/spill: File too large", "TMPDIR"]);
    }
}

#[test]
fn an_error_in_a_script_names_its_statement() {
    for (second, status, cause) in [
        ("SELEKT 2", 2, "SELEKT"),
        ("SELECT nothing", 2, "nothing"),
        ("SELECT 1 / 0", 1, "zero"),
    ] {
        let folder = Folder::new(&[(
            "s.sql",
            &format!("SELECT 1;\n\n-- next\n{second};\nSELECT 3"),
        )]);
        folder
            .run("sql -f s.sql")
            .fails(status, &["error: statement 2, from line 4: ", cause]);
    }
}

#[test]
fn a_typed_file_with_one_name_twice_is_refused() {
    let (folder, column) = (Folder::new(&[]), times(vec![1]).column(0).clone());
    let batch = RecordBatch::try_from_iter([("t", column.clone()), ("t", column)]).unwrap();
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    folder.write("twice.arrow", writer.into_inner().unwrap());
    write_parquet(&folder.path().join("twice.parquet"), &batch);
    for name in ["twice.arrow", "twice.parquet"] {
        folder
            .run(&format!("sql --table t={name} 'FROM t'"))
            .fails(1, &[name, "two columns named 't'"]);
    }
}
