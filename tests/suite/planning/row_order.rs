//! Inputs large enough for DataFusion to split, steal and deal out, with so many ties that any of it shows.

use arrow::array::RecordBatch;
use datafusion::prelude::{ParquetReadOptions, SessionContext, col};
use datafusion_timejoin::{JoinOptions, Order, TimeJoinExt, WindowJoiner};
use fastrand::Rng;

use crate::support::model::{Output, Row};
use crate::support::tables::{
    batch, in_memory, plan_of, run, session, slices, sorted, write_parquet,
};

const ROWS: usize = 140_000;

fn sides() -> [Vec<Row>; 2] {
    let mut rng = Rng::with_seed(5);
    let mut row = |at: usize| Row {
        key: Some(rng.i64(0..6)),
        t: Some((at as i64 + rng.i64(0..900)) / 300),
        arrival: rng.i64(0..10),
        until: None,
    };
    [(); 2].map(|()| (0..ROWS).map(&mut row).collect())
}

/// The rows that pass the filter, through `WindowJoiner`.
fn expected(sides: &[Vec<Row>; 2], as_stream: bool) -> Vec<Output> {
    let mut log = Vec::new();
    for (side, rows) in sides.iter().enumerate() {
        let mut newest = 0;
        for (id, row) in rows.iter().enumerate().filter(|(_, row)| row.arrival != 3) {
            newest = if as_stream {
                newest.max(row.t.unwrap())
            } else {
                row.t.unwrap()
            };
            log.push((newest, side, id, row.key, row.t.unwrap()));
        }
    }
    let mut joiner = WindowJoiner::new(1);
    let push = |(_, side, id, key, t)| {
        if side == 0 {
            joiner.push_a(key, t, id)
        } else {
            joiner.push_b(key, t, id)
        }
    };
    sorted(
        sorted(log)
            .into_iter()
            .filter_map(push)
            .map(|pair| (Some(pair.a_val), Some(pair.b_val), "matched".into()))
            .collect(),
    )
}

