//! Calendar lengths and months as windows, on the clocks of a zone. Without one, the model's own cases cover them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, TimestampSecondArray};
use chrono::DateTime;
use datafusion::prelude::DataFrame;
use datafusion_timejoin::{JoinOptions, TimeJoinExt};
use fastrand::Rng;

use super::local_days::CHANGES;
use crate::support::model_calendar::{Calendar, DAY};
use crate::support::random::{calendar_bounds, pick};
use crate::support::tables::{lines, session, sorted};

fn table(name: &str, ranges: &[(i64, i64)]) -> DataFrame {
    let times = |of: fn(&(i64, i64)) -> i64| {
        Arc::new(TimestampSecondArray::from_iter_values(ranges.iter().map(of)).with_timezone("UTC"))
            as ArrayRef
    };
    let numbers = Arc::new(Int64Array::from_iter_values(0..ranges.len() as i64));
    let columns = [
        ("t", times(|range| range.0)),
        ("until", times(|range| range.1)),
        (name, numbers),
    ];
    session(8192, 1)
        .read_batch(RecordBatch::try_from_iter(columns).unwrap())
        .unwrap()
}

async fn shown(join: DataFrame, columns: &[&str]) -> Vec<String> {
    sorted(lines(
        &join.select_exprs(columns).unwrap().collect().await.unwrap(),
    ))
}

/// A zone's calendar, and the start of a day on which its clocks did something awkward.
fn awkward(seed: u64) -> (Calendar, i64) {
    let (zone, day) = CHANGES[seed as usize % CHANGES.len()];
    let day = DateTime::parse_from_rfc3339(&format!("{day}T00:00:00Z")).unwrap();
    let holidays = vec![day.date_naive() + chrono::Days::new(2)];
    (
        Calendar {
            zone: zone.parse().unwrap(),
            holidays,
        },
        day.timestamp(),
    )
}

#[tokio::test]
async fn a_length_keeps_the_time_of_day_and_a_skipped_or_repeated_time_is_reached_once() {
    for seed in 0..64 {
        let (rng, (calendar, day)) = (&mut Rng::with_seed(seed), awkward(seed));
        let (bounds, has_ends) = (calendar_bounds(rng), seed % 3 == 0);
        // The rows of A are near the change, or a bound leads from them to near it.
        let mut range = |_| {
            let near = day + rng.i64(-24..72) * 1800;
            let start = pick(
                rng,
                &[
                    near,
                    calendar.moved(near, bounds[0].negated()),
                    calendar.moved(near, bounds[1].negated()),
                ],
            );
            (
                start,
                start + i64::from(has_ends) * pick(rng, &[0, 1200, 3600, 40_000]),
            )
        };
        let a = Vec::from_iter((0..30).map(&mut range));
        let reaches = Vec::from_iter(
            a.iter()
                .map(|(first, last)| calendar.reach(*first, *last, bounds, 60)),
        );
        let edges = reaches
            .iter()
            .flat_map(|(from, to)| [from - 1, *from, *to, to + 1]);
        let b = Vec::from_iter(edges.map(|time| (time, time)));
        let partners = |a: usize| {
            let (b, (from, to)) = (&b, reaches[a]);
            (0..b.len()).filter(move |own| (from..=to).contains(&b[*own].0))
        };

        let mut options = JoinOptions::new()
            .time("t")
            .lower(bounds[0].to_string())
            .upper(bounds[1].to_string())
            .window_zone(calendar.zone.name())
            .holidays(&calendar.holidays);
        if has_ends {
            options = options.a_end("until").end_inclusive(true);
        }
        let pairs = (0..a.len()).flat_map(|a| partners(a).map(move |b| format!("{a} {b}")));
        let join = table("a", &a).interval_join(table("b", &b), options.clone());
        assert_eq!(
            shown(join.unwrap(), &["a", "b"]).await,
            sorted(pairs.collect()),
            "{options}"
        );

        let counts = (0..a.len()).map(|a| format!("{a} {}", partners(a).count()));
        let join = table("a", &a)
            .aggregate_join(table("b", &b), options.clone().aggregates("count(*) AS n"));
        assert_eq!(
            shown(join.unwrap(), &["a", "n"]).await,
            sorted(counts.collect()),
            "{options}"
        );
    }
}

#[tokio::test]
async fn a_window_of_months_starts_when_the_local_clock_reaches_its_first_day() {
    // The model counts from 1970 on.
    for seed in (0..32).filter(|seed| awkward(*seed).1 > 0) {
        let (rng, (calendar, day)) = (&mut Rng::with_seed(seed), awkward(seed));
        let (months, offset) = (
            pick(rng, &[1, 2, 3]),
            pick(rng, &[0, 9000, 14 * DAY, 28 * DAY + 9000]),
        );
        let edges =
            [-40, 0, 40].map(|days| calendar.months_around(day + days * DAY, months, offset));
        let times = edges
            .iter()
            .flat_map(|(start, end)| [start - 1, *start, end - 1, *end]);
        let rows = Vec::from_iter(times.map(|time| (time, time)));
        let window = |row: usize| calendar.months_around(rows[row].0, months, offset);
        let pairs = (0..rows.len()).flat_map(|a| (0..rows.len()).map(move |b| (a, b)));
        let pairs = pairs.filter(|(a, b)| window(*a) == window(*b));
        let pairs = pairs.map(|(a, b)| format!("{a} {b} {} {}", window(a).0, window(a).1));

        let options = JoinOptions::new()
            .time("t")
            .size(format!("{months}mo"))
            .offset(format!("{offset}s"))
            .window_zone(calendar.zone.name());
        let join = table("a", &rows).tumbling_join(table("b", &rows), options.clone());
        let columns = ["a", "b", "window_start::bigint", "window_end::bigint"];
        assert_eq!(
            shown(join.unwrap(), &columns).await,
            sorted(pairs.collect()),
            "{options}"
        );
    }
}
