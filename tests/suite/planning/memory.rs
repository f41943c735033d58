//! Bounded state, spilling, and output far larger than input.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, DictionaryArray, Int8Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int8Type};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::{collect, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_timejoin::TimeJoinExec;
use futures::TryStreamExt;

use crate::support::deadline::in_time;
use crate::support::tables::{lines, physical_plan, query, session, times};

fn limited(bytes: usize, folder: &Path) -> SessionContext {
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(bytes, 1.0)
        .with_temp_file_path(folder)
        .build_arc()
        .unwrap();
    let ctx = SessionContext::new_with_config_rt(
        SessionConfig::new()
            .with_batch_size(500)
            .with_target_partitions(1),
        runtime,
    );
    datafusion_timejoin::install(&ctx).unwrap();
    ctx
}

fn spill_files(folder: &Path) -> usize {
    folder
        .read_dir()
        .unwrap()
        .map(|inner| inner.unwrap().path().read_dir().unwrap().count())
        .sum()
}

async fn with_metric(ctx: &SessionContext, sql: &str, name: &str) -> (Vec<String>, usize) {
    let plan = physical_plan(ctx, sql).await;
    let rows = lines(&collect(Arc::clone(&plan), ctx.task_ctx()).await.unwrap());
    let metrics =
        datafusion::physical_plan::ExecutionPlan::metrics(TimeJoinExec::find(&plan).unwrap())
            .unwrap();
    (
        rows,
        metrics
            .sum(|metric| metric.value().name() == name)
            .unwrap()
            .as_usize(),
    )
}

#[tokio::test]
async fn an_unordered_input_spills_and_gives_the_same_rows() {
    let shuffled =
        "(SELECT value % 7 AS key, value * 7919 % 5003 AS t, value AS id FROM range(80000))";
    let sql = format!(
        "SELECT * FROM window_join({shuffled}, {shuffled}, key => 'key', time => 't', lower => 1, upper => 3)"
    );
    let folder = tempfile::tempdir().unwrap();
    let (rows, spills) = with_metric(&limited(200_000, folder.path()), &sql, "spill_count").await;
    assert!(spills > 64, "more than one round of merging: {spills}");
    assert!(
        rows == with_metric(&session(8192, 1), &sql, "spill_count").await.0 && !rows.is_empty()
    );
    assert_eq!(spill_files(folder.path()), 0);
}

/// 30 MB of nested payload all waits before the first partner comes, and partners come in any order.
fn wide(function: &str, options: &str) -> String {
    let a = "(SELECT value AS key, value AS t, named_struct('text', repeat(value::text, 700), 'list', [value]) AS wide,
              arrow_cast((value % 3)::text, 'Dictionary(Int8, Utf8)') AS kind FROM range(10000))";
    let b = "(SELECT value * 7919 % 10000 AS key, value + 10000 AS t FROM range(10000))";
    let (a, b) = if function == "temporal_join" {
        (b, a)
    } else {
        (a, b)
    };
    format!(
        "SELECT * FROM {function}({a}, {b}, key => 'key', time => 't', sorted => true{options})"
    )
}

#[tokio::test]
async fn waiting_payloads_spill_and_are_cleaned_up() {
    let folder = tempfile::tempdir().unwrap();
    let ctx = limited(8 << 20, folder.path());
    for (function, options) in [
        ("window_join", ", within => 30000"),
        ("interval_join", ", within => 30000"),
        ("temporal_join", ""),
    ] {
        let intact = "wide['text'] = repeat(key::text, 700) AND wide['list'] = [key] AND kind = (key % 3)::text";
        let (rows, spills) = with_metric(
            &ctx,
            &format!(
                "SELECT count(*) FROM ({}) WHERE {intact}",
                wide(function, options)
            ),
            "spill_count",
        )
        .await;
        assert_eq!(
            (rows, spills > 0, spill_files(folder.path())),
            (vec!["10000".to_owned()], true, 0),
            "{function}"
        );
    }
    let plan = ctx
        .sql(&wide("window_join", ", within => 30000"))
        .await
        .unwrap()
        .create_physical_plan()
        .await
        .unwrap();
    let mut cancelled = execute_stream(plan, ctx.task_ctx()).unwrap();
    cancelled.try_next().await.unwrap();
    assert!(spill_files(folder.path()) > 0);
    drop(cancelled);
    assert_eq!(
        (
            spill_files(folder.path()),
            ctx.runtime_env().memory_pool.reserved()
        ),
        (0, 0)
    );
}

