//! Times in text: nothing given is ignored, and nothing wraps.

use crate::process::Folder;

#[test]
fn an_abbreviation_is_checked_against_the_zone() {
    let folder = Folder::new(&[(
        "a.csv",
        "t,v\n2026-01-01 12:00 EST,x\n2026-07-01 12:00 EST,y\n",
    )]);
    let join = |flags| folder.run(&format!("window a.csv a.csv --time t --within 1s {flags}"));
    join("").fails(1, &["line 2", "EST", "give --timezone"]);
    join("--time-format '%Y-%m-%d %H:%M %Z'").fails(1, &["line 2", "EST", "give --timezone"]);
    join("--timezone Europe/Berlin").fails(1, &["line 2", "EST", "does not use"]);
    join("--timezone America/New_York").fails(1, &["line 3", "EST", "does not use"]);
}

#[test]
fn in_order_the_rows_settle_a_repeated_hour() {
    for (clocks, expected) in [
        ("01:30 02:00 02:30 02:00 02:30 03:00", Ok("2 2 2 1 1 1")),
        ("02:00 02:00 03:00", Ok("2 1 1")),
        (
            "01:00 01:00 02:00 02:00 02:00 02:00 03:00",
            Ok("2 2 2 2 1 1 1"),
        ),
        (
            "02:10 02:10 02:50 02:05 02:05 03:00 01:00 02:40 02:20",
            Ok("2 2 2 1 1 1 2 2 1"),
        ),
        ("01:30 02:30 03:30", Err("never steps back")),
        ("01:30 02:30", Err("never steps back")),
        ("03:00 02:30 02:00 02:30 02:00", Err("twice")),
    ] {
        let rows: String = clocks
            .split(' ')
            .map(|clock| format!("2026-10-25 {clock}\n"))
            .collect();
        let folder = Folder::new(&[("a.csv", &format!("t\n{rows}"))]);
        folder.run("sql --table a=a.csv -o a.parquet 'FROM a'").ok();
        for file in ["a.csv", "a.parquet"] {
            let flags =
                "--timezone Europe/Berlin --clock-change in-order --batch-size 2 --threads 1";
            let ran = folder.run(&format!("sql --table a={file} {flags} 'FROM a'"));
            match expected {
                Ok(hours_ahead) => {
                    let found: Vec<_> = ran
                        .rows()
                        .iter()
                        .map(|time| time[21..22].to_owned())
                        .collect();
                    assert_eq!(found.join(" "), hours_ahead, "{file}: {clocks}");
                }
                Err(problem) => ran.fails(1, &[file, "column 't'", problem, "--clock-change"]),
            }
        }
    }
}
