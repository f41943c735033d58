//! The operator against the model, over bounded inputs.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion_timejoin::{LateRows, Setup, Side, Status, TimeJoinExt};
use fastrand::Rng;

use crate::support::model::{Case, Output};
use crate::support::random::{calendar_case, case, pick, ranges_case, rows};
use crate::support::tables::{assert_counts, batch, in_memory, run, session, sorted};

async fn joined(case: &Case, rng: &mut Rng, partitioning: &str) -> Vec<Output> {
    let big = case.sides[0].len() > 1000;
    let sizes: &[usize] = if big {
        &[100, 8192]
    } else {
        &[1, 2, 7, 64, 8192]
    };
    let ctx = session(pick(rng, sizes), rng.usize(1..=8));
    ctx.sql(&format!("SET timejoin.partitioning = '{partitioning}'"))
        .await
        .unwrap();
    let handed = Arc::new(Mutex::new([HashSet::new(), HashSet::new()]));
    let has_handler = rng.bool();
    if has_handler {
        let handed = Arc::clone(&handed);
        let handler = move |late: LateRows| {
            assert_eq!(late.rows.num_columns(), 6);
            for row in late.rows.column(5).as_primitive::<Int64Type>().values() {
                let id = (usize::from(late.side == Side::B), *row as usize);
                assert!(
                    handed.lock().unwrap()[usize::from(late.reason == Status::Overflow)].insert(id)
                );
            }
            Ok(())
        };
        Setup::new().late_handler(handler).install(&ctx).unwrap();
    }
    let [a, b] = [0, 1].map(|side| {
        in_memory(
            &ctx,
            &batch(side, &case.sides[side]),
            pick(rng, sizes),
            rng.usize(1..=8),
        )
    });
    let (kind, options) = case.options();
    let (about, expected) = (format!("{kind} {options}, {partitioning}"), case.expected());
    let (rows, counts) = run(a.time_join(b, kind, options).unwrap()).await;
    assert_eq!(sorted(rows.clone()), expected.rows(case.how), "{about}");
    assert_counts(counts, &expected, &about);
    if has_handler {
        assert_eq!(
            *handed.lock().unwrap(),
            [expected.late, expected.overflowed],
            "{about}"
        );
    }
    rows
}

#[tokio::test]
async fn every_join_equals_the_model_in_an_order_that_only_the_data_decides() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let case = case(rng, seed % 4 == 0);
        assert_eq!(
            joined(&case, rng, "single").await,
            joined(&case, rng, "single").await,
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn partitioned_equals_single() {
    for seed in 1000..1300 {
        let rng = &mut Rng::with_seed(seed);
        let case = case(rng, seed % 10 == 0);
        assert_eq!(
            sorted(joined(&case, rng, "partitioned").await),
            sorted(joined(&case, rng, "single").await),
            "seed {seed}"
        );
    }
}

/// Long enough for rings to wrap and be rebuilt, and for timelines to become trees.
#[tokio::test]
async fn long_inputs_equal_the_model() {
    for seed in 2000..2030 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = case(rng, seed % 4 == 0);
        let (keys, span) = pick(rng, &[(3, 6000), (300, 1500), (3000, 300)]);
        case.sides = [1500, pick(rng, &[300, 1500])].map(|count| rows(rng, count, keys, span, 0));
        assert_eq!(
            joined(&case, rng, "single").await,
            joined(&case, rng, "single").await,
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn ranges_and_calendar_lengths_equal_the_model_in_a_fixed_order_and_in_partitions() {
    for seed in 3000..3200 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = pick(rng, &[ranges_case, calendar_case])(rng, seed % 4 == 0);
        // These are long enough for purges.
        if seed % 40 == 1 {
            case = ranges_case(rng, false);
            let keys = pick(rng, &[3, 300]);
            case.sides = [(); 2].map(|()| rows(rng, 3000, keys, 30_000 / keys, 0));
            case.add_ends(rng);
        }
        let rows = joined(&case, rng, "single").await;
        assert_eq!(rows, joined(&case, rng, "single").await, "seed {seed}");
        joined(&case, rng, "partitioned").await;
    }
}
