//! Rows that last: their overlap, and the aggregates over them and over calendar lengths.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use datafusion::physical_plan::collect;
use datafusion::prelude::DataFrame;
use datafusion_timejoin::{How, JoinOptions, TimeJoinExec, TimeJoinExt};
use fastrand::Rng;

use crate::support::model::{Case, Criteria, Ends, Rule};
use crate::support::random::{pick, ranges_case, rows};
use crate::support::tables::{
    any_inputs, assert_aggregated, batches, lines, session, sorted, text,
};

/// A case of the interval join with ends, calendar lengths or both, whose pairs say what the aggregates must be.
pub fn summed_over_ranges(rng: &mut Rng, with_lateness: bool) -> Case {
    let mut case = Case {
        how: pick(rng, &[How::Left, How::Inner]),
        cap: None,
        criteria: Criteria::default(),
        ..ranges_case(rng, with_lateness)
    };
    if rng.u8(0..3) == 0 {
        case.ends = pick(rng, &[case.ends, Ends::default()]);
        case.add_calendar(rng);
    }
    case
}

/// An item, and its value for a row of A with these rows of B.
type Item = (&'static str, fn(&Case, usize, &[usize]) -> String);

/// The join works in another way as each group is added.
const ITEMS: [&[Item]; 4] = [
    &[("count(*)", |_, _, window| window.len().to_string())],
    &[
        ("sum(b)", |_, _, window| {
            text(window.iter().copied().reduce(|sum, b| sum + b))
        }),
        ("max(b % 7)", |_, _, window| {
            text(window.iter().map(|b| b % 7).max())
        }),
        ("first_value(b) FILTER (WHERE b % 3 = 0)", |_, _, window| {
            text(window.iter().find(|b| *b % 3 == 0))
        }),
        ("last_value(b::text)", |_, _, window| text(window.last())),
    ],
    &[
        ("count(DISTINCT b % 5)", |_, _, window| {
            HashSet::<_>::from_iter(window.iter().map(|b| b % 5))
                .len()
                .to_string()
        }),
        ("string_agg(b::text, ',')", |_, _, window| {
            text(
                window
                    .iter()
                    .map(usize::to_string)
                    .reduce(|all, b| all + "," + &b),
            )
        }),
    ],
    &[
        ("sum(shared)", |case, a, window| {
            text(
                window
                    .iter()
                    .filter_map(|b| case.overlap(a, *b))
                    .reduce(|sum, own| sum + own),
            )
        }),
        (
            "last_value(b ORDER BY shared) FILTER (WHERE shared > 0)",
            |case, a, window| {
                let shared = window.iter().filter(|b| case.overlap(a, **b) > Some(0));
                text(shared.max_by_key(|b| case.overlap(a, **b)))
            },
        ),
    ],
];

/// `choice` picks the groups of items. Returns the rows in the order of the output.
pub async fn check_over_ranges(case: &Case, [a, b]: [DataFrame; 2], choice: usize) -> Vec<String> {
    let Rule::Interval { lower, upper } = case.rule else {
        unreachable!()
    };
    let mut options = case.with_ends_and_calendar(case.common_options().lower(lower).upper(upper));
    let has_ends = case.ends.sides.contains(&true);
    if has_ends {
        options = options.overlap("shared");
    }
    let items = ITEMS[..=choice % (3 + usize::from(has_ends))].concat();
    let mut shown = vec!["a".to_owned(), "status".to_owned()];
    for (item, _) in &items {
        shown.push(format!("item{}", shown.len()));
        options = options.aggregates(format!("{item} AS {}", shown[shown.len() - 1]));
    }

    let (about, expected) = (options.to_string(), case.expected());
    let line = |(a, status): (usize, &&str)| {
        let partners = expected.pairs.iter().filter(|pair| pair.0 == a);
        let mut window: Vec<usize> = partners.map(|pair| pair.1).collect();
        window.sort_by_key(|b| (case.sides[1][*b].t, *b));
        let values = Vec::from_iter(items.iter().map(|(_, value)| value(case, a, &window)));
        (case.how == How::Left || !window.is_empty())
            .then(|| format!("{a} {status} {}", values.join(" ")))
    };
    let wanted = expected.statuses[0]
        .iter()
        .enumerate()
        .filter_map(line)
        .collect();

    let shown = Vec::from_iter(shown.iter().map(String::as_str));
    let join = a
        .aggregate_join(b, options)
        .unwrap()
        .select_columns(&shown)
        .unwrap();
    assert_aggregated(join, wanted, &expected, &about).await
}

#[tokio::test]
async fn aggregates_equal_the_model_in_an_order_that_only_the_data_decides() {
    for seed in 0..240 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = summed_over_ranges(rng, seed % 4 == 0);
        // These have keys enough to be purged only now and then.
        if seed % 30 == 1 && case.calendar.is_none() {
            case.sides = [700, 1500].map(|count| rows(rng, count, 400, 500, 0));
            case.add_ends(rng);
        }
        let choice = rng.usize(..);
        let rows = check_over_ranges(
            &case,
            any_inputs(batches(&case), rng, "single").await,
            choice,
        )
        .await;
        let partitioning = pick(rng, &["single", "partitioned"]);
        let again = check_over_ranges(
            &case,
            any_inputs(batches(&case), rng, partitioning).await,
            choice,
        )
        .await;
        assert!(
            rows == again || partitioning == "partitioned",
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn the_overlap_is_the_length_that_both_rows_share() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case {
            how: How::Full,
            ..ranges_case(rng, false)
        };
        let [a, b] = any_inputs(batches(&case), rng, "single").await;
        let join = a
            .interval_join(b, case.options().1.overlap("shared"))
            .unwrap();
        let found = join
            .select_columns(&["a", "b", "shared"])
            .unwrap()
            .collect()
            .await;
        let line = |(a, b, _): (Option<usize>, Option<usize>, String)| {
            let shared = a.zip(b).and_then(|(a, b)| case.overlap(a, b));
            format!("{} {} {}", text(a), text(b), text(shared))
        };
        let wanted = case
            .expected()
            .rows(How::Full)
            .into_iter()
            .map(line)
            .collect();
        assert_eq!(
            sorted(lines(&found.unwrap())),
            sorted(wanted),
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn a_float_result_depends_on_the_rows_of_its_window_alone() {
    let rng = &mut Rng::with_seed(1);
    let mut ranges = |count: usize| {
        let mut row = |_| {
            (
                rng.i64(0..3),
                rng.i64(0..300),
                rng.i64(0..40),
                rng.f64() * 10_f64.powi(rng.i32(-8..8)),
            )
        };
        Vec::from_iter((0..count).map(&mut row))
    };
    let (a, b) = (ranges(60), ranges(600));
    let table = |rows: &[(i64, i64, i64, f64)]| {
        let numbers = |of: fn(&(i64, i64, i64, f64)) -> i64| {
            Arc::new(Int64Array::from_iter_values(rows.iter().map(of))) as ArrayRef
        };
        let floats = Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row.3)));
        RecordBatch::try_from_iter([
            ("key", numbers(|row| row.0)),
            ("t", numbers(|row| row.1)),
            ("until", numbers(|row| row.1 + row.2)),
            ("x", floats),
        ])
        .unwrap()
    };
    // They are over before any row of A starts, or start after all are over.
    let outside = (0..3).flat_map(|key| {
        [
            (key, -9, 8, f64::NAN),
            (key, -50, 3, 1e18),
            (key, 400, 9, f64::INFINITY),
        ]
    });
    let with_others = Vec::from_iter(b.iter().copied().chain(outside));

    let mut results = HashSet::new();
    for (b, partitioning) in [
        (&b, "single"),
        (&b, "partitioned"),
        (&with_others, "single"),
        (&with_others, "partitioned"),
    ] {
        let [a, b] = any_inputs([table(&a), table(b)], rng, partitioning).await;
        let options = JoinOptions::new()
            .key("key")
            .time("t")
            .end("until")
            .aggregates("sum(x) AS total, stddev(x) AS spread");
        results.insert(sorted(lines(
            &a.aggregate_join(b, options)
                .unwrap()
                .collect()
                .await
                .unwrap(),
        )));
    }
    assert_eq!(results.len(), 1);
}

#[tokio::test]
async fn a_range_that_spans_the_input_keeps_no_row_of_another_key_waiting() {
    let ctx = session(8192, 1);
    let side = "(SELECT CASE WHEN value = 0 THEN -1 ELSE value % 50 END AS key, value AS t, \
                CASE WHEN value > 0 THEN value + 60 END AS until FROM range(200000))";
    for call in [
        "interval_join({}, how => 'full')",
        "interval_join({})",
        "aggregate_join({}, aggregates => 'max(t)')",
    ] {
        let arguments =
            format!("{side}, {side}, key => 'key', time => 't', end => 'until', sorted => true");
        let sql = format!("SELECT count(*) FROM {}", call.replace("{}", &arguments));
        let plan = ctx
            .sql(&sql)
            .await
            .unwrap()
            .create_physical_plan()
            .await
            .unwrap();
        collect(Arc::clone(&plan), ctx.task_ctx()).await.unwrap();
        let metrics =
            datafusion::physical_plan::ExecutionPlan::metrics(TimeJoinExec::find(&plan).unwrap())
                .unwrap();
        let peak = metrics.sum_by_name("peak_waiting_rows").unwrap().as_usize();
        assert!((1..2000).contains(&peak), "{call}: {peak}");
    }
}
