//! Partitioned joins under a memory limit, over slow and endless sources, and read in any order.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::{Result, exec_err};
use datafusion::execution::memory_pool::{MemoryPool, PeakRecordingPool};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, collect, displayable};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion_timejoin::{Thresholds, TimeJoinExec, TimeJoinExt};
use fastrand::Rng;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::Barrier;

use crate::support::deadline::{in_time, wait_until};
use crate::support::random::{case, pick, rows};
use crate::support::tables::{
    assert_counts, batch, limited_session, lines, outputs, physical_plan, plan_of, query, slices,
    sorted,
};

type Batches = BoxStream<'static, Result<RecordBatch>>;

#[derive(Clone)]
struct Source {
    schema: SchemaRef,
    partition: usize,
    start: Arc<dyn Fn(usize) -> Batches + Send + Sync>,
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Source")
    }
}

impl PartitionStream for Source {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            (self.start)(self.partition),
        ))
    }
}

/// A table whose partitions are what `start` gives for their numbers.
fn streamed(
    schema: SchemaRef,
    partitions: usize,
    start: impl Fn(usize) -> Batches + Send + Sync + 'static,
) -> StreamingTable {
    let start = Arc::new(start);
    let source = |partition| {
        Arc::new(Source {
            schema: schema.clone(),
            partition,
            start: start.clone(),
        }) as _
    };
    StreamingTable::try_new(schema.clone(), (0..partitions).map(source).collect()).unwrap()
}

/// The rows in consecutive stretches, one for each partition, which pause now and then.
fn slow(ctx: &SessionContext, all: &RecordBatch, rng: &mut Rng) -> DataFrame {
    let (batches, partitions) = (slices(all, pick(rng, &[3, 40, 500])), rng.usize(1..5));
    let (each, seed) = (batches.len().div_ceil(partitions), rng.u64(..));
    let table = streamed(all.schema(), partitions, move |partition| {
        let own = Vec::from_iter(batches.iter().skip(partition * each).take(each).cloned());
        let mut rng = Rng::with_seed(seed ^ partition as u64);
        let after_a_pause = move |batch| {
            let pause = (rng.u8(..16) == 0).then(|| tokio::time::sleep(Duration::from_millis(1)));
            async move {
                futures::future::OptionFuture::from(pause).await;
                Ok(batch)
            }
        };
        stream::iter(own).then(after_a_pause).boxed()
    });
    ctx.read_table(Arc::new(table)).unwrap()
}

async fn partitioned(
    config: SessionConfig,
    limit: usize,
) -> (SessionContext, Arc<PeakRecordingPool>) {
    let (ctx, pool) = limited_session(config, limit);
    ctx.sql("SET timejoin.partitioning = 'partitioned'")
        .await
        .unwrap();
    (ctx, pool)
}

