//! Setting a session up, and the operator by hand.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use async_trait::async_trait;
use datafusion::catalog::Session;

use datafusion::common::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::{SessionContext, col};
use datafusion_timejoin::{
    EventTime, JoinKind, JoinOptions, Setup, TimeJoinExec, TimeJoinPlanner, install,
};

use crate::support::tables::{in_memory, lines, plan_of, query, session, times};

const JOIN: &str =
    "SELECT * FROM window_join((SELECT 1 AS t), (SELECT 2 AS t), time => 't', within => 1)";

#[derive(Debug)]
struct OwnPlanner;

#[async_trait]
impl QueryPlanner for OwnPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(TimeJoinPlanner::default())])
            .create_physical_plan(plan, session)
            .await
    }
}

#[tokio::test]
async fn a_users_planner_is_never_replaced() {
    let state = SessionStateBuilder::new_with_default_features()
        .with_query_planner(Arc::new(OwnPlanner))
        .build();
    let ctx = SessionContext::new_with_state(state);
    assert!(
        install(&ctx)
            .unwrap_err()
            .to_string()
            .contains("keep_query_planner")
    );
    Setup::new().keep_query_planner().install(&ctx).unwrap();
    assert_eq!(query(&ctx, JOIN).await, ["1 2"]);
}

#[tokio::test]
async fn setting_up_changes_no_setting_and_leaks_no_session() {
    let ctx = SessionContext::new();
    ctx.sql("CREATE TABLE kept AS VALUES (1)").await.unwrap();
    let settings = || {
        ctx.copied_config()
            .options()
            .entries()
            .into_iter()
            .filter(|entry| entry.key.starts_with("datafusion"))
            .map(|entry| (entry.key, entry.value))
            .collect::<Vec<_>>()
    };
    let before = (settings(), ctx.state().session_id().to_owned());
    install(&ctx).unwrap();
    install(&ctx).unwrap();
    assert_eq!((settings(), ctx.state().session_id().to_owned()), before);
    assert_eq!(
        (
            query(&ctx, "SELECT * FROM kept").await.len(),
            query(&ctx, JOIN).await.len()
        ),
        (1, 1)
    );
    let state = ctx.state_weak_ref();
    drop(ctx);
    assert!(state.upgrade().is_none());
}

#[tokio::test]
async fn explain_shows_the_options_the_ordering_and_the_counts() {
    let ctx = session(8192, 2);
    let sql = "SELECT * FROM window_join((SELECT value * 7 % 5 AS t FROM range(5)), (SELECT value AS t FROM range(3)), time => 't', within => 0)";
    let plan = plan_of(&ctx, sql).await;
    assert!(
        plan.contains(
            "TimeJoinExec: join=window, time=t, within=0, mode=single, A=[sort], B=[stream, order checked"
        ),
        "{plan}"
    );
    let analyzed = plan_of(&ctx, &format!("ANALYZE {sql}")).await;
    assert!(
        [
            "a_matched=3",
            "a_unmatched=2",
            "peak_waiting_rows=",
            "spill_count=0"
        ]
        .iter()
        .all(|metric| analyzed.contains(metric)),
        "{analyzed}"
    );
}

#[tokio::test]
async fn partitions_with_a_declared_order_merge_with_ties_to_the_lower() {
    let ctx = session(8192, 2);
    let part = |t: Vec<i64>, v: Vec<&str>| {
        RecordBatch::try_from_iter([
            ("t", times(t).column(0).clone()),
            ("v", Arc::new(StringArray::from(v))),
        ])
        .unwrap()
    };
    let parts = [
        part(vec![1, 5], vec!["p", "q"]),
        part(vec![2, 5], vec!["r", "s"]),
    ];
    let table = datafusion::datasource::MemTable::try_new(
        parts[0].schema(),
        parts.map(|part| vec![part]).into(),
    )
    .unwrap();
    let b = ctx
        .read_table(Arc::new(
            table.with_sort_order(vec![vec![col("t").sort(true, false)]]),
        ))
        .unwrap();
    let a = ctx.read_batch(times(vec![9, 3])).unwrap();
    let (a, b) = (
        a.create_physical_plan().await.unwrap(),
        b.create_physical_plan().await.unwrap(),
    );
    let join = TimeJoinExec::try_new(a, b, JoinKind::Temporal, JoinOptions::new().time("t"))
        .unwrap()
        .with_projection(&[2, 0])
        .unwrap();
    assert_eq!(
        lines(&collect(Arc::new(join), ctx.task_ctx()).await.unwrap()),
        ["r 3", "s 9"]
    );
}

#[tokio::test]
async fn the_functions_work_in_a_session_that_is_rebuilt() {
    let ctx = session(8, 2).enable_url_table();
    ctx.register_batch("a", times(vec![1, 5])).unwrap();
    let join = |b| {
        format!(
            "SELECT count(*) FROM window_join(a, {b}, a_time => 't', b_time => 't', within => 0)"
        )
    };
    assert_eq!(query(&ctx, &join("a")).await, ["2"]);
    assert_eq!(
        query(&ctx, &join("(SELECT * FROM 'data/tiny/b.csv')")).await,
        ["1"]
    );

    let rebuilt = SessionContext::new_with_state(session(8, 2).into_state_builder().build());
    rebuilt.register_batch("a", times(vec![1, 5])).unwrap();
    assert_eq!(query(&rebuilt, &join("public.a")).await, ["2"]);
}

#[tokio::test]
async fn a_view_with_an_event_time_keeps_its_row_order() {
    let ctx = session(100, 4);
    let rows = in_memory(&ctx, &times((0..5000).collect()), 100, 1);
    ctx.register_table("stored", rows.into_view()).unwrap();
    query(
        &ctx,
        "CREATE VIEW inside AS SELECT t, t * 2 AS twice FROM stored WHERE t % 7 > 0",
    )
    .await;
    EventTime::new("t").declare(&ctx, "inside").await.unwrap();
    query(
        &ctx,
        "CREATE VIEW a AS SELECT * FROM inside WHERE t % 5 > 0",
    )
    .await;
    EventTime::new("t")
        .lateness(0)
        .declare(&ctx, "a")
        .await
        .unwrap();

    for join in [
        "window_join(a, a, within => 0)",
        "a x JOIN a FOR SYSTEM_TIME AS OF x.t y ON x.twice = y.twice",
    ] {
        let sql = format!("SELECT count(*) FROM {join}");
        assert_eq!(
            query(&ctx, &sql).await,
            query(&ctx, "SELECT count(*) FROM a").await
        );
        assert!(
            plan_of(&ctx, &sql)
                .await
                .contains("A=[stream, reordered within lateness]")
        );
    }
}
