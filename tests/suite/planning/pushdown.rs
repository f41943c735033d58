//! Filters that pass below a join.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionContext, col, lit};
use datafusion_timejoin::{JoinCounts, TimeJoinExec, TimeJoinExt};
use fastrand::Rng;

use crate::support::model::{Output, Rule, Sequence};
use crate::support::random::{case, pick};
use crate::support::tables::{batch, in_memory, lines, query, run, session, sorted, write_parquet};

async fn counted(ctx: &SessionContext, sql: &str) -> (Vec<String>, JoinCounts) {
    let planned = datafusion_timejoin::sql(ctx, sql)
        .await
        .unwrap_or_else(|error| panic!("{sql}: {error}"));
    let plan = planned.create_physical_plan().await.unwrap();
    let rows = lines(&collect(Arc::clone(&plan), ctx.task_ctx()).await.unwrap());
    (sorted(rows), TimeJoinExec::find(&plan).unwrap().counts())
}

/// The rows of A and B that the join reads, after a check that its result is the same as with all.
async fn rows_read(ctx: &SessionContext, sql: &str) -> (usize, usize) {
    query(ctx, "SET timejoin.push_filters = false").await;
    let (expected, _) = counted(ctx, sql).await;
    query(ctx, "SET timejoin.push_filters = true").await;
    let (rows, counts) = counted(ctx, sql).await;
    assert!(!rows.is_empty() && rows == expected, "{sql}");
    (counts.a.rows, counts.b.rows)
}

async fn with_numbers() -> SessionContext {
    let ctx = session(64, 2);
    for name in ["a", "b"] {
        let table =
            format!("CREATE TABLE {name} AS SELECT value % 10 AS k, value AS t FROM range(100)");
        query(&ctx, &table).await;
    }
    ctx
}

