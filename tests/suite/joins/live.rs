//! Unbounded inputs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;

use datafusion::common::exec_err;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion_timejoin::{EventTime, How, JoinOptions, LateRows, Setup, TimeJoinExt};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::aggregating::basics::{check_summed_up, summed_up};
use super::aggregating::windows::Questions;
use super::horizons::Lookups;
use super::ranges::{check_over_ranges, summed_over_ranges};
use crate::support::deadline::in_time;
use crate::support::model::Case;
use crate::support::random::{calendar_case, case, pick, ranges_case};
use crate::support::tables::{
    assert_counts, batch, lines, plan_of, query, run, session, slices, sorted, times,
};

#[derive(Debug)]
struct Channel(SchemaRef, Mutex<Option<mpsc::Receiver<RecordBatch>>>);

impl PartitionStream for Channel {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut batches = self.1.lock().unwrap().take().unwrap();
        let batches = futures::stream::poll_fn(move |cx| batches.poll_recv(cx)).map(Ok);
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.0), batches))
    }
}

fn register(
    ctx: &SessionContext,
    name: &str,
    schema: SchemaRef,
    partitions: usize,
) -> Vec<mpsc::Sender<RecordBatch>> {
    let channel = |_| {
        let (sender, receiver) = mpsc::channel(1);
        (
            sender,
            Arc::new(Channel(Arc::clone(&schema), Mutex::new(Some(receiver))))
                as Arc<dyn PartitionStream>,
        )
    };
    let (senders, partitions) = (0..partitions).map(channel).unzip();
    ctx.register_table(
        name,
        Arc::new(
            StreamingTable::try_new(schema, partitions)
                .unwrap()
                .with_infinite_table(true),
        ),
    )
    .unwrap();
    senders
}

/// A live table whose rows come in batches of some size, at uneven moments.
fn feed(ctx: &SessionContext, name: &str, all: RecordBatch, mut rng: Rng) {
    let sender = register(ctx, name, all.schema(), 1).remove(0);
    tokio::spawn(async move {
        for part in slices(&all, pick(&mut rng, &[1, 3, 50])) {
            for _ in 0..rng.u8(0..4) {
                tokio::task::yield_now().await;
            }
            _ = sender.send(part).await;
        }
    });
}

pub async fn live_inputs(case: &Case, rng: &mut Rng) -> [DataFrame; 2] {
    let ctx = session(pick(rng, &[1, 8192]), 2);
    for (side, name) in ["a", "b"].into_iter().enumerate() {
        feed(&ctx, name, batch(side, &case.sides[side]), rng.fork());
    }
    [ctx.table("a").await.unwrap(), ctx.table("b").await.unwrap()]
}

async fn started(ctx: &SessionContext, sql: &str) -> mpsc::UnboundedReceiver<String> {
    let mut batches = datafusion_timejoin::sql(ctx, sql)
        .await
        .unwrap()
        .execute_stream()
        .await
        .unwrap();
    let (sender, rows) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(batch) = batches.try_next().await.unwrap() {
            lines(&[batch])
                .into_iter()
                .for_each(|line| _ = sender.send(line));
        }
    });
    rows
}

async fn send(input: &mpsc::Sender<RecordBatch>, rows: Vec<i64>) {
    in_time(input.send(times(rows))).await.unwrap();
}

/// Outlasts an idle timeout of 1 ms. On a runtime of one thread, the join has by then done all it can.
async fn pause() {
    for _ in 0..2 {
        sleep(Duration::from_millis(3)).await;
        for _ in 0..2000 {
            tokio::task::yield_now().await;
        }
    }
}

async fn next(rows: &mut mpsc::UnboundedReceiver<String>) -> String {
    in_time(rows.recv()).await.unwrap()
}

