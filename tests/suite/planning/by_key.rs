//! Inputs that are sorted by key and then by time, which are joined one key after another.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::functions_aggregate::expr_fn::{array_agg, count};
use datafusion::physical_plan::collect;
use datafusion::prelude::{DataFrame, SessionContext, col};
use datafusion_timejoin::{
    JoinCounts, JoinKind, JoinOptions, Thresholds, TimeJoinExec, TimeJoinExt,
};
use fastrand::Rng;

use crate::support::deadline::in_time;
use crate::support::model::Row;
use crate::support::random::{case, optimal_case, pick, ranges_case, rows};
use crate::support::tables::{
    assert_counts, batch, in_memory, lines, outputs, query, session, sorted,
};

/// One in which runs of any length are long enough.
async fn eager_session(rng: &mut Rng, pool_bytes: usize) -> SessionContext {
    let ctx = session(pick(rng, &[2, 64, 8192]), rng.usize(1..=4));
    let partitioning = pick(rng, &["single", "single", "partitioned"]);
    query(
        &ctx,
        &format!("SET timejoin.partitioning = '{partitioning}'"),
    )
    .await;
    let thresholds = Thresholds {
        sweep_bytes: 0,
        sweep_keys: 4,
        batch_bytes: 1 << 12,
        run_rows: 50,
        pool_bytes,
    };
    ctx.state_ref()
        .write()
        .config_mut()
        .set_extension(Arc::new(thresholds));
    ctx
}

/// As one export, or as two in a row, with the keys either way round.
fn sort_by_key(rows: &mut [Row], rng: &mut Rng) {
    let (first, second) = rows.split_at_mut(pick(rng, &[0, rows.len() / 2]));
    let sign = pick(rng, &[1, -1]);
    for part in [first, second] {
        part.sort_by_key(|row| (row.key.map(|key| sign * key), row.t.is_none(), row.t));
    }
}

/// The rows, the counts, and how many keys were joined in turn.
async fn run(frame: Result<DataFrame>) -> (Vec<RecordBatch>, JoinCounts, usize) {
    let frame = frame.unwrap();
    let (context, plan) = (
        Arc::new(frame.task_ctx()),
        frame.create_physical_plan().await.unwrap(),
    );
    let batches = in_time(collect(Arc::clone(&plan), context)).await.unwrap();
    let join = TimeJoinExec::find(&plan).unwrap();
    let metrics = datafusion::physical_plan::ExecutionPlan::metrics(join).unwrap();
    (
        batches,
        join.counts(),
        metrics
            .sum_by_name("keys_in_turn")
            .map_or(0, |keys| keys.as_usize()),
    )
}

/// Runs the join under a sort and by itself. Returns how many keys were joined in turn under the sort.
async fn assert_same_as_in_time_order(join: DataFrame, seed: u64) -> usize {
    let (by_key, own_counts, keys) = run(join.clone().sort_by(vec![col("a")])).await;
    let (by_time, counts, keys_by_itself) = run(Ok(join)).await;
    assert_eq!(keys_by_itself, 0, "seed {seed}");
    assert_eq!(
        (sorted(lines(&by_key)), own_counts),
        (sorted(lines(&by_time)), counts),
        "seed {seed}"
    );
    keys
}

