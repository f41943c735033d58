//! Where the work runs.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_timejoin::{LateRows, Setup, Thresholds, open_table};
use fastrand::Rng;

use crate::support::deadline::in_time;
use crate::support::random::rows;
use crate::support::tables::{batch, in_memory, lines, physical_plan, query, session};

/// Whether the query gets no further while the runtime's only thread for blocking work is taken.
async fn needs_a_blocking_thread(ctx: &SessionContext, sql: &str) -> bool {
    let plan = physical_plan(ctx, sql).await;
    let (release, released) = mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || released.recv());

    let mut running = Box::pin(collect(plan, ctx.task_ctx()));
    // Work that the runtime does itself delays the timer too, so a slow machine cannot pass for waiting.
    for _ in 0..200 {
        if let Ok(result) = tokio::time::timeout(Duration::from_millis(1), &mut running).await {
            return result.map(|_| false).unwrap();
        }
    }
    drop(release);
    in_time(running).await.map(|_| true).unwrap()
}

#[test]
fn files_are_read_and_written_off_the_runtimes_threads() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.max_blocking_threads(1).enable_all().build().unwrap().block_on(async {
        let numbers = "(SELECT value AS t, repeat('x', 100) || value AS text FROM range(500))";
        let join = |options| format!("SELECT * FROM interval_join({numbers}, (SELECT 0 AS t), time => 't', {options})");
        let waiting = join("lower => -1000, upper => 1000, sorted => true");

        let ctx = session(50, 1);
        assert!(!needs_a_blocking_thread(&ctx, &waiting).await);
        ctx.register_table("text", open_table(&ctx, "data/tiny/a.csv", &Default::default()).await.unwrap()).unwrap();
        assert!(needs_a_blocking_thread(&ctx, "SELECT * FROM text").await);
        Setup::new().late_handler(|_: LateRows| Ok(())).install(&ctx).unwrap();
        assert!(needs_a_blocking_thread(&ctx, &join("within => 1000, max_buffer_per_side => 1")).await);

        let thresholds = Thresholds { pool_bytes: 1 << 12, ..Thresholds::default() };
        let ctx = SessionContext::new_with_config(SessionConfig::new().with_extension(Arc::new(thresholds)));
        datafusion_timejoin::install(&ctx).unwrap();
        assert!(needs_a_blocking_thread(&ctx, &waiting).await);
        assert!(needs_a_blocking_thread(&ctx, &join("within => 0")).await);
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_are_gathered_side_by_side_keep_their_order() {
    let rng = &mut Rng::with_seed(5);
    let sides = [0, 1].map(|side| batch(side, &rows(rng, 3000, 3, 3000, 0)));
    let mut results = Vec::new();
    for threads in [1, 8] {
        let ctx = session(1000, threads);
        for (name, rows) in ["a", "b"].into_iter().zip(&sides) {
            ctx.register_table(name, in_memory(&ctx, rows, 500, 1).into_view())
                .unwrap();
        }
        query(
            &ctx,
            "SET datafusion.optimizer.enable_round_robin_repartition = false",
        )
        .await;
        let join = ctx.sql("SELECT * FROM interval_join(a, b, key => 'key', time => 't', within => 20, how => 'full')");
        results.push(lines(&join.await.unwrap().collect().await.unwrap()));
    }
    assert!(results[0].len() > 40_000 && results[0] == results[1]);
}

#[tokio::test]
async fn a_rare_pair_leaves_while_the_inputs_flow_on() {
    let endless = |time| format!("(SELECT {time} AS t FROM range(1000000000000000))");
    let (even, odd_after_0) = (endless("2 * value"), endless("greatest(2 * value - 1, 0)"));
    let join =
        format!("window_join({even}, {odd_after_0}, time => 't', within => 0, sorted => true)");
    let sql = format!("SELECT * FROM {join} LIMIT 1");
    let ctx = session(100, 4);
    let pairs = ctx.sql(&sql).await.unwrap().collect();
    assert_eq!(lines(&in_time(pairs).await.unwrap()).len(), 1);
}