#[tokio::test]
async fn any_interleaving_gives_the_batch_result_over_the_rows_that_were_not_late() {
    for seed in 0..550 {
        let mut rng = Rng::with_seed(seed);
        let mut case = match seed {
            ..400 => case(&mut rng, true),
            400..480 => ranges_case(&mut rng, true),
            _ => calendar_case(&mut rng, true),
        };
        case.make_live();
        let ctx = session(pick(&mut rng, &[1, 8192]), rng.usize(1..4));
        for (side, name) in ["a", "b"].into_iter().enumerate() {
            feed(&ctx, name, batch(side, &case.sides[side]), rng.fork());
        }
        let ((kind, options), expected) = (case.options(), case.expected());
        let about = format!("seed {seed}: {kind} {options}");
        let (rows, counts) = run(ctx
            .table("a")
            .await
            .unwrap()
            .time_join(ctx.table("b").await.unwrap(), kind, options)
            .unwrap())
        .await;
        assert_eq!(sorted(rows), expected.rows(case.how), "{about}");
        assert_counts(counts, &expected, &about);
    }
}

#[tokio::test]
async fn any_interleaving_gives_the_same_aggregates() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let case = summed_up(rng, true);
        let inputs = live_inputs(&case, rng).await;
        check_summed_up(&case, inputs, rng.bool()).await;
    }
}

#[tokio::test]
async fn any_interleaving_gives_the_same_aggregates_of_ranges() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let case = summed_over_ranges(rng, true);
        let inputs = live_inputs(&case, rng).await;
        check_over_ranges(&case, inputs, rng.usize(..)).await;
    }
}

#[tokio::test]
async fn any_interleaving_gives_the_same_windows_and_horizons() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let questions = Questions::random(rng, true);
        questions
            .check(live_inputs(&questions.case, rng).await)
            .await;
        let lookups = Lookups::random(rng, true);
        lookups.check(live_inputs(&lookups.case, rng).await).await;
    }
}

#[tokio::test]
async fn a_row_leaves_with_its_horizons_once_the_last_is_decided() {
    let ctx = session(8192, 2);
    let [to_a, to_b] =
        ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
    let sql = "SELECT * FROM temporal_join(a, b, time => 't', sorted => true, horizons => [5, -1])";
    let mut rows = started(&ctx, sql).await;
    send(&to_a, vec![10, 90]).await;
    send(&to_b, vec![8, 12, 16]).await;
    assert_eq!(
        [next(&mut rows).await, next(&mut rows).await],
        ["10 12 5", "10 8 -1"]
    );
}

#[tokio::test]
async fn a_silent_key_holds_back_no_interpolation_of_another() {
    let ctx = session(8192, 2);
    let [to_a, to_b] =
        ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
    let [a, b] =
        ["a", "b"].map(|name| format!("(SELECT t % 2 AS k, t, 10 * t AS {name}_val FROM {name})"));
    let join = format!(
        "temporal_join({a}, {b}, key => 'k', time => 't', sorted => true, interpolate => 'b_val'"
    );
    let endless = ctx
        .sql(&format!("SELECT * FROM {join})"))
        .await
        .unwrap()
        .create_physical_plan()
        .await;
    assert!(
        endless
            .unwrap_err()
            .to_string()
            .contains("`interpolate` needs a `tolerance`")
    );

    let mut rows = started(
        &ctx,
        &format!("SELECT b_val FROM {join}, tolerance => 1000)"),
    )
    .await;
    send(&to_a, vec![11, 12, 90]).await;
    send(&to_b, vec![8, 9, 20, 30]).await;
    assert_eq!(next(&mut rows).await, "120.0");
}

#[tokio::test]
async fn an_open_range_holds_back_no_other_row() {
    let a = "(SELECT t, nullif(t + 5, 15) AS until FROM a)";
    for (join, more, expected) in [
        ("interval_join", "how => 'anti'", "30 35"),
        ("aggregate_join", "aggregates => 'count(*)'", "20 25 1"),
    ] {
        let ctx = session(8192, 2);
        let [to_a, to_b] =
            ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
        let sql = format!(
            "SELECT * FROM {join}({a}, b, time => 't', a_end => 'until', sorted => true, {more})"
        );
        let mut rows = started(&ctx, &sql).await;
        send(&to_a, vec![10, 20, 30, 90]).await;
        send(&to_b, vec![22, 40]).await;
        assert_eq!(next(&mut rows).await, expected);
    }
}

