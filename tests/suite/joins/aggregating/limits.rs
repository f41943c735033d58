//! What aggregates hold, what planning them costs, and that no cut of the rows shows in their values.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, Volatility, create_udaf};
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::support::tables::{limited_session, physical_plan, query, session};

const LIMIT: usize = 16 << 20;

fn limited() -> SessionContext {
    limited_session(
        SessionConfig::new()
            .with_target_partitions(1)
            .with_batch_size(1000),
        LIMIT,
    )
    .0
}

/// One window over 50 MB of text.
fn wide_window(item: &str) -> String {
    let b = "(SELECT value AS t, value % 5 AS v, arrow_cast(lpad(value::text, 1000, 'x'), 'Utf8View') AS text
              FROM range(50000))";
    format!(
        "SELECT n FROM aggregate_join((SELECT 50000 AS t), {b}, time => 't', sorted => true, lower => -50000,
         upper => 0, aggregates => '{item} AS n')"
    )
}

/// Adds up the lengths of texts, and notes the most bytes that it got at once.
#[derive(Debug)]
struct Lengths(i64, Arc<AtomicUsize>);

impl Accumulator for Lengths {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let bytes = values[0].as_string_view().total_buffer_bytes_used();
        self.0 += bytes as i64;
        self.1.fetch_max(bytes, Ordering::Relaxed);
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.0.into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        unreachable!("a time join merges no accumulators")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        unreachable!("a time join merges no accumulators")
    }
}

#[tokio::test]
async fn a_wide_window_is_read_in_pieces() {
    let (ctx, most_bytes) = (limited(), Arc::new(AtomicUsize::new(0)));
    let noted = most_bytes.clone();
    ctx.register_udaf(create_udaf(
        "lengths",
        vec![DataType::Utf8View],
        Arc::new(DataType::Int64),
        Volatility::Immutable,
        Arc::new(move |_| Ok(Box::new(Lengths(0, noted.clone())))),
        Arc::default(),
    ));
    for item in ["lengths(text)", "lengths(text ORDER BY v DESC)"] {
        assert_eq!(query(&ctx, &wide_window(item)).await, ["50000000"]);
        assert!(
            (1..=2 << 20).contains(&most_bytes.load(Ordering::Relaxed)),
            "{most_bytes:?}"
        );
    }
    for (function, row) in [("first_value", "4"), ("last_value", "49995")] {
        let item = format!("ltrim({function}(text ORDER BY v DESC), ''x'')");
        assert_eq!(query(&ctx, &wide_window(&item)).await, [row]);
    }
}

#[tokio::test]
async fn accumulators_that_outgrow_the_limit_are_refused() {
    let by_key = "SELECT * FROM aggregate_join(
        (SELECT 0 AS key, 9000 AS t), (SELECT value AS key, value AS t FROM range(9000)),
        key => 'key', time => 't', upper => 0, aggregates => 'approx_distinct(t)')";
    let wide = [
        "array_agg(text)",
        "string_agg(text, '''')",
        "count(DISTINCT text)",
        "first_value(v ORDER BY text)",
    ];
    for sql in wide.map(wide_window).into_iter().chain([by_key.to_owned()]) {
        let refusal = limited().sql(&sql).await.unwrap().collect().await.map(drop);
        let refusal = refusal.expect_err(&sql).to_string();
        assert!(
            refusal.contains("and the aggregates") && refusal.contains("limit of 16.0 MB"),
            "{refusal}"
        );
    }
}

/// Runs on this thread alone, whose allocations it counts.
fn allocations_of(work: impl Future<Output = ()>) -> allocation_counter::AllocationInfo {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    allocation_counter::measure(|| runtime.block_on(work))
}

