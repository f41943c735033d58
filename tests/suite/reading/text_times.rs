//! Times in text: nothing given is ignored, and nothing wraps.

use datafusion_timejoin::ReadOptions;

use super::files::read;
use crate::process::Folder;

async fn times(cells: &[&str], options: ReadOptions) -> String {
    read(
        format!("t\n{}\n", cells.join("\n")),
        &options.delimiter('\t'),
    )
    .await
    .unwrap()[1..]
        .join(" ")
}

#[tokio::test]
async fn an_abbreviation_is_checked_against_the_zone_and_settles_a_repeated_hour() {
    let berlin = || ReadOptions::new().timezone("Europe/Berlin");
    let cells = [
        "2026-10-25 02:30:00 CEST",
        "2026-10-25 02:30:00 CET",
        "2026-10-25 02:30:00 UTC",
    ];
    let expected = "2026-10-25T02:30:00+02:00 2026-10-25T02:30:00+01:00 2026-10-25T03:30:00+01:00";
    assert_eq!(times(&cells, berlin()).await, expected);
    assert_eq!(
        times(&cells, berlin().time_format("%Y-%m-%d %H:%M:%S %Z")).await,
        expected
    );
    assert_eq!(
        times(&["Fri Mar 27 13:05:00 CET 2026"], berlin()).await,
        "2026-03-27T13:05:00+01:00"
    );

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

#[tokio::test]
async fn a_pattern_reads_fractions_and_leap_seconds_and_no_short_years() {
    let by = |pattern| ReadOptions::new().time_format(pattern);
    assert_eq!(
        times(&["12:00:00,75", "12:00:00,000001"], by("%H:%M:%S,%f")).await,
        "12:00:00.750 12:00:00.000001"
    );
    assert_eq!(
        times(&["20260301120000750"], by("%Y%m%d%H%M%S%f")).await,
        "2026-03-01T12:00:00.750"
    );
    assert_eq!(
        times(&["2016|366 23:59:60"], by("%Y|%j %H:%M:%S")).await,
        "2017-01-01T00:00:00"
    );
    assert_eq!(times(&["26|100"], by("%Y|%j")).await, "26|100");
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