#[tokio::test]
async fn an_ordinary_join_of_ranges_runs_on_a_stream_in_any_order() {
    for (key, declares_time) in [("", false), ("a.t % 2 = b.k AND ", false), ("", true)] {
        let ctx = session(1, 1);
        let a = register(&ctx, "a", times(vec![]).schema(), 1).remove(0);
        if declares_time {
            EventTime::new("t")
                .lateness(50)
                .declare(&ctx, "a")
                .await
                .unwrap();
        }
        for statement in [
            "SET timejoin.rewrite_joins = true",
            "CREATE TABLE b(k BIGINT, start BIGINT, stop BIGINT, id BIGINT) AS VALUES (0, 0, 10, 1), (0, 10, 20, 2), (0, 10, 20, 9)",
        ] {
            query(&ctx, statement).await;
        }
        let sql = format!(
            "SELECT t, id FROM b JOIN a ON {key}a.t >= start AND a.t < stop AND id <= t - 4"
        );
        assert_eq!(
            plan_of(&ctx, &sql).await.contains("TimeJoinExec"),
            declares_time
        );
        let mut rows = started(&ctx, &sql).await;
        send(&a, vec![10, 6, 20, 100, 200]).await;
        assert_eq!(
            sorted(vec![next(&mut rows).await, next(&mut rows).await]),
            ["10 2", "6 1"]
        );
    }
}

#[tokio::test]
async fn a_row_leaves_with_its_aggregates_once_its_window_has_closed() {
    let ctx = session(8192, 2);
    let [a, b] = ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
    let sql = "SELECT * FROM aggregate_join(a, b, time => 't', within => 2, sorted => true, aggregates => 'sum(t)')";
    let mut rows = started(&ctx, sql).await;
    send(&a, vec![10, 20, 90]).await;
    send(&b, vec![7, 8, 12]).await;
    send(&b, vec![12, 13]).await;
    assert_eq!(next(&mut rows).await, "10 32");
    send(&b, vec![23]).await;
    assert_eq!(next(&mut rows).await, "20 NULL");
}

#[tokio::test]
async fn final_rows_leave_at_once_through_filters_below_and_above() {
    let ctx = session(8192, 4);
    let [a, b] = ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
    let sql = r#"SELECT * FROM window_join((SELECT * FROM a WHERE t <> 11), b, time => 't', within => 2, sorted => true, how => 'left')
                 WHERE "tA" <> 0"#;
    let mut rows = started(&ctx, sql).await;
    send(&a, vec![10, 11, 20, 90]).await;
    send(&b, vec![12]).await;
    assert_eq!(next(&mut rows).await, "10 12");
    send(&b, vec![50]).await;
    assert_eq!(next(&mut rows).await, "20 NULL");
    drop(a);
    send(&b, vec![91]).await;
    assert_eq!(next(&mut rows).await, "90 91");
}

#[tokio::test]
async fn a_pair_among_candidates_leaves_once_it_is_final() {
    for (options, closing_time, pair) in [
        ("policy => 'nearest_waiting'", 13, "10 12"),
        ("candidates => 'n'", 18, "10 12 1 1"),
        ("rank => 'b.t'", 18, "10 12"),
    ] {
        let ctx = session(8192, 2);
        let [a, b] =
            ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
        let join = format!(
            "window_join(a, b, time => 't', within => 5, sorted => true, condition => 'b.t = 12 AND a.t = 10', {options})"
        );
        let mut rows = started(&ctx, &format!("SELECT * FROM {join}")).await;
        send(&a, vec![10, closing_time]).await;
        send(&b, vec![11, 12, closing_time]).await;
        assert_eq!(next(&mut rows).await, pair);
    }
}

#[tokio::test]
async fn lateness_is_per_partition_and_a_silent_one_stalls_only_until_the_timeout() {
    let ctx = session(8192, 2);
    let a = register(&ctx, "a", times(vec![]).schema(), 2);
    ctx.register_batch("b", times(vec![200, 10, 100, 20]))
        .unwrap();
    let sql = "SELECT * FROM temporal_join(a, b, time => 't', a_lateness => 5, idle_timeout => '300ms', how => 'left', status => 's')";
    send(&a[0], vec![105]).await;
    send(&a[1], vec![15]).await;
    let mut rows = started(&ctx, sql).await;
    assert_eq!(
        [next(&mut rows).await, next(&mut rows).await],
        ["15 10 matched", "105 100 matched"]
    );
    send(&a[1], vec![25]).await;
    assert_eq!(next(&mut rows).await, "25 NULL late");
}