async fn check(register: impl AsyncFn(&SessionContext, &str, &RecordBatch)) {
    let sides = sides();
    for (partitioning, order) in [
        ("single", "time"),
        ("partitioned", "time"),
        ("auto", "stream"),
    ] {
        let ctx = session(1000, 6);
        ctx.sql(&format!("SET timejoin.partitioning = '{partitioning}'"))
            .await
            .unwrap();
        ctx.sql("SET datafusion.optimizer.repartition_file_min_size = 100000")
            .await
            .unwrap();
        register(&ctx, "a", &batch(0, &sides[0])).await;
        register(&ctx, "b", &batch(1, &sides[1])).await;
        let sql = format!(
            "SELECT * FROM window_join((SELECT * FROM a WHERE arrival <> 3), (SELECT * FROM b WHERE arrival <> 3),
             key => 'key', time => 't', within => 1, order => '{order}', status => 'status')"
        );
        assert_eq!(
            plan_of(&ctx, &sql).await.contains("mode=partitioned"),
            partitioning == "partitioned"
        );
        let rows = sorted(run(ctx.sql(&sql).await.unwrap()).await.0);
        assert!(
            rows == expected(&sides, order == "stream"),
            "{partitioning} {order}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn several_large_files_under_a_filter() {
    let folder = tempfile::tempdir().unwrap();
    check(async |ctx, name, batch| {
        for (number, part) in slices(batch, 70_000).iter().enumerate() {
            let path = folder.path().join(format!("{name}/{number}.parquet"));
            write_parquet(&path, part);
            assert!(path.metadata().unwrap().len() > 2 << 20);
        }
        let path = folder.path().join(name);
        ctx.register_parquet(name, path.to_str().unwrap(), ParquetReadOptions::default())
            .await
            .unwrap();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn memory_tables_under_a_filter() {
    check(async |ctx, name, batch| {
        _ = ctx
            .register_table(name, in_memory(ctx, batch, 7001, 2).into_view())
            .unwrap()
    })
    .await;
}

#[tokio::test]
async fn an_input_already_partitioned_by_key_is_not_shuffled_again() {
    let ctx = session(100, 4);
    ctx.sql("SET timejoin.partitioning = 'partitioned'")
        .await
        .unwrap();
    ctx.register_batch("a", batch(0, &sides()[0])).unwrap();
    let grouped = "(SELECT key, max(t) AS t FROM a GROUP BY key)";
    let sql = format!(
        "SELECT * FROM window_join({grouped}, {grouped}, key => 'key', time => 't', within => 0, status => 'status')"
    );
    let plan = plan_of(&ctx, &sql).await;
    assert_eq!(
        (
            plan.matches("partitioning=Hash").count(),
            plan.contains("mode=partitioned")
        ),
        (2, true),
        "{plan}"
    );
    assert_eq!(run(ctx.sql(&sql).await.unwrap()).await.1.pairs, 6);
}

#[tokio::test]
async fn a_filter_without_columns_thins_the_pairs_and_not_the_inputs() {
    let ctx = session(8192, 2);
    ctx.sql("CREATE VIEW a AS SELECT value * 10 AS t FROM range(20000)")
        .await
        .unwrap();
    let sql = "SELECT * FROM window_join(a, a, time => 't', within => 1, status => 'status') WHERE random() < 0.5";
    let (rows, counts) = run(ctx.sql(sql).await.unwrap()).await;
    assert_eq!(counts.pairs, 20_000);
    assert!((9000..11_000).contains(&rows.len()), "{}", rows.len());
}

#[tokio::test]
async fn a_sort_that_the_user_asks_for_gives_the_row_order() {
    let (ctx, sides) = (
        session(1000, 4),
        sides().map(|rows| rows[..20_000].to_vec()),
    );
    let [a, b] = [0, 1].map(|side| in_memory(&ctx, &batch(side, &sides[side]), 1000, 3));
    let options = JoinOptions::new()
        .key("key")
        .time("t")
        .within(1)
        .status("status");
    let in_time_order = sorted(
        run(a.clone().window_join(b.clone(), options.clone()).unwrap())
            .await
            .0,
    );
    let [a, b] =
        [(a, "a"), (b, "b")].map(|(rows, id)| rows.sort_by(vec![col("t"), col(id)]).unwrap());
    for options in [
        options.clone().order(Order::Stream),
        options.clone().sorted(true),
        options.lateness(0),
    ] {
        assert!(
            sorted(
                run(a.clone().window_join(b.clone(), options).unwrap())
                    .await
                    .0
            ) == in_time_order
        );
    }
}

#[tokio::test]
async fn an_order_by_gives_the_row_order_wherever_it_stands() {
    let (ctx, mut sides) = (session(1000, 4), sides().map(|rows| rows[..5000].to_vec()));
    let shown = [0, 1].map(|side| batch(side, &sides[side]));
    ctx.register_table("a", in_memory(&ctx, &shown[0], 1000, 3).into_view())
        .unwrap();
    ctx.register_table("b", in_memory(&ctx, &shown[1], 1000, 3).into_view())
        .unwrap();
    sides[0].reverse();
    let backwards = |as_stream| {
        let renumbered = |(a, b, status): Output| (a.map(|a| 4999 - a), b, status);
        sorted(
            expected(&sides, as_stream)
                .into_iter()
                .map(renumbered)
                .collect(),
        )
    };

    // The column that sets the order is not among those selected.
    let ordered = "SELECT key, t, a FROM a WHERE arrival <> 3 ORDER BY -a";
    datafusion_timejoin::sql(&ctx, &format!("CREATE VIEW v AS {ordered}"))
        .await
        .unwrap();
    for order in ["time", "stream"] {
        let join = |a: &str| {
            let options = format!(
                "key => 'key', time => 't', within => 1, order => '{order}', status => 'status'"
            );
            format!(
                "SELECT * FROM window_join({a}, (SELECT * FROM b WHERE arrival <> 3), {options})"
            )
        };
        for sql in [join(&format!("({ordered})")), join("v")] {
            assert!(
                sorted(run(ctx.sql(&sql).await.unwrap()).await.0) == backwards(order == "stream"),
                "{sql}"
            );
        }
        for sql in [
            format!("WITH s AS ({ordered}) {}", join("s")),
            join("(SELECT * FROM v)"),
        ] {
            let planned = datafusion_timejoin::sql(&ctx, &sql).await.unwrap();
            assert!(
                sorted(run(planned).await.0) == backwards(order == "stream"),
                "{sql}"
            );
        }
    }
}

#[tokio::test]
async fn an_order_by_the_time_leaves_no_row_late_and_ties_in_their_order() {
    let (ctx, sides) = (session(1000, 4), sides().map(|rows| rows[..5000].to_vec()));
    ctx.register_batch("a", batch(0, &sides[0])).unwrap();
    ctx.register_batch("b", batch(1, &sides[1])).unwrap();
    for promise in ["", ", sorted => true", ", lateness => 0"] {
        let [a, b] =
            ["a", "b"].map(|name| format!("(SELECT * FROM {name} WHERE arrival <> 3 ORDER BY t)"));
        let options = "key => 'key', time => 't', within => 1, status => 'status'";
        let sql = format!("WITH s AS {a} SELECT * FROM window_join(s, {b}, {options}{promise})");
        let rows = sorted(
            run(datafusion_timejoin::sql(&ctx, &sql).await.unwrap())
                .await
                .0,
        );
        assert!(rows == expected(&sides, false), "{promise}");
    }
}
