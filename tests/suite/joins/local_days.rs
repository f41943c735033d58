//! Tumbling windows that follow a zone's calendar.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, TimestampSecondArray};
use arrow::datatypes::TimestampSecondType;
use chrono::{DateTime, Offset, TimeZone};
use datafusion_timejoin::{How, JoinOptions, TimeJoinExt};
use fastrand::Rng;

use crate::process::Folder;
use crate::support::random::pick;
use crate::support::tables::{session, sorted};

const DAY: i64 = 86_400;

/// Each zone with a day on which its clocks did something awkward.
pub const CHANGES: [(&str, &str); 8] = [
    ("Europe/Berlin", "2026-03-29"),
    ("Europe/Berlin", "2026-10-25"),
    ("America/Sao_Paulo", "2017-10-15"),   // No midnight.
    ("America/Havana", "2025-11-02"),      // Two midnights.
    ("America/St_Johns", "2006-10-29"),    // From 00:01 back to the day before.
    ("Pacific/Apia", "2011-12-30"),        // No such day.
    ("Pacific/Kwajalein", "1969-09-30"),   // Back by 23 hours.
    ("Australia/Lord_Howe", "2026-04-05"), // By half an hour.
];

/// Watches the local clock minute by minute, and notes when it first shows each window's start.
fn window_starts(zone: &str, around: i64, size: i64, offset: i64) -> Vec<i64> {
    let zone: chrono_tz::Tz = zone.parse().unwrap();
    let (mut starts, mut reached) = (Vec::new(), i64::MIN);
    for time in (around - 12 * DAY..around + 12 * DAY).step_by(60) {
        let ahead = zone
            .timestamp_opt(time, 0)
            .unwrap()
            .offset()
            .fix()
            .local_minus_utc();
        let window = (time + i64::from(ahead) - offset).div_euclid(size);
        if window > reached {
            starts.push(time);
            reached = window;
        }
    }
    starts
}

#[tokio::test]
async fn a_window_starts_when_the_local_clock_first_reaches_its_start() {
    for seed in 0..64 {
        let (rng, (zone, day)) = (&mut Rng::with_seed(seed), CHANGES[seed as usize % 8]);
        let around = DateTime::parse_from_rfc3339(&format!("{day}T00:00:00Z"))
            .unwrap()
            .timestamp();
        let (size, offset) = (
            pick(rng, &[1, 1, 1, 7]) * DAY,
            pick(rng, &[0, 0, 9000, -1800]),
        );
        let starts = window_starts(zone, around, size, offset);
        let window = |time: i64| {
            let next = starts.partition_point(|start| *start <= time);
            (starts[next - 1], starts[next])
        };

        let near_starts = starts
            .iter()
            .filter(|start| (**start - around).abs() < 2 * DAY);
        let mut times: Vec<i64> = near_starts
            .flat_map(|start| [start - 1, *start, start + 600])
            .collect();
        times.extend((0..30).map(|_| around + rng.i64(-2 * DAY..2 * DAY)));
        let same_window = |a: i64| {
            times
                .iter()
                .filter(move |b| window(**b) == window(a))
                .map(move |b| [a, *b, window(a).0, window(a).1])
        };
        let expected: Vec<_> = times.iter().copied().flat_map(same_window).collect();

        let column: ArrayRef =
            Arc::new(TimestampSecondArray::from(times.clone()).with_timezone("+05:00"));
        let rows = session(pick(rng, &[1, 8192]), 2)
            .read_batch(RecordBatch::try_from_iter([("t", column)]).unwrap())
            .unwrap();
        let options = JoinOptions::new()
            .time("t")
            .size(format!("{size}s"))
            .offset(format!("{offset}s"))
            .window_zone(zone);
        let join = rows
            .clone()
            .tumbling_join(rows, options.how(pick(rng, &[How::Inner, How::Full])));
        let mut found = Vec::new();
        for batch in join.unwrap().collect().await.unwrap() {
            let row = |row| {
                [0, 1, 2, 3].map(|column| {
                    batch
                        .column(column)
                        .as_primitive::<TimestampSecondType>()
                        .value(row)
                })
            };
            found.extend((0..batch.num_rows()).map(row));
        }
        assert_eq!(sorted(found), sorted(expected), "{zone} {size} {offset}");
    }
}

#[test]
fn the_command_gives_local_days_or_says_that_they_are_not() {
    let folder = Folder::new(&[
        ("zoned.csv", "t\n2026-10-25T22:50:00Z\n"),
        ("local.csv", "t\n2026-10-25 22:50\n"),
        ("empty.csv", "t\n"),
    ]);
    let run = |file: &str, flags: &str| {
        folder.run(&format!("tumbling {file}.csv {file}.csv --time t {flags}"))
    };
    let berlin = run("zoned", "--size 1d --window-zone Europe/Berlin");
    assert!(!berlin.err.contains("note"), "{}", berlin.err);
    assert!(berlin.rows()[0].ends_with(",2026-10-25T00:00:00+02:00,2026-10-26T00:00:00+01:00"));
    run("empty", "--size 1d --window-zone Europe/Berlin").ok();

    let note = "note: the days of the tumbling join are UTC's; for local days, give --window-zone";
    assert!(run("zoned", "--size 24h").ok().err.contains(note));
    for (file, flags) in [
        ("zoned", "--size 1d -q"),
        ("zoned", "--size 1h"),
        ("local", "--size 1d"),
    ] {
        assert!(!run(file, flags).ok().err.contains("note"), "{flags}");
    }
    let sql = "sql --table z=zoned.csv \"SELECT count(*) FROM tumbling_join(z, z, time => 't', size => '7d')\"";
    assert!(folder.run(sql).ok().err.contains("give `window_zone`"));

    run("zoned", "--size 7h --window-zone UTC").fails(2, &["--size", "whole days"]);
    run("zoned", "--size 1d --window-zone Berlin").fails(2, &["--window-zone", "'Berlin'"]);
    run("local", "--size 1d --window-zone UTC").fails(2, &["--window-zone", "--timezone"]);
}