#[test]
fn distinct_texts_are_held_once() {
    for text_type in ["Utf8", "Utf8View", "Binary", "Dictionary(Int32, Utf8)"] {
        let rows = format!(
            "(SELECT value % 4000 AS key, value AS t,
              arrow_cast(repeat(nullif(value % 7, 0)::text, 900), '{text_type}') AS text FROM range(32000))"
        );
        let sql = format!(
            "SELECT min(n), max(n) FROM aggregate_join({rows}, {rows}, key => 'key', time => 't', sorted => true,
             upper => 0, aggregates => 'count(DISTINCT text) AS n')"
        );
        let used = allocations_of(async { assert_eq!(query(&limited(), &sql).await, ["0 6"]) });
        assert!(used.bytes_max < LIMIT as u64, "{text_type}: {used:?}");
    }
}

#[test]
fn planning_is_linear_in_the_number_of_aggregates() {
    let cost = |count: usize| {
        let items = Vec::from_iter((0..count).map(|n| format!("sum(t + {n}) AS s{n}"))).join(", ");
        let sql = format!(
            "SELECT * FROM aggregate_join((SELECT 1 AS t), (SELECT 1 AS t), time => 't', within => 1,
             aggregates => '{items}')"
        );
        let ctx = session(8192, 1);
        let planning = async { _ = physical_plan(&ctx, &sql).await };
        allocations_of(planning).bytes_total
    };
    let (few, many) = (cost(40), cost(400));
    assert!(many < 11 * few, "{few} {many}");
}

#[tokio::test]
async fn no_value_depends_on_the_batches_or_the_partitions() {
    let a = "(SELECT value % 2 AS key, value * 3001 AS t FROM range(8))";
    let b = "(SELECT value % 2 AS key, value AS t, sin(value) * 100 AS v, value * 7919 % 1000 AS n,
              (value * 31 % 50)::text AS text FROM range(22000))";
    let items = "approx_median(v), approx_percentile_cont(n, 0.9) FILTER (WHERE n > 5), median(v), corr(v, n),
                 approx_percentile_cont_with_weight(v, n, 0.3), regr_slope(v, n), sum(DISTINCT v), avg(DISTINCT v),
                 approx_distinct(text), count(DISTINCT text), last_value(t ORDER BY text), first_value(t ORDER BY n DESC),
                 md5(string_agg(DISTINCT text, '','')), md5(array_to_string(array_agg(DISTINCT n), '','')),
                 md5(array_to_string(array_agg(t ORDER BY text DESC), '',''))";
    for bounds in ["upper => 0", "lower => -19000, upper => 0"] {
        let sql = format!(
            "SELECT * FROM aggregate_join({a}, {b}, key => 'key', time => 't', {bounds}, aggregates => '{items}')"
        );
        let usual = query(&session(8192, 1), &sql).await;
        for (batch_size, partitioning) in [(77, "single"), (65536, "single"), (1000, "partitioned")]
        {
            let ctx = session(batch_size, 3);
            ctx.sql(&format!("SET timejoin.partitioning = '{partitioning}'"))
                .await
                .unwrap();
            assert_eq!(
                query(&ctx, &sql).await,
                usual,
                "{bounds}, batches of {batch_size}"
            );
        }
    }
}

#[tokio::test]
async fn a_median_that_gets_its_rows_one_by_one_stays_close() {
    // A digest is close in rank, and the root of a value is its share of all rows.
    for (value, power) in [
        ("value", 1.0),
        ("value * 7919 % 50000", 1.0),
        ("value", 4.0),
    ] {
        let value = format!("pow(({value}) / 50000.0, {power})");
        let sql = format!(
            "SELECT m FROM aggregate_join((SELECT 50000 AS t), (SELECT value AS t, {value} AS v FROM range(50000)),
             time => 't', upper => 0, aggregates => 'approx_median(v) AS m')"
        );
        let found: f64 = query(&session(8192, 1), &sql).await[0].parse().unwrap();
        assert!(
            (found.powf(1.0 / power) - 0.5).abs() < 0.01,
            "{value}: {found}"
        );
    }
}
