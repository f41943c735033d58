//! Files as people save them.

use crate::process::Folder;

#[test]
fn a_doubtful_time_is_named_with_the_flag_that_settles_it() {
    let long = (0..60_000).fold("t,v\n".to_owned(), |text, n| {
        text + &format!("2026-02-01 10:00:00,{n}\n")
    }) + "2026-02-30 10:00:00,x\n";
    let folder = Folder::new(&[
        ("long.csv", &long),
        ("order.csv", "t\n03/04/2026\n"),
        ("twice.csv", "t\n2026-10-25 01:30\n2026-10-25 02:30\n"),
    ]);
    let join = |file: &str, flags: &str| {
        folder.run(&format!(
            "window {file} {file} --time t --within 1s {flags}"
        ))
    };
    join("long.csv", "").fails(
        1,
        &["long.csv, line 60002, column 't': '2026-02-30 10:00:00'"],
    );
    join("order.csv", "").fails(1, &["line 2", "--time-format"]);
    join("twice.csv", "--timezone Europe/Berlin").fails(1, &["line 3", "--clock-change"]);
    join("twice.csv", "--a-timezone UTC").fails(2, &["--timezone"]);
    folder
        .run("sql --table t=twice.csv -o twice.parquet 'SELECT * FROM t'")
        .ok();
    join("twice.parquet", "--timezone Europe/Berlin")
        .fails(1, &["2026-10-25 02:30:00", "--clock-change"]);
    assert_eq!(
        join("twice.parquet", "--timezone +02:00").rows()[0],
        "2026-10-25T01:30:00+02:00,2026-10-25T01:30:00+02:00"
    );
}

#[test]
fn payloads_pass_through_as_typed() {
    let folder = Folder::new(&[
        (
            "a.csv",
            "key,t,x,y,z\n1.5,1,1.50,TRUE,27.03.2026\n2.5,2,2.5,NA,NA\n",
        ),
        ("b.csv", "key,t\n1.5,1\n2.5,2\nn/k,3\n"),
    ]);
    assert_eq!(
        folder
            .run("window a.csv b.csv --key key --time t --within 0")
            .rows(),
        ["1.5,1,1.50,TRUE,27.03.2026,1", "2.5,2,2.5,,,2"]
    );
}

#[test]
fn a_table_of_several_files_is_read_by_name_with_its_partitions() {
    let folder = Folder::new(&[
        ("csv/day=2/x.csv", "V,t,w\nq,2,new\n"),
        ("csv/day=1/x.csv", "t,v\n1,p\n"),
        ("csv/_SUCCESS", ""),
    ]);
    for format in ["parquet", "arrow"] {
        for (day, columns) in [
            (1, "1::int AS t, 'p' AS v"),
            (2, "'q' AS v, 2 AS t, 'new' AS w"),
        ] {
            folder.write(&format!("{format}/day={day}/.keep"), "");
            folder
                .run(&format!(
                    "sql -o {format}/day={day}/x.{format} \"SELECT {columns}\""
                ))
                .ok();
        }
    }
    for location in ["csv", "csv/*/*.csv", "parquet", "arrow"] {
        assert_eq!(
            folder
                .run(&format!(
                    "sql --table 't={location}' 'SELECT day + 1, t, v, w FROM t ORDER BY t'"
                ))
                .rows(),
            ["2,1,p,", "3,2,q,new"],
            "{location}"
        );
    }
}

#[test]
fn an_input_without_rows_joins_with_any_types() {
    let folder = Folder::new(&[
        ("a.csv", "key,t\nk,2026-01-01\n"),
        ("none.csv", "key,t\n"),
        ("none.jsonl", ""),
    ]);
    for none in ["none.csv", "none.jsonl"] {
        assert_eq!(
            folder
                .run(&format!(
                    "window a.csv {none} --key key --time t --within 1h --how left"
                ))
                .rows(),
            ["k,2026-01-01,"]
        );
    }
}

#[test]
fn a_stray_file_in_a_folder_is_refused() {
    let folder = Folder::new(&[
        ("x/a.csv", "k,t\na,1\n"),
        ("x/notes.txt", "Exported\nyesterday\n"),
        ("y/.keep", ""),
    ]);
    folder
        .run("inspect x")
        .fails(1, &["x/notes.txt shares no column with x/a.csv"]);
    folder.run("sql -o y/1.parquet 'SELECT 1 AS t'").ok();
    folder.run("sql -o y/2.parquet 'SELECT 1 AS other'").ok();
    folder
        .run("inspect y")
        .fails(1, &["y/2.parquet shares no column"]);
}
