//! Times in text: nothing given is ignored, and nothing wraps.

use crate::ReadOptions;
use crate::support::files::read;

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

#[tokio::test]
async fn an_abbreviation_settles_a_repeated_hour() {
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
}
