//! With `sorted` or `lateness`, a folder's files are read in the order of their first times.

use crate::process::Folder;

/// Days 9, 10 and 11 of a month, whose names sort as 10, 11, 9.
fn days(format: &str) -> Folder {
    let folder = Folder::new(&[]);
    for day in [9, 10, 11] {
        let rows = format!(
            "n,t,date,clock,text\n{day},2026-03-{day:02} 08:00,2026-03-{day:02},08:00,@{day}\n"
        );
        folder.write("day.csv", rows);
        std::fs::create_dir_all(folder.path().join(format!("days/day={day}"))).unwrap();
        folder
            .run(&format!(
                "sql --table d=day.csv 'SELECT * FROM d' -o days/day={day}/0.{format}"
            ))
            .ok();
    }
    folder
}

#[test]
fn every_format_and_every_kind_of_time_gives_that_order() {
    for format in ["csv", "jsonl.gz", "parquet", "arrow"] {
        let folder = days(format);
        for time in [
            "--time t --within 0s",
            "--time day --within 0",
            "--time date --time clock --within 0s",
            "--time-expr 'substr(text, 2)::int' --within 0",
        ] {
            for mode in ["", "--checkpoint $(mktemp -dp .) --finish"] {
                let rows = folder
                    .run(&format!(
                        "window days days {time} --sorted --how semi {mode}"
                    ))
                    .rows();
                let days = Vec::from_iter(rows.iter().map(|row| row.split(',').next().unwrap()));
                assert_eq!(days, ["9", "10", "11"], "{format} {time} {mode}");
            }
        }
    }
}

#[test]
fn sql_has_that_order_just_where_a_join_asks_for_it() {
    let folder = days("parquet");
    let query = |sql: &str| {
        folder
            .run(&format!("sql --threads 1 --table d=days \"{sql}\""))
            .rows()
    };
    assert_eq!(query("SELECT n FROM d"), ["10", "11", "9"]);
    let join = "SELECT nA FROM window_join(d, d, time => 't', within => '0s', lateness => '1h')";
    assert_eq!(query(join), ["9", "10", "11"]);
}

#[test]
fn files_with_their_newest_row_first_are_in_that_order_too() {
    let folder = Folder::new(&[
        ("d/9.csv", "t\n2\n1\n"),
        ("d/10.csv", "t\n4\n3\n"),
        ("d/11.csv", "t\n6\n5\n"),
    ]);
    let rows = folder
        .run("window d d --time t --within 0 --sorted --newest-first --how semi")
        .rows();
    assert_eq!(rows, ["1", "2", "3", "4", "5", "6"]);
}