#[tokio::test]
async fn idleness_never_moves_the_clock_past_the_live_inputs() {
    for static_reading in ["", ", b_sorted => true", ", b_lateness => 3"] {
        let ctx = session(2, 2);
        let a = register(&ctx, "a", times(vec![]).schema(), 1).remove(0);
        ctx.register_batch("b", times(vec![10, 20, 30, 9999]))
            .unwrap();
        let options = "time => 't', within => 0, a_lateness => 5, idle_timeout => '1ms', how => 'left', status => 's'";
        let mut rows = started(
            &ctx,
            &format!("SELECT * FROM window_join(a, b, {options}{static_reading})"),
        )
        .await;
        for (time, row) in [
            (10, "10 10 matched"),
            (20, "20 20 matched"),
            (19, "19 NULL late"),
            (30, "30 30 matched"),
        ] {
            pause().await;
            send(&a, vec![time]).await;
            assert_eq!(next(&mut rows).await, row, "{static_reading}");
        }
    }
}

/// The clock stands at the greatest time sent before a pause, so a row behind that is late.
#[tokio::test]
async fn pauses_make_late_only_the_rows_behind_the_greatest_live_time() {
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let mut case = case(&mut rng, true);
        case.make_live();
        // Ties with the clock go by side, which the model does not know: the sides share no time.
        for (side, rows) in case.sides.iter_mut().enumerate() {
            for row in rows {
                row.t = row.t.map(|t| t.rem_euclid(1000) / 2 * 2 + side as i64);
                row.until = row.t.zip(row.until).map(|(t, _)| t + 3);
            }
        }
        let ctx = session(pick(&mut rng, &[1, 8192]), 1);
        let [a, b] = [0, 1].map(|side| batch(side, &case.sides[side]));
        let sender = register(&ctx, "a", a.schema(), 1).remove(0);
        ctx.register_batch("b", b).unwrap();
        let burst = case.sides[0].len().div_ceil(rng.usize(1..8)).max(1);
        case.pause_every = Some(burst);
        tokio::spawn(async move {
            for part in slices(&a, burst) {
                pause().await;
                sender.send(part).await.unwrap();
            }
        });

        let ((kind, options), expected) = (case.options(), case.expected());
        let about = format!("seed {seed}: {kind} {options}");
        let [a, b] = [ctx.table("a").await.unwrap(), ctx.table("b").await.unwrap()];
        let (rows, counts) = run(a.time_join(b, kind, options.idle_timeout("1ms")).unwrap()).await;
        assert_eq!(sorted(rows), expected.rows(case.how), "{about}");
        assert_counts(counts, &expected, &about);
    }
}

#[tokio::test]
async fn the_best_matching_of_a_group_leaves_once_the_group_has_closed() {
    for options in ["", ", rank => 'b.t'", ", a_capacity => 2"] {
        let ctx = session(8192, 2);
        let [a, b] =
            ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
        let join = format!(
            "window_join(a, b, time => 't', within => 3, sorted => true, policy => 'optimal'{options})"
        );
        let mut rows = started(&ctx, &format!("SELECT * FROM {join}")).await;
        // The rows from 20 on are a group that is still open.
        send(&a, vec![1, 5, 20]).await;
        send(&b, vec![4, 8, 12, 14, 16, 18, 20]).await;
        assert_eq!(
            [next(&mut rows).await, next(&mut rows).await],
            ["1 4", "5 8"]
        );
    }
}

#[tokio::test]
async fn the_input_that_is_ahead_is_not_read_further() {
    let ctx = session(8192, 2);
    let [a, b] = ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
    let mut rows = started(
        &ctx,
        "SELECT * FROM window_join(a, b, time => 't', within => 0, sorted => true)",
    )
    .await;
    send(&b, vec![0]).await;
    let mut sent = 0;
    while sent < 100
        && timeout(Duration::from_millis(200), a.send(times(vec![1000 + sent])))
            .await
            .is_ok()
    {
        sent += 1;
    }
    assert!(sent < 10, "{sent}");
    send(&b, vec![1000]).await;
    assert_eq!(next(&mut rows).await, "1000 1000");
}

