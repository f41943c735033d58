//! What the aggregating join computes, against the interval join with a `GROUP BY`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::support::random::pick;
use crate::support::tables::{in_memory, lines, query, session};

const VALUES: [&str; 14] = [
    "v",
    "v::tinyint",
    "abs(v)::bigint unsigned",
    "v / 8.0",
    "(v / 8.0)::real",
    "(v / 8.0)::decimal(9, 3)",
    "arrow_cast(v / 8.0, 'Decimal64(12, 3)')",
    "(v / 8.0)::decimal(50, 3)",
    "arrow_cast(v, 'Duration(ms)')",
    "repeat(v::text, 9)",
    "arrow_cast(v::text, 'Dictionary(Int8, Utf8)')",
    "arrow_cast(v, 'Timestamp(s, \"+02:00\")')",
    "v::int::date",
    "v > 0",
];
/// So many at the start of `VALUES` are plain numbers. The next one can be added up too.
const NUMBERS: usize = 8;

/// `#` is where the `GROUP BY` must be told the order of the rows, and `?` is a place for a filter.
fn calls(value: usize) -> Vec<&'static str> {
    let mut calls = vec![
        "count(x) ?",
        "count(*) ?",
        "count(DISTINCT x) ?",
        "min(x) ?",
        "max(x) ?",
        "max(DISTINCT x) ?",
        "first_value(x #) ?",
        "last_value(x #) ?",
        "first_value(x #) ? IGNORE NULLS",
        "last_value(x #) ? IGNORE NULLS",
        "last_value(x ORDER BY b.id % 3, b.id) ?",
        "array_agg(x #) ?",
        "array_agg(x ORDER BY b.id DESC) ?",
    ];
    if value <= NUMBERS {
        calls.extend(["sum(x) ?", "avg(x) ?"].repeat(3));
    }
    if value < NUMBERS {
        calls.extend(["stddev(x) ?", "stddev_pop(x) ?", "var(x) ?", "var_pop(x) ?"]);
        calls.extend([
            "sum(DISTINCT x) ?",
            "covar_pop(x, b.id) ?",
            "covar_samp(b.id, x) ?",
        ]);
        calls.extend([
            "median(x::double) ?",
            "bool_and(x > -30) ?",
            "bool_or(x > 30) ?",
        ]);
    }
    calls
}

fn table(rng: &mut Rng, rows: usize) -> RecordBatch {
    let mut numbers = |range: std::ops::Range<i64>, nulls: u8| -> ArrayRef {
        let number = |_| Some(rng.i64(range.clone())).filter(|_| rng.u8(..) >= nulls);
        Arc::new(Int64Array::from_iter((0..rows).map(number)))
    };
    let id = Arc::new(Int64Array::from_iter_values(0..rows as i64)) as ArrayRef;
    let columns = [
        ("key", numbers(0..3, 8)),
        ("t", numbers(-30..30, 8)),
        ("v", numbers(-40..40, 60)),
        ("id", id),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, values)| (name, values, true)))
        .unwrap()
}

async fn result(ctx: &SessionContext, sql: &str) -> RecordBatch {
    let frame = ctx
        .sql(sql)
        .await
        .unwrap_or_else(|error| panic!("{sql}: {error}"));
    let batches = frame
        .collect()
        .await
        .unwrap_or_else(|error| panic!("{sql}: {error}"));
    concat_batches(batches[0].schema_ref(), &batches).unwrap()
}

fn assert_close(found: &ArrayRef, wanted: &ArrayRef, about: &str) {
    assert_eq!(found.data_type(), wanted.data_type(), "{about}");
    let Some(wanted) = wanted.as_primitive_opt::<Float64Type>() else {
        let texts =
            |values| lines(&[RecordBatch::try_from_iter([("x", Arc::clone(values))]).unwrap()]);
        return assert_eq!(texts(found), texts(wanted), "{about}");
    };
    assert_eq!(found.len(), wanted.len(), "{about}");
    for pair in found.as_primitive::<Float64Type>().iter().zip(wanted) {
        let is_close = match pair {
            (Some(found), Some(wanted)) => (found - wanted).abs() < 1e-9,
            (found, wanted) => found == wanted,
        };
        assert!(is_close, "{about}: {pair:?}");
    }
}