#[tokio::test]
async fn state_that_cannot_fit_names_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let ctx = limited(1 << 19, folder.path());
    let error = ctx
        .sql(&wide("window_join", ", within => 30000"))
        .await
        .unwrap()
        .collect()
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("memory limit of 512.0 KB") && error.contains("narrow the window"),
        "{error}"
    );
    assert_eq!(spill_files(folder.path()), 0);
}

#[tokio::test]
async fn keys_that_never_return_leave_nothing_behind() {
    let side = |shift: usize| {
        format!(
            "(SELECT 'a long key, number ' || value::text AS key, value + {shift} AS t, value AS id FROM range(200000))"
        )
    };
    for (function, options) in [
        ("window_join", "within => 50"),
        ("window_join", "within => 50, policy => 'closest_first'"),
        (
            "window_join",
            "lower => 0, upper => 50, policy => 'oldest_waiting'",
        ),
        ("interval_join", "within => 50"),
        ("temporal_join", "tolerance => 50, direction => 'nearest'"),
    ] {
        let join = format!(
            "{function}({}, {}, key => 'key', time => 't', sorted => true, {options})",
            side(0),
            side(9)
        );
        let sql = format!(r#"SELECT count(key) FROM {join} WHERE "idA" = "idB""#);
        let (rows, bytes) = with_metric(&session(2048, 1), &sql, "peak_state_bytes").await;
        assert_eq!(rows, ["200000"], "{options}");
        assert!(bytes < 12 << 20, "{options}: {bytes}");
    }
}

#[tokio::test]
async fn a_join_that_multiplies_keeps_to_the_batch_size_and_ends_early() {
    let ctx = session(100, 2);
    ctx.sql("CREATE VIEW a AS SELECT 0 * value AS t FROM range(300000)")
        .await
        .unwrap();
    let mut batches = ctx
        .sql("SELECT * FROM interval_join(a, a, time => 't', within => 0)")
        .await
        .unwrap()
        .execute_stream()
        .await
        .unwrap();
    assert_eq!(batches.try_next().await.unwrap().unwrap().num_rows(), 100);
    assert_eq!(
        query(
            &ctx,
            "SELECT * FROM tumbling_join(a, a, time => 't', size => 1) LIMIT 3"
        )
        .await
        .len(),
        3
    );
    assert_eq!(
        query(
            &ctx,
            "SELECT count(*) FROM interval_join(a, a, time => 't', within => 0, how => 'semi')"
        )
        .await,
        ["300000"]
    );
}

/// The bytes of text that the batch's column `text` stands for, and those that it keeps alive.
fn text_bytes(batch: &RecordBatch) -> (usize, usize) {
    let texts = cast(&batch["text"], &DataType::Utf8View).unwrap();
    let buffers: HashMap<_, _> = texts
        .as_string_view()
        .data_buffers()
        .iter()
        .map(|bytes| (bytes.as_ptr(), bytes.len()))
        .collect();
    (
        texts.as_string_view().total_buffer_bytes_used(),
        buffers.values().sum(),
    )
}

#[tokio::test]
async fn a_large_value_with_many_partners_makes_no_large_batch() {
    for text_type in ["Utf8", "Utf8View", "Dictionary(Int8, Utf8)"] {
        let b = format!("(SELECT 0 AS t, arrow_cast(repeat('x', 300000), '{text_type}') AS text)");
        let sql = format!(
            r#"SELECT * FROM temporal_join((SELECT value AS t FROM range(400)), {b}, time => 't') WHERE "tA" <> 7"#
        );
        let mut batches = session(8192, 1)
            .sql(&sql)
            .await
            .unwrap()
            .execute_stream()
            .await
            .unwrap();
        let mut rows = 0;
        while let Some(batch) = in_time(batches.try_next()).await.unwrap() {
            assert!(
                text_bytes(&batch).0 <= 2 << 20,
                "{text_type}: {} rows",
                batch.num_rows()
            );
            rows += batch.num_rows();
        }
        assert_eq!(rows, 399);
    }
}

#[tokio::test]
async fn rows_held_for_lateness_do_not_keep_every_buffer_alive() {
    let a = "(SELECT value + value % 7 * 40 AS t, arrow_cast(repeat('x', 90) || value, 'Utf8View') AS text FROM range(100000))";
    let sql =
        format!("SELECT * FROM temporal_join({a}, (SELECT 0 AS t), time => 't', lateness => 300)");
    let batches = in_time(session(500, 1).sql(&sql).await.unwrap().collect())
        .await
        .unwrap();
    let kept_alive = batches
        .iter()
        .map(|batch| text_bytes(batch).1)
        .max()
        .unwrap();
    assert!(batches.len() >= 100 && kept_alive < 1 << 20, "{kept_alive}");
}

#[tokio::test]
async fn a_dictionary_that_has_every_value_is_kept_in_its_order() {
    let kinds = DictionaryArray::new(
        Int8Array::from(vec![Some(2), None, Some(0)]),
        Arc::new(StringArray::from(vec!["low", "mid", "high"])),
    );
    let a = [
        ("t", times(vec![1, 2, 3]).column(0).clone()),
        ("kind", Arc::new(kinds.clone())),
    ];
    let ctx = session(8192, 1);
    ctx.register_batch("a", RecordBatch::try_from_iter(a).unwrap())
        .unwrap();
    let joined = ctx
        .sql("SELECT kind FROM temporal_join(a, (SELECT 0 AS t), time => 't')")
        .await
        .unwrap();
    let batches = in_time(joined.collect()).await.unwrap();
    let returned = batches[0]["kind"].as_dictionary::<Int8Type>();
    assert_eq!(
        (returned.keys(), returned.values()),
        (kinds.keys(), kinds.values())
    );
}

#[tokio::test]
async fn only_the_candidates_that_pass_take_memory_and_too_many_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let ctx = limited(2 << 20, folder.path());
    let join = |condition: &str| {
        let rows = "(SELECT value AS t FROM range(700))";
        format!(
            "SELECT count(*) FROM window_join({rows}, {rows}, time => 't', within => 700, rank => 'a.t', condition => '{condition}')"
        )
    };
    assert_eq!(query(&ctx, &join("a.t + b.t = 699")).await, ["700"]);

    let refusal = ctx
        .sql(&join("a.t + b.t >= 0"))
        .await
        .unwrap()
        .collect()
        .await
        .unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("make the `condition` stricter"),
        "{refusal}"
    );
}