#[tokio::test(flavor = "multi_thread")]
async fn under_a_sort_every_join_equals_the_model() {
    let (mut in_turn, mut sorted_after_all) = (0, 0);
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = pick(rng, &[case, case, case, ranges_case])(rng, false);
        for side in &mut case.sides {
            if rng.u8(..10) > 0 {
                sort_by_key(side, rng);
            }
        }
        // The calendar's model goes by the places of the rows, so it comes after the sort.
        if seed % 6 == 0 {
            case.add_calendar(rng);
        }
        let pool_bytes = pick(rng, &[1 << 14, 1 << 30, 1 << 30, 1 << 30]);
        let ctx = eager_session(rng, pool_bytes).await;
        let [a, b] = [0, 1].map(|side| {
            in_memory(
                &ctx,
                &batch(side, &case.sides[side]),
                pick(rng, &[3, 64, 8192]),
                1,
            )
        });
        let (kind, options) = case.options();
        let about = format!("seed {seed}: {kind} {options}");
        let (batches, counts, keys) = run(a
            .time_join(b, kind, options)
            .unwrap()
            .sort_by(vec![col("a")]))
        .await;

        let expected = case.expected();
        assert_eq!(
            sorted(outputs(&batches)),
            expected.rows(case.how),
            "{about}"
        );
        assert_counts(counts, &expected, &about);
        (in_turn, sorted_after_all) = (
            in_turn + usize::from(keys > 1),
            sorted_after_all + usize::from(keys == 0),
        );
    }
    assert!(
        in_turn > 80 && sorted_after_all > 80,
        "{in_turn} {sorted_after_all}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn aggregates_and_horizons_are_those_of_time_order() {
    let items = "count(*) n, sum(b) total, stddev(b) spread, median(b) middle, last_n(b, 2) recent";
    let common = JoinOptions::new().key("key").time("t").status("status");
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (kind, options) = match seed % 3 {
            0 => (
                JoinKind::Aggregate,
                common.clone().within(9).prevailing(true).aggregates(items),
            ),
            1 => (
                JoinKind::Aggregate,
                common.clone().upper(0).aggregates(items),
            ),
            _ => (JoinKind::Temporal, common.clone().horizons([-3, 0, 8])),
        };
        let ctx = eager_session(rng, 1 << 30).await;
        let [a, b] = [0, 1].map(|side| {
            let mut own = rows(rng, 150, 5, 200, 0);
            own.sort_by_key(|row| (row.key, row.t.is_none(), row.t));
            in_memory(&ctx, &batch(side, &own), pick(rng, &[3, 8192]), 1)
        });
        let join = a.time_join(b, kind, options).unwrap();
        let keys = assert_same_as_in_time_order(join, seed).await;
        assert!(keys >= 4, "seed {seed}: {keys}");
    }
}

/// Several matchings can be the best, and which one comes out must not depend on how the inputs were read.
#[tokio::test(flavor = "multi_thread")]
async fn the_best_matching_is_that_of_time_order() {
    let mut in_turn = 0;
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = optimal_case(rng, false);
        let ctx = eager_session(rng, 1 << 30).await;
        let [a, b] = [0, 1].map(|side| {
            sort_by_key(&mut case.sides[side], rng);
            in_memory(&ctx, &batch(side, &case.sides[side]), 64, 1)
        });
        let (kind, options) = case.options();
        let join = a.time_join(b, kind, options).unwrap();
        let keys = assert_same_as_in_time_order(join, seed).await;
        in_turn += usize::from(keys > 1);
    }
    assert!(in_turn > 20, "{in_turn}");
}

#[tokio::test]
async fn an_order_that_something_reads_stays_that_of_time() {
    let (rng, ctx) = (&mut Rng::with_seed(1), session(8192, 1));
    let thresholds = Thresholds {
        run_rows: 50,
        ..Thresholds::default()
    };
    ctx.state_ref()
        .write()
        .config_mut()
        .set_extension(Arc::new(thresholds));
    let [a, b] = [0, 1].map(|side| {
        let mut own = rows(rng, 100, 3, 200, 0);
        own.retain(|row| row.key.and(row.t).is_some());
        own.sort_by_key(|row| (row.key, row.t));
        in_memory(&ctx, &batch(side, &own), 8192, 1)
    });
    let join = a
        .temporal_join(b, JoinOptions::new().key("key").time("t"))
        .unwrap();
    let counted = |frame: DataFrame| frame.aggregate(vec![], vec![count(col("b"))]);

    assert_eq!(run(counted(join.clone())).await.2, 3);
    for reader in [
        join.clone().sort_by(vec![col("\"tA\"")]),
        join.clone().aggregate(vec![], vec![array_agg(col("b"))]),
        join.clone()
            .aggregate(vec![col("\"tA\"")], vec![count(col("b"))]),
        counted(join.clone().limit(0, Some(10)).unwrap()),
        Ok(join),
    ] {
        assert_eq!(run(reader).await.2, 0);
    }
}
