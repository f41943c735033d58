//! Reading stays within its limits, loses no value, and takes any path.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, RecordBatch, TimestampMillisecondArray, TimestampNanosecondArray, new_null_array,
};
use arrow::datatypes::DataType;
use datafusion_timejoin::{ReadOptions, open_table};
use futures::TryStreamExt;

use crate::process::{Folder, Ran};
use crate::support::tables::{session, times, write_parquet};

/// The file breaks off far behind the limit, so a reader that got there would say something else.
#[test]
fn a_checkpoint_reads_a_long_row_only_as_far_as_the_limit() {
    let folder = Folder::new(&[("b.csv", "t\n1\n")]);
    let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
    packed.write_all(b"t,v\n1,").unwrap();
    (0..100).for_each(|_| packed.write_all(&[b'z'; 1 << 20]).unwrap());
    packed.flush().unwrap();
    folder.write("a.csv.zst", packed.get_ref());
    folder
        .run("interval a.csv.zst b.csv --time t --within 1 --sorted --checkpoint state --finish -o out.csv")
        .fails(1, &["a.csv.zst, line 2", "limit of 64 MiB"]);
}

#[tokio::test]
async fn rows_of_very_many_empty_cells_come_in_batches_that_fit() {
    const COLUMNS: usize = 1500;
    let json =
        String::from_iter((0..COLUMNS).map(|n| format!("{{\"t\": {n}, \"field{n}\": \"x\"}}\n")));
    let folder = Folder::new(&[("a.jsonl", &json)]);
    let nulls = (0..COLUMNS).map(|n| (n.to_string(), new_null_array(&DataType::Int64, COLUMNS)));
    write_parquet(
        &folder.path().join("a.parquet"),
        &RecordBatch::try_from_iter(nulls).unwrap(),
    );
    assert!(folder.shell("mkfifo pipe").status().unwrap().success());
    let pipe = folder.path().join("pipe");
    let every_field =
        Vec::from_iter((0..COLUMNS).map(|n| format!("\"field{n}\": \"x\""))).join(",");
    std::thread::spawn(move || {
        std::fs::write(pipe, format!("{{\"t\": 0, {every_field}}}\n{json}"))
    });

    for (name, is_live) in [("a.jsonl", false), ("a.parquet", false), ("pipe", true)] {
        let (ctx, path) = (session(8192, 1), folder.path().join(name));
        let table = open_table(
            &ctx,
            path.to_str().unwrap(),
            &ReadOptions::new().live(is_live),
        )
        .await;
        let batches = ctx
            .read_table(table.unwrap())
            .unwrap()
            .execute_stream()
            .await
            .unwrap();
        let sizes =
            batches.map_ok(|batch| (batch.num_rows(), batch.num_rows() * batch.num_columns()));
        let (rows, cells): (Vec<_>, Vec<_>) = sizes.try_collect().await.unwrap();
        assert_eq!(rows.iter().sum::<usize>(), COLUMNS + usize::from(is_live));
        assert!(
            cells.iter().all(|cells| *cells < 600_000),
            "{name}: {cells:?}"
        );
    }
}

#[test]
fn json_whose_names_are_data_is_refused_until_they_stand_under_one_field() {
    let rows = |row: fn(usize) -> String| String::from_iter((0..5001).map(row));
    let folder = Folder::new(&[
        (
            "flat.jsonl",
            &rows(|n| format!("{{\"t\": {n}, \"field{n}\": 1}}\n")),
        ),
        (
            "nested.jsonl",
            &rows(|n| format!("{{\"t\": {n}, \"rest\": {{\"field{n}\": 1}}}}\n")),
        ),
    ]);
    let count = |file: &str| folder.run(&format!("sql --table a={file} 'SELECT count(*) FROM a'"));
    count("flat.jsonl").fails(
        1,
        &[
            "flat.jsonl, line 5001",
            "more than 5000 rows",
            "rest: del(.t)",
        ],
    );
    assert_eq!(count("nested.jsonl").rows(), ["5001"]);
}