#[tokio::test]
async fn equals_the_interval_join_with_a_group_by() {
    for seed in 0..10 * VALUES.len() {
        let (rng, value) = (&mut Rng::with_seed(seed as u64), seed % VALUES.len());
        let ctx = session(pick(rng, &[2, 17, 8192]), 1);
        for (name, rows) in [("a", 40), ("plain", pick(rng, &[5, 120]))] {
            let rows = in_memory(&ctx, &table(rng, rows), 13, 1);
            ctx.register_table(name, rows.into_view()).unwrap();
        }
        query(
            &ctx,
            &format!(
                "CREATE VIEW b AS SELECT *, {} AS x FROM plain",
                VALUES[value]
            ),
        )
        .await;

        let (upper, lower) = (
            rng.i64(-5..5),
            pick(rng, &[Some(-5), Some(-9), Some(-30), None]),
        );
        let filters = [None, None, Some("b.id % 4 > 0"), Some("b.v > 0")];
        let chosen = [(); 5].map(|()| (pick(rng, &calls(value)), pick(rng, &filters)));
        let item = |call: &str, order: &str, filter: Option<&str>| {
            let clause = filter.map(|filter| format!("FILTER (WHERE {filter})"));
            call.replace('#', order)
                .replace('?', &clause.unwrap_or_default())
        };

        let join = format!("a, b, key => 'key', time => 't', upper => {upper}");
        let items = chosen.iter().enumerate();
        let items =
            items.map(|(place, (call, filter))| format!("{} AS c{place}", item(call, "", *filter)));
        let sql = format!(
            "SELECT * EXCLUDE (key, t, v) FROM aggregate_join({join}, {} aggregates => '{}') ORDER BY id",
            lower.map_or(String::new(), |lower| format!("lower => {lower},")),
            Vec::from_iter(items).join(", ")
        );
        let found = result(&ctx, &sql).await;

        let pairs = format!(
            r#"CREATE TABLE pairs AS SELECT "idA" AS a, "idB" AS id, "tB" AS t, "vB" AS v, x
               FROM interval_join({join}, lower => {}, how => 'left')"#,
            lower.unwrap_or(-1000)
        );
        query(&ctx, &pairs).await;
        for ((call, filter), found) in chosen.into_iter().zip(&found.columns()[1..]) {
            // The left join gives a row without a partner one row of NULLs.
            let item = item(
                call,
                "ORDER BY b.t, b.id",
                filter.or(Some("b.id IS NOT NULL")),
            );
            // DataFusion's own mean of decimals is a decimal, and is cut off.
            let item = match VALUES[value].to_lowercase().contains("decimal") {
                true => item.replace("avg(x)", "avg(x::double)"),
                false => item,
            };
            let wanted = result(
                &ctx,
                &format!("SELECT {item} FROM pairs b GROUP BY a ORDER BY a"),
            )
            .await;
            // A sum of narrow decimals gets the usual width.
            let wanted = match wanted.column(0).data_type() {
                DataType::Decimal64(_, places) if call.starts_with("sum") => {
                    cast(wanted.column(0), &DataType::Decimal128(22, *places)).unwrap()
                }
                _ => Arc::clone(wanted.column(0)),
            };
            assert_close(
                found,
                &wanted,
                &format!("{item} of {} in {sql}", VALUES[value]),
            );
        }
    }
}

/// Each result with all its digits.
async fn of_floats(
    values: &[f64],
    first: usize,
    batch_size: usize,
    partitioning: &str,
) -> Vec<String> {
    let ctx = session(batch_size, 3);
    query(
        &ctx,
        &format!("SET timejoin.partitioning = '{partitioning}'"),
    )
    .await;
    let rows = RecordBatch::try_from_iter([
        (
            "t",
            Arc::new(Int64Array::from_iter_values(0..values.len() as i64)) as ArrayRef,
        ),
        ("x", Arc::new(Float64Array::from(values.to_vec()))),
    ]);
    let rows = in_memory(&ctx, &rows.unwrap(), batch_size, 1);
    ctx.register_table("plain", rows.into_view()).unwrap();
    let sql = format!(
        "WITH b AS (SELECT *, t % 2 AS key FROM plain WHERE t >= {first})
         SELECT * FROM aggregate_join((SELECT t, key FROM b WHERE t > 70), b, key => 'key', time => 't',
             lower => -20, upper => 3, aggregates => 'sum(x), avg(x), stddev(x), var_pop(x), min(x), max(x), corr(x, t)')"
    );
    query(&ctx, &sql).await
}

#[tokio::test]
async fn a_float_result_depends_on_the_rows_in_its_window_alone() {
    let rng = &mut Rng::with_seed(1);
    let mut values: Vec<f64> = (0..300)
        .map(|_| rng.f64() * 10f64.powi(rng.i32(-3..4)))
        .collect();
    let clean = of_floats(&values, 51, 8192, "single").await;
    assert_eq!(clean.len(), 229);

    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    values[43..51].copy_from_slice(&[1e18, -1e18, 1e300, nan, infinity, -infinity, nan, 1e18]);
    for (batch_size, partitioning) in [
        (1, "single"),
        (7, "single"),
        (8192, "single"),
        (16, "partitioned"),
    ] {
        assert_eq!(of_floats(&values, 0, batch_size, partitioning).await, clean);
    }
}

#[tokio::test]
async fn an_integer_total_may_pass_the_limit_on_its_way() {
    let big = "(SELECT unnest([1, 2, 3]) AS t, unnest([9223372036854775807, 5, -9]) AS x)";
    let sql = format!(
        "SELECT * FROM aggregate_join((SELECT 2 AS t), {big}, time => 't', within => 1, aggregates => 'sum(x)')"
    );
    assert_eq!(query(&session(1, 1), &sql).await, ["2 9223372036854775803"]);
}