#[tokio::test]
async fn a_key_filter_leaves_the_models_rows() {
    for seed in 0..250 {
        let rng = &mut Rng::with_seed(seed);
        let case = case(rng, seed % 5 == 0);
        let ctx = session(16, 3);
        let partitioning = pick(rng, &["single", "partitioned"]);
        query(
            &ctx,
            &format!("SET timejoin.partitioning = '{partitioning}'"),
        )
        .await;
        let [a, b] = [0, 1].map(|side| in_memory(&ctx, &batch(side, &case.sides[side]), 10, 2));
        let (kind, options) = case.options();
        let join = a.time_join(b, kind, options).unwrap();
        let (rows, counts) = run(join
            .filter(col("key").eq(lit("0")).or(col("key").is_null()))
            .unwrap())
        .await;

        let passes = |side: usize, row: usize| case.sides[side][row].key.is_none_or(|key| key == 0);
        let is_kept =
            |(a, b, _): &Output| a.map_or_else(|| passes(1, b.unwrap()), |a| passes(0, a));
        let expected: Vec<_> = case
            .expected()
            .rows(case.how)
            .into_iter()
            .filter(is_kept)
            .collect();
        assert_eq!(sorted(rows), expected, "seed {seed}");

        let shares_a_clock = case.lateness.is_some()
            || matches!(
                case.rule,
                Rule::Window {
                    sequence: Sequence::Stream | Sequence::Arrival,
                    ..
                }
            );
        let read = |side: usize| {
            (0..case.sides[side].len())
                .filter(|row| shares_a_clock || passes(side, *row))
                .count()
        };
        assert_eq!(
            (counts.a.rows, counts.b.rows),
            (read(0), read(1)),
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn only_a_filter_that_is_safe_passes() {
    let ctx = with_numbers().await;
    let join = "window_join(a, b, key => 'k', time => 't', within => 1)";
    let as_of = "a ASOF LEFT JOIN b ON a.k = b.k AND a.t > b.t";
    let chain = format!("temporal_join({join}, b, key => 'k', a_time => 'tA', b_time => 't')");
    let without_zero =
        "window_join(a, (SELECT * FROM b WHERE k > 0), key => 'k', time => 't', within => 1)";
    for (from, filter, read) in [
        (join, "k IN (1, 2, 3, 4) AND k % 2 = 0", (20, 20)),
        (join, r#"k = 1 OR "tA" = 2"#, (100, 100)),
        (join, "k + random() >= 9", (100, 100)),
        (without_zero, "9 / k = 1", (100, 90)),
        (as_of, "a.k = 1", (10, 10)),
        (as_of, "b.k IS NULL", (100, 100)),
        (&chain, "k = 1", (10, 10)),
    ] {
        assert_eq!(
            rows_read(&ctx, &format!("SELECT * FROM {from} WHERE {filter}")).await,
            read,
            "{filter}"
        );
    }
}

#[tokio::test]
async fn a_time_bound_reaches_the_other_side_of_an_inner_interval_join() {
    let ctx = with_numbers().await;
    query(&ctx, "SET timejoin.rewrite_joins = true").await;
    let join = |a: &str, more: &str| {
        format!("interval_join({a}, b, time => 't', lower => -2, upper => 5{more})")
    };
    for (from, filter, read) in [
        (join("a", ""), r#""tA" >= 90"#, (10, 12)),
        (join("a", ""), r#"10 > "tB""#, (13, 10)),
        (join("a", ""), r#""tA" = 50"#, (1, 8)),
        (
            join("(SELECT * FROM a WHERE t BETWEEN 20 AND 29)", ""),
            "true",
            (10, 17),
        ),
        (
            "a JOIN b ON b.t BETWEEN a.t - 2 AND a.t + 5".into(),
            "a.t >= 90",
            (10, 12),
        ),
        (join("a", ", how => 'left'"), r#""tA" >= 90"#, (100, 100)),
        (
            join("a", ", max_buffer_per_side => 1"),
            r#""tA" >= 90"#,
            (100, 100),
        ),
        (join("a", ", lateness => 1"), r#""tA" >= 90"#, (100, 100)),
    ] {
        assert_eq!(
            rows_read(&ctx, &format!("SELECT * FROM {from} WHERE {filter}")).await,
            read,
            "{from} {filter}"
        );
    }
}

#[tokio::test]
async fn a_time_bound_is_carried_between_any_two_kinds_of_time() {
    let stamp = |unit: &str| {
        format!("arrow_cast(to_timestamp_seconds(value * 40000), 'Timestamp({unit}, None)')")
    };
    let date = "arrow_cast(value::INT, 'Date32')".to_owned();
    let (seconds, bound) = (
        "value * 40000".to_owned(),
        "TIMESTAMP '1969-12-25 11:00:01'",
    );
    for (a, b, units, bound) in [
        (stamp("Second"), stamp("Nanosecond"), "", bound),
        (stamp("Nanosecond"), date.clone(), "", bound),
        (date, stamp("Millisecond"), "", "DATE '1969-12-25'"),
        (
            seconds.clone(),
            "value * 40000001".into(),
            ", a_time_unit => 's', b_time_unit => 'ms'",
            "-500000",
        ),
        (
            seconds,
            "(value * 40000.5)::DECIMAL(12, 1)".into(),
            ", time_unit => 's'",
            "-500000",
        ),
    ] {
        let ctx = session(64, 2);
        for (name, time) in [("a", &a), ("b", &b)] {
            query(
                &ctx,
                &format!("CREATE TABLE {name} AS SELECT {time} AS t FROM range(-50, 50)"),
            )
            .await;
        }
        for op in ["<", ">="] {
            let join = format!(
                "interval_join(a, b, time => 't', lower => '-30h1ms', upper => '50h'{units})"
            );
            let (_, of_b) = rows_read(
                &ctx,
                &format!(r#"SELECT * FROM {join} WHERE "tA" {op} {bound}"#),
            )
            .await;
            assert!(of_b < 80, "{a} {b} {op}");
        }
    }
}

#[tokio::test]
async fn a_key_filter_skips_the_row_groups_of_both_files() {
    let folder = tempfile::tempdir().unwrap();
    let column = |value: fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..20_000).map(value))) as ArrayRef
    };
    let path = folder.path().join("rows.parquet");
    write_parquet(
        &path,
        &RecordBatch::try_from_iter([("k", column(|row| row / 1000)), ("t", column(|row| row))])
            .unwrap(),
    );

    for partitioning in ["single", "partitioned"] {
        let ctx = session(8192, 2);
        query(
            &ctx,
            &format!("SET timejoin.partitioning = '{partitioning}'"),
        )
        .await;
        let ours =
            datafusion_timejoin::open_table(&ctx, path.to_str().unwrap(), &Default::default())
                .await
                .unwrap();
        ctx.register_table("a", ours).unwrap();
        ctx.register_parquet("b", path.to_str().unwrap(), Default::default())
            .await
            .unwrap();

        let sql = "EXPLAIN ANALYZE SELECT * FROM window_join(a, b, key => 'k', time => 't', within => 1) WHERE k = 7";
        let plan = query(&ctx, sql).await.join("\n");
        assert_eq!(
            plan.matches("row_groups_pruned_statistics=4 total → 1 matched")
                .count(),
            2,
            "{plan}"
        );
    }
}