/// A thousand rows from `start` on, each with so many bytes of text.
fn events(start: i64, text_bytes: usize) -> RecordBatch {
    let numbers = |value: fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values(
            (start..start + 1000).map(value),
        )) as ArrayRef
    };
    let text = Arc::new(StringArray::new_repeated("x".repeat(text_bytes), 1000));
    RecordBatch::try_from_iter([
        ("key", numbers(|row| row % 97)),
        ("t", numbers(|row| row)),
        ("text", text),
    ])
    .unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn seeded_plans_over_slow_sources_equal_the_model_however_their_partitions_are_read() {
    let (mut with_idle_partitions, mut checked) = (0, 0);
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = case(rng, false);
        case.sides = [300, pick(rng, &[0, 300])].map(|count| rows(rng, count, 40, 200, 0));
        let thresholds = Thresholds {
            batch_bytes: pick(rng, &[1 << 9, 1 << 12, 1 << 20]),
            run_rows: 50,
            pool_bytes: pick(rng, &[1 << 16, 1 << 30]),
            ..Thresholds::default()
        };
        let config = SessionConfig::new()
            .with_target_partitions(rng.usize(2..12))
            .with_batch_size(pick(rng, &[7, 8192]))
            .with_extension(Arc::new(thresholds));
        let (ctx, pool) = partitioned(config, pick(rng, &[32, 100, 1000]) << 20).await;

        let [a, b] = [0, 1].map(|side| slow(&ctx, &batch(side, &case.sides[side]), rng));
        let (kind, options) = case.options();
        let about = format!("seed {seed}: {kind} {options}");
        let plan = a
            .time_join(b, kind, options)
            .unwrap()
            .create_physical_plan()
            .await
            .unwrap();
        let shown = displayable(plan.as_ref()).indent(true).to_string();
        if !shown.contains("mode=partitioned") {
            continue;
        }
        checked += 1;
        with_idle_partitions += usize::from(shown.contains("working_partitions"));

        let mut order = Vec::from_iter(0..plan.output_partitioning().partition_count());
        rng.shuffle(&mut order);
        let read =
            stream::iter(order).map(|partition| plan.execute(partition, ctx.task_ctx()).unwrap());
        let batches = read
            .flatten_unordered(pick(rng, &[1, 2, 100]))
            .try_collect::<Vec<_>>();
        let (batches, expected) = (in_time(batches).await.unwrap(), case.expected());
        assert_eq!(
            sorted(outputs(&batches)),
            expected.rows(case.how),
            "{about}"
        );
        assert_counts(
            TimeJoinExec::find(&plan).unwrap().counts(),
            &expected,
            &about,
        );
        wait_until("the pool is empty", || pool.reserved() == 0);
    }
    assert!(
        checked > 60 && with_idle_partitions > 20,
        "{checked} {with_idle_partitions}"
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn partitions_of_a_source_that_wait_for_each_other_are_read_side_by_side() {
    let (ctx, _) = partitioned(SessionConfig::new().with_target_partitions(8), 32 << 20).await;
    for name in ["a", "b"] {
        let barrier = Arc::new(Barrier::new(3));
        let table = streamed(events(0, 1).schema(), 3, move |partition| {
            let barrier = barrier.clone();
            let in_step = move |round: i64| {
                let barrier = barrier.clone();
                async move {
                    barrier.wait().await;
                    Ok(events(1000 * (3 * round + partition as i64), 100))
                }
            };
            stream::iter(0..20).then(in_step).boxed()
        });
        ctx.register_table(name, Arc::new(table)).unwrap();
    }
    let sql =
        r#"SELECT count("textA") FROM window_join(a, b, key => 'key', time => 't', within => 0)"#;
    assert_eq!(query(&ctx, sql).await, ["60000"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_partitioned_join_feeds_one_over_an_endless_source() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let config = SessionConfig::new().with_target_partitions(rng.usize(2..9));
        let (ctx, pool) = partitioned(config, pick(rng, &[16, 64, 256]) << 20).await;
        let endless = streamed(events(0, 1).schema(), 1, |_| {
            stream::iter(0..)
                .map(|round| Ok(events(1000 * round, 1)))
                .boxed()
        });
        ctx.register_table("live", Arc::new(endless.with_infinite_table(true)))
            .unwrap();
        ctx.register_table("stored", slow(&ctx, &events(0, 300), rng).into_view())
            .unwrap();

        let sql = r#"
            WITH pairs AS (
                SELECT key, "tA" AS since FROM window_join(stored, stored, key => 'key', time => 't', within => 0)
            )
            SELECT t - since
            FROM temporal_join(live, pairs, key => 'key', a_time => 't', b_time => 'since', a_sorted => true)
            LIMIT 1000"#;
        assert!(plan_of(&ctx, sql).await.contains("mode=partitioned"));
        assert_eq!(query(&ctx, sql).await, vec!["0"; 1000], "seed {seed}");
        wait_until("the pool is empty", || pool.reserved() == 0);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_failing_source_fails_every_partition() {
    let (ctx, _) = partitioned(SessionConfig::new().with_target_partitions(3), 1 << 30).await;
    let table = streamed(events(0, 1).schema(), 2, |partition| match partition {
        0 => stream::pending().boxed(),
        _ => stream::iter([Ok(events(0, 1)), exec_err!("the disk is gone")]).boxed(),
    });
    ctx.register_table("a", Arc::new(table)).unwrap();
    let join = ctx.sql("SELECT * FROM window_join(a, a, key => 'key', time => 't', within => 0)");
    let plan = join.await.unwrap().create_physical_plan().await.unwrap();
    for partition in 0..3 {
        let mut rows = plan.execute(partition, ctx.task_ctx()).unwrap();
        let error = in_time(rows.try_next()).await.unwrap_err();
        assert!(error.to_string().contains("the disk is gone"), "{error}");
    }
}

/// DataFusion's own shuffle can stall on such a plan, once several of its readers spill at the same time.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_shuffle_goes_on_when_the_pool_is_full() {
    let config = SessionConfig::new()
        .with_target_partitions(4)
        .with_batch_size(64);
    let (ctx, _) = partitioned(config, 2 << 20).await;
    let table = streamed(events(0, 1).schema(), 4, |partition| {
        let rounds = stream::iter((partition as i64..40).step_by(4));
        rounds.map(|round| Ok(events(1000 * round, 100))).boxed()
    });
    ctx.register_table("a", Arc::new(table)).unwrap();
    let sql =
        r#"SELECT count("textA") FROM window_join(a, a, key => 'key', time => 't', within => 0)"#;
    for _ in 0..3 {
        assert_eq!(query(&ctx, sql).await, ["40000"]);
    }
}

/// The rows that a source has given and no sorter has taken are what a shuffle holds.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_shuffle_holds_little_at_any_thread_count_and_batch_size() {
    const LIMIT: usize = 128 << 20;
    const ROW_BYTES: usize = 1000;
    for (threads, batch_size) in [(4, 8192), (64, 8192), (64, 1 << 20)] {
        let config = SessionConfig::new()
            .with_target_partitions(threads)
            .with_batch_size(batch_size);
        let (ctx, pool) = partitioned(config, LIMIT).await;
        let running = Arc::new(OnceLock::<Weak<dyn ExecutionPlan>>::new());
        let (plan, most_held) = (running.clone(), Arc::new(AtomicUsize::new(0)));
        let noted = most_held.clone();
        let table = streamed(events(0, 1).schema(), 1, move |_| {
            let (plan, noted) = (plan.get().unwrap().clone(), noted.clone());
            let next = move |round: usize| {
                let taken = TimeJoinExec::find(&plan.upgrade().unwrap())
                    .unwrap()
                    .counts()
                    .a
                    .rows;
                noted.fetch_max(1000 * round - taken, Ordering::Relaxed);
                Ok(events(1000 * round as i64, ROW_BYTES))
            };
            stream::iter(0..150).map(next).boxed()
        });
        ctx.register_table("a", Arc::new(table)).unwrap();
        ctx.register_batch("b", events(0, 1)).unwrap();

        let sql = r#"SELECT count(*), max(length("textA")) FROM temporal_join(a, b, key => 'key', time => 't')"#;
        let plan = physical_plan(&ctx, sql).await;
        running.set(Arc::downgrade(&plan)).unwrap();
        let batches = in_time(collect(plan.clone(), ctx.task_ctx()))
            .await
            .unwrap();
        assert_eq!(lines(&batches), ["150000 1000"]);

        let (held, peak) = (
            most_held.load(Ordering::Relaxed) * ROW_BYTES,
            pool.max_reserved(),
        );
        assert!(held < LIMIT / 16, "{threads} threads: {held}");
        assert!(
            (LIMIT / 8..LIMIT * 3 / 4).contains(&peak),
            "{threads} threads: {peak}"
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn the_shuffle_deals_keys_as_datafusion_does() {
    for limit in [64 << 20, 1 << 30] {
        let (ctx, _) = partitioned(SessionConfig::new().with_target_partitions(7), limit).await;
        ctx.register_table(
            "a",
            slow(&ctx, &events(0, 1), &mut Rng::with_seed(1)).into_view(),
        )
        .unwrap();
        let sql = "SELECT count(*) FROM (
            SELECT key FROM temporal_join(a, (SELECT key, min(t) AS t FROM a GROUP BY key), key => 'key', time => 't')
            GROUP BY key HAVING count(*) >= 10)";
        assert!(plan_of(&ctx, sql).await.contains("mode=partitioned"));
        assert_eq!(query(&ctx, sql).await, ["97"]);
    }
}