#[tokio::test]
async fn a_live_chain_is_told_a_lateness_that_is_enough() {
    let (mut named, mut in_order) = (0, 0);
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut case = case(&mut rng, true);
        case.make_live();
        // A row that is late for the first join is so for the second too.
        case.sides
            .iter_mut()
            .for_each(|rows| rows.sort_by_key(|row| row.t));
        case.how = pick(&mut rng, &[How::Inner, How::Left, How::Right, How::Full]);
        let ctx = session(pick(&mut rng, &[1, 8192]), 2);
        for (side, name) in ["a", "b"].into_iter().enumerate() {
            feed(&ctx, name, batch(side, &case.sides[side]), rng.fork());
        }

        let ((kind, options), time) = (case.options(), pick(&mut rng, &["tA", "tB"]));
        let first = ctx.table("a").await.unwrap().time_join(
            ctx.table("b").await.unwrap(),
            kind,
            options.clone(),
        );
        let (first, none) = (first.unwrap(), ctx.read_batch(times(vec![])).unwrap());
        let second = |options: JoinOptions| {
            first
                .clone()
                .temporal_join(none.clone(), options.a_time(time).b_time("t"))
                .unwrap()
        };
        let rows = case.expected().rows(case.how).len();
        let Err(error) = second(JoinOptions::new()).create_physical_plan().await else {
            // The first join's output is in order, which the second one checks.
            assert_eq!(run(second(JoinOptions::new())).await.1.a.rows, rows);
            in_order += 1;
            continue;
        };
        let error = error.to_string();
        let Some((_, advice)) = error.split_once("give a_lateness => '") else {
            assert!(error.contains("No value is sure to be enough"), "{error}");
            continue;
        };
        let counts = run(second(
            JoinOptions::new().a_lateness(advice.split('\'').next().unwrap()),
        ))
        .await
        .1;
        assert_eq!(
            (counts.a.late, counts.a.rows),
            (0, rows),
            "seed {seed}: {time} of {kind} {options}: {error}"
        );
        named += 1;
    }
    assert!(named > 200 && in_order > 5, "{named} and {in_order}");
}

#[tokio::test]
async fn declared_event_times_let_a_plain_join_run_over_unbounded_tables() {
    let ctx = session(8192, 2);
    let [a, b] = ["a", "b"].map(|name| register(&ctx, name, times(vec![]).schema(), 1).remove(0));
    for table in ["a", "b"] {
        EventTime::new("t")
            .lateness(3)
            .declare(&ctx, table)
            .await
            .unwrap();
    }
    ctx.sql("SET timejoin.rewrite_joins = true").await.unwrap();
    let mut rows = started(
        &ctx,
        "SELECT * FROM a JOIN b ON b.t BETWEEN a.t AND a.t + 1",
    )
    .await;
    send(&a, vec![12, 10, 50]).await;
    send(&b, vec![11, 60]).await;
    assert_eq!(next(&mut rows).await, "10 11");
}

#[tokio::test]
async fn unbounded_inputs_that_could_never_finish_are_refused_at_planning() {
    let ctx = session(8192, 2);
    let _open = [
        register(&ctx, "a", times(vec![]).schema(), 1),
        register(&ctx, "b", times(vec![]).schema(), 2),
    ];
    for (call, words) in [
        (
            "window_join(a, b, time => 't', within => 1, a_sorted => true)",
            ["b_sorted", "b_lateness"],
        ),
        (
            "window_join(a, b, time => 't', within => 1, order => 'stream')",
            ["one partition", "B"],
        ),
        (
            "temporal_join(a, b, time => 't', direction => 'forward', sorted => true)",
            ["forward", "tolerance"],
        ),
    ] {
        let planned = ctx
            .sql(&format!("SELECT * FROM {call}"))
            .await
            .unwrap()
            .create_physical_plan()
            .await;
        let error = planned.unwrap_err().to_string();
        assert!(words.iter().all(|word| error.contains(word)), "{error}");
    }
}

#[tokio::test]
async fn a_handlers_error_fails_the_query() {
    let ctx = session(8192, 2);
    Setup::new()
        .late_handler(|_: LateRows| exec_err!("no room for late rows"))
        .install(&ctx)
        .unwrap();
    ctx.register_batch("a", times(vec![9, 1])).unwrap();
    let join = ctx
        .sql("SELECT * FROM window_join(a, a, time => 't', within => 1, lateness => 1)")
        .await
        .unwrap();
    assert!(
        join.collect()
            .await
            .unwrap_err()
            .to_string()
            .contains("no room for late rows")
    );
}