#[tokio::test]
async fn aggregates_hold_one_window_or_one_summary_for_each_key() {
    let folder = tempfile::tempdir().unwrap();
    let ctx = limited(8 << 20, folder.path());
    let join = |key, bounds, more| {
        let rows = format!(
            "(SELECT {key} AS key, value AS t, repeat(value::text, 20) AS text FROM range(200000))"
        );
        format!(
            "SELECT sum(n) FROM aggregate_join({rows}, {rows}, key => 'key', time => 't', sorted => true, {bounds},
             aggregates => 'count(*) AS n, max(text){more}')"
        )
    };
    for (key, bounds, more, total) in [
        ("value / 2", "within => 1", "", "400000"),
        ("value % 2", "upper => 0", ", bit_or(t)", "10000100000"),
    ] {
        let (rows, spills) = with_metric(&ctx, &join(key, bounds, more), "spill_count").await;
        assert_eq!((rows, spills), (vec![total.to_owned()], 0));
    }

    let wide = ctx
        .sql(&join("0", "lower => -200000, upper => 0", ""))
        .await
        .unwrap();
    let refusal = wide.collect().await.unwrap_err().to_string();
    assert!(
        refusal.contains("and the aggregates") && refusal.contains("narrow the window"),
        "{refusal}"
    );
}

#[tokio::test]
async fn aggregates_read_rows_that_have_spilled() {
    let folder = tempfile::tempdir().unwrap();
    let a = "(SELECT value * 7919 % 5000 AS key, value + 10000 AS t FROM range(5000))";
    let b = "(SELECT value % 5000 AS key, value AS t, repeat((value % 5000)::text, 700) AS text FROM range(10000))";
    let sql = format!(
        "SELECT count(*) FROM aggregate_join({a}, {b}, key => 'key', time => 't', sorted => true, lower => -30000,
         upper => 0, aggregates => 'string_agg(text, '''') AS texts') WHERE texts = repeat(key::text, 1400)"
    );
    let (rows, spills) = with_metric(&limited(8 << 20, folder.path()), &sql, "spill_count").await;
    assert!(rows == ["5000"] && spills > 0, "{rows:?} {spills}");
}