#[test]
fn a_far_date_beside_nanoseconds_never_becomes_null() {
    let folder = Folder::new(&[("b.csv", "t\n1\n2\n")]);
    let ends: [ArrayRef; 2] = [
        Arc::new(TimestampNanosecondArray::from(vec![1])),
        Arc::new(TimestampMillisecondArray::from(vec![253_370_764_800_000])),
    ];
    for (t, until) in (1..).zip(ends) {
        let rows =
            RecordBatch::try_from_iter([("t", times(vec![t])["t"].clone()), ("until", until)]);
        write_parquet(
            &folder.path().join(format!("a/{t}.parquet")),
            &rows.unwrap(),
        );
    }
    for flags in ["", "--checkpoint state --finish"] {
        folder
            .run(&format!(
                "interval a b.csv --time t --within 0 --sorted -o out.csv {flags}"
            ))
            .fails(1, &["2.parquet", "'until'"]);
    }
    assert_eq!(
        folder.run("sql --table a=a 'SELECT sum(t) FROM a'").rows(),
        ["3"]
    );
}

/// While nobody reads the output, the command gets only a few MB into the file.
#[test]
fn a_file_that_shrinks_behind_standard_input_is_an_error() {
    let rows = String::from_iter((0..50_000).map(|n| format!("{n},{}\n", "x".repeat(1000))));
    let folder = Folder::new(&[("a.csv", &format!("t,v\n{rows}")), ("b.csv", "t\n1\n")]);
    let mut join = folder.start("interval - b.csv --time t --within 0 --sorted --how left < a.csv");
    join.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    folder.write("a.csv", "");
    Ran::of(join).fails(1, &["standard input", "it has changed"]);
}

#[test]
fn a_folder_that_cannot_be_looked_at_fails_a_glob_but_a_broken_link_does_not() {
    let folder = Folder::new(&[("logs/one/a.csv", "t\n1\n")]);
    let count = || folder.run("sql --table t='logs/*/*.csv' 'SELECT count(*) FROM t'");
    std::os::unix::fs::symlink("nowhere", folder.path().join("logs/broken")).unwrap();
    assert_eq!(count().rows(), ["1"]);
    std::os::unix::fs::symlink("two", folder.path().join("logs/two")).unwrap();
    count().fails(1, &["cannot read logs/two"]);
}

#[test]
fn a_path_may_hold_any_character() {
    let folder = Folder::new(&[]);
    for name in [
        "a\tb",
        "a\nb",
        "a\x7f\x01 ~b",
        "a%09b",
        "a#1",
        "a[1]*?",
        "a\\b",
    ] {
        for format in ["parquet", "csv", "arrow"] {
            let file = format!("{format}{name}/{name}");
            folder.write(&file, "");
            folder
                .run(&format!(
                    "sql --format {format} -o '{file}' 'SELECT 7 AS t'"
                ))
                .ok();
            let join = format!("window '{file}' '{format}{name}' --time t --within 1");
            assert_eq!(folder.run(&join).rows(), ["7,7"], "{file:?}");
            if format == "parquet" {
                folder
                    .run(&format!(
                        "{join} --sorted --checkpoint 'state{name}' --finish -o 'out{name}.csv'"
                    ))
                    .ok();
                assert_eq!(folder.read(&format!("out{name}.csv")), "tA,tB\n7,7\n");
            }
        }
    }

    // By their bytes these are in this order, and row order follows the paths.
    for (t, name) in (0..).zip([&b"a\t"[..], b"a ", b"a!", b"a~", b"a\xc3\xa9", b"a\xff"]) {
        write_parquet(
            &folder.path().join("bytes").join(OsStr::from_bytes(name)),
            &times(vec![t]),
        );
    }
    assert_eq!(
        folder
            .run("window bytes bytes --time t --within 0 --sorted")
            .rows()
            .len(),
        6
    );
    folder
        .run("sql \"COPY (SELECT 1 AS t) TO 'c\td.parquet'\"")
        .ok();
    assert_eq!(
        folder
            .run("sql --table 'c=c\td.parquet' 'SELECT t FROM c'")
            .rows(),
        ["1"]
    );
}
