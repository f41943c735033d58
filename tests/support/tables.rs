//! Sessions, tables and queries.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch};
use arrow::util::display::array_value_to_string;
use datafusion::datasource::MemTable;
use datafusion::execution::memory_pool::{GreedyMemoryPool, PeakRecordingPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion_timejoin::{JoinCounts, Thresholds, TimeJoinExec};
use fastrand::Rng;

use super::deadline::in_time;
use super::model::{Case, Expected, Output};
pub use super::model_batches::{batch, outputs, slices, sorted};
use super::random::pick;

pub fn session(batch_size: usize, partitions: usize) -> SessionContext {
    let ctx = SessionContext::new_with_config(
        SessionConfig::new()
            .with_batch_size(batch_size)
            .with_target_partitions(partitions),
    );
    datafusion_timejoin::install(&ctx).unwrap();
    ctx
}

/// A session under a memory limit, and its pool.
pub fn limited_session(
    config: SessionConfig,
    bytes: usize,
) -> (SessionContext, Arc<PeakRecordingPool>) {
    let pool = Arc::new(PeakRecordingPool::new(Arc::new(GreedyMemoryPool::new(
        bytes,
    ))));
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool.clone());
    let ctx = SessionContext::new_with_config_rt(config, runtime.build_arc().unwrap());
    datafusion_timejoin::install(&ctx).unwrap();
    (ctx, pool)
}

pub fn in_memory(
    ctx: &SessionContext,
    batch: &RecordBatch,
    rows: usize,
    partitions: usize,
) -> DataFrame {
    let batches = slices(batch, rows);
    let mut partitions: Vec<_> = batches
        .chunks(batches.len().div_ceil(partitions).max(1))
        .map(<[_]>::to_vec)
        .collect();
    partitions.resize(partitions.len().max(1), Vec::new());
    ctx.read_table(Arc::new(
        MemTable::try_new(batch.schema(), partitions).unwrap(),
    ))
    .unwrap()
}

/// In a session of their own, in batches of any size. Sometimes a few rows are enough to be swept and spilled.
pub async fn any_inputs(
    sides: [RecordBatch; 2],
    rng: &mut Rng,
    partitioning: &str,
) -> [DataFrame; 2] {
    let ctx = session(pick(rng, &[1, 2, 7, 64, 8192]), rng.usize(1..=4));
    query(
        &ctx,
        &format!("SET timejoin.partitioning = '{partitioning}'"),
    )
    .await;
    if rng.u8(0..3) == 0 {
        let thresholds = Thresholds {
            sweep_bytes: 0,
            sweep_keys: 4,
            batch_bytes: 1 << 12,
            run_rows: 50,
            pool_bytes: pick(rng, &[1 << 14, 1 << 30]),
        };
        ctx.state_ref()
            .write()
            .config_mut()
            .set_extension(Arc::new(thresholds));
    }
    sides.map(|rows| in_memory(&ctx, &rows, pick(rng, &[3, 64, 8192]), rng.usize(1..=4)))
}

pub fn batches(case: &Case) -> [RecordBatch; 2] {
    [0, 1].map(|side| batch(side, &case.sides[side]))
}

/// A value as [`lines`] shows it.
pub fn text(value: Option<impl ToString>) -> String {
    value.map_or("NULL".into(), |value| value.to_string())
}

pub fn write_parquet(path: &Path, batch: &RecordBatch) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(5000))
        .set_dictionary_enabled(false)
        .build();
    let mut writer = ArrowWriter::try_new(
        std::fs::File::create(path).unwrap(),
        batch.schema(),
        Some(properties),
    )
    .unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

pub async fn run(join: DataFrame) -> (Vec<Output>, JoinCounts) {
    let (context, plan) = (
        Arc::new(join.task_ctx()),
        join.create_physical_plan().await.unwrap(),
    );
    let rows = outputs(&in_time(collect(Arc::clone(&plan), context)).await.unwrap());
    (rows, TimeJoinExec::find(&plan).unwrap().counts())
}

/// Runs a join that computes its columns, checks its rows and its counts, and gives the rows in their order.
pub async fn assert_aggregated(
    join: DataFrame,
    wanted: Vec<String>,
    expected: &Expected,
    about: &str,
) -> Vec<String> {
    let (context, plan) = (
        Arc::new(join.task_ctx()),
        join.create_physical_plan().await.unwrap(),
    );
    let rows = lines(&in_time(collect(Arc::clone(&plan), context)).await.unwrap());
    assert_eq!(sorted(rows.clone()), sorted(wanted), "{about}");
    let counts = TimeJoinExec::find(&plan).unwrap().counts();
    assert_counts(counts, expected, about);
    assert_eq!(counts.pairs, expected.pairs.len(), "{about}");
    rows
}

pub fn assert_counts(counts: JoinCounts, expected: &Expected, about: &str) {
    let doubtful = |[a, b]: &[Vec<usize>; 2]| {
        expected
            .pairs
            .iter()
            .filter(|pair| a[pair.0] + b[pair.1] > 2)
            .count()
    };
    assert_eq!(
        counts.doubtful_pairs,
        expected.candidates.as_ref().map(doubtful),
        "{about}"
    );
    for (counts, statuses) in [counts.a, counts.b].into_iter().zip(&expected.statuses) {
        let count = |status| statuses.iter().filter(|own| **own == status).count();
        let wanted = ["invalid", "late", "matched", "overflow", "unmatched"].map(count);
        assert_eq!(
            [
                counts.invalid,
                counts.late,
                counts.matched,
                counts.overflow,
                counts.unmatched
            ],
            wanted,
            "{about}"
        );
        assert_eq!(counts.rows, statuses.len(), "{about}");
    }
}

pub fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let line = |batch: &RecordBatch, row| {
        let cell = |column: &ArrayRef| {
            if column
                .logical_nulls()
                .is_some_and(|nulls| nulls.is_null(row))
            {
                "NULL".into()
            } else {
                array_value_to_string(column, row).unwrap()
            }
        };
        batch
            .columns()
            .iter()
            .map(cell)
            .collect::<Vec<String>>()
            .join(" ")
    };
    batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |row| line(batch, row)))
        .collect()
}

pub async fn query(ctx: &SessionContext, sql: &str) -> Vec<String> {
    let planned = datafusion_timejoin::sql(ctx, sql)
        .await
        .unwrap_or_else(|error| panic!("{sql}: {error}"));
    sorted(lines(
        &in_time(planned.collect())
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}")),
    ))
}

pub async fn physical_plan(ctx: &SessionContext, sql: &str) -> Arc<dyn ExecutionPlan> {
    let query = ctx.sql(sql).await.unwrap();
    query.create_physical_plan().await.unwrap()
}

pub async fn plan_of(ctx: &SessionContext, sql: &str) -> String {
    query(ctx, &format!("EXPLAIN {sql}")).await.join("\n")
}

pub fn times(times: Vec<i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("t", Arc::new(Int64Array::from(times)) as ArrayRef)]).unwrap()
}
