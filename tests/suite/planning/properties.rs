//! What the operator declares, against what it does.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch};
use arrow::compute::concat_batches;
use arrow::row::{RowConverter, SortField};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;
use datafusion::datasource::MemTable;
use datafusion::physical_expr::expressions::col as physical_col;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr, RangePartitioning, SplitPoint};
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, EvaluationType};
use datafusion::physical_plan::metrics::Time;
use datafusion::physical_plan::repartition::{BatchPartitioner, RepartitionExec};
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, collect_partitioned,
};
use datafusion::prelude::{SessionContext, col};
use datafusion_timejoin::{JoinKind, JoinOptions, TimeJoinExec, TimeJoinExt};
use fastrand::Rng;

use crate::support::deadline::in_time;
use crate::support::random::{case, pick, rows};
use crate::support::tables::{
    batch, in_memory, lines, plan_of, query, session, times, write_parquet,
};

type Plan = Arc<dyn ExecutionPlan>;

fn join_in(plan: &Plan) -> Option<Plan> {
    match plan.is::<TimeJoinExec>() {
        true => Some(Arc::clone(plan)),
        false => plan.children().into_iter().find_map(join_in),
    }
}

async fn planned(ctx: &SessionContext, sql: &str) -> Plan {
    let query = datafusion_timejoin::sql(ctx, sql).await.unwrap();
    join_in(&query.create_physical_plan().await.unwrap()).unwrap()
}

fn values(expr: &Arc<dyn PhysicalExpr>, rows: &RecordBatch) -> ArrayRef {
    expr.evaluate(rows)
        .unwrap()
        .into_array(rows.num_rows())
        .unwrap()
}

/// Runs the join, checks each of its claims, and returns the kinds of claim that it made.
async fn checked_claims(ctx: &SessionContext, join: Plan, about: &str) -> Vec<&'static str> {
    let partitions = in_time(collect_partitioned(Arc::clone(&join), ctx.task_ctx()))
        .await
        .unwrap();
    let mut claims = Vec::new();
    for (partition, batches) in partitions.iter().enumerate() {
        let rows = concat_batches(&join.schema(), batches).unwrap();
        for ordering in join.equivalence_properties().oeq_class().iter() {
            let columns: Vec<_> = ordering.iter().map(|by| values(&by.expr, &rows)).collect();
            let fields = ordering.iter().zip(&columns);
            let fields = fields.map(|(by, column)| {
                SortField::new_with_options(column.data_type().clone(), by.options)
            });
            let encoded = RowConverter::new(fields.collect())
                .unwrap()
                .convert_columns(&columns)
                .unwrap();
            assert!(encoded.iter().is_sorted(), "{about}: {ordering}");
            claims.push("ordering");
        }
        for class in join.equivalence_properties().eq_group().iter() {
            let columns: Vec<_> = class.iter().map(|expr| values(expr, &rows)).collect();
            assert!(
                columns.iter().all(|column| column == &columns[0]),
                "{about}: {class}"
            );
            claims.push("equal columns");
        }
        if let Partitioning::Hash(keys, count) = join.output_partitioning() {
            let mut partitioner =
                BatchPartitioner::new_hash_partitioner(keys.clone(), *count, Time::new()).unwrap();
            let check = |found, _| {
                assert_eq!(found, partition, "{about}");
                Ok(())
            };
            partitioner.partition(rows, check).unwrap();
            claims.push("hash");
        }
    }
    claims.sort_unstable();
    claims.dedup();
    claims
}

#[tokio::test]
async fn each_declared_ordering_and_partitioning_holds() {
    let mut made = BTreeMap::new();
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = case(rng, seed % 8 == 0);
        let ctx = session(pick(rng, &[3, 8192]), 3);
        let partitioning = pick(rng, &["single", "partitioned"]);
        ctx.sql(&format!("SET timejoin.partitioning = '{partitioning}'"))
            .await
            .unwrap();

        let is_declared = rng.u8(0..4) == 0;
        let [a, b] = [0, 1].map(|side| {
            if !is_declared {
                return in_memory(&ctx, &batch(side, &case.sides[side]), 10, 2);
            }
            case.sides[side].sort_by_key(|row| row.t);
            let rows = batch(side, &case.sides[side]);
            let table = MemTable::try_new(rows.schema(), vec![vec![rows]]).unwrap();
            ctx.read_table(Arc::new(
                table.with_sort_order(vec![vec![col("t").sort(true, true)]]),
            ))
            .unwrap()
        });
        let (kind, options) = case.options();
        let about = format!("seed {seed}: {kind} {options}");
        let plan = a
            .time_join(b, kind, options)
            .unwrap()
            .create_physical_plan()
            .await
            .unwrap();
        for claim in checked_claims(&ctx, join_in(&plan).unwrap(), &about).await {
            *made.entry(claim).or_insert(0) += 1;
        }
    }
    assert!(made["ordering"] > 50 && made["hash"] > 50, "{made:?}");
}

fn with_tables(partitions: usize) -> SessionContext {
    let (ctx, rng) = (session(50, partitions), &mut Rng::with_seed(1));
    for (side, name, count) in [(0, "a", 300), (1, "b", 200), (1, "c", 100)] {
        ctx.register_batch(name, batch(side, &rows(rng, count, 5, 100, 0)))
            .unwrap();
    }
    ctx
}

#[tokio::test]
async fn the_keys_of_an_inner_as_of_join_are_equal_and_those_of_a_left_one_are_not() {
    let ctx = with_tables(3);
    ctx.sql("SET timejoin.partitioning = 'partitioned'")
        .await
        .unwrap();
    for (join, claims) in [
        ("JOIN", &["equal columns", "hash", "ordering"][..]),
        ("LEFT JOIN", &["hash"]),
    ] {
        let sql = format!("SELECT * FROM a ASOF {join} b ON a.key = b.key AND a.t >= b.t");
        assert_eq!(
            checked_claims(&ctx, planned(&ctx, &sql).await, &sql).await,
            claims
        );
    }
}

#[tokio::test]
async fn an_order_by_the_time_needs_no_sort() {
    let (ctx, folder) = (with_tables(3), tempfile::tempdir().unwrap());
    let path = folder.path().join("p.parquet");
    write_parquet(
        &path,
        &batch(0, &rows(&mut Rng::with_seed(2), 300, 5, 100, 0)),
    );
    ctx.register_parquet("p", path.to_str().unwrap(), Default::default())
        .await
        .unwrap();

    for table in ["a", "p", "(SELECT * FROM p WHERE arrival > 3)"] {
        for sql in [
            format!(
                "SELECT x.t FROM {table} x ASOF JOIN b ON x.key = b.key AND x.t >= b.t ORDER BY x.t"
            ),
            format!(
                r#"SELECT "tA" FROM temporal_join({table}, b, key => 'key', time => 't') ORDER BY 1"#
            ),
            format!(
                "SELECT window_end FROM tumbling_join({table}, b, time => 't', size => 5) ORDER BY 1"
            ),
        ] {
            assert!(!plan_of(&ctx, &sql).await.contains("SortExec"), "{sql}");
            let rows = lines(
                &datafusion_timejoin::sql(&ctx, &sql)
                    .await
                    .unwrap()
                    .collect()
                    .await
                    .unwrap(),
            );
            assert!(
                rows.len() > 100
                    && rows
                        .iter()
                        .map(|row| row.parse::<i64>().unwrap())
                        .is_sorted(),
                "{sql}"
            );
        }
    }
}

#[tokio::test]
async fn floats_that_share_a_tick_are_not_declared_in_order() {
    let ctx = session(50, 1);
    let floats: ArrayRef = Arc::new(Float64Array::from(vec![1.000_000_000_2, 1.000_000_000_1]));
    ctx.register_batch("a", RecordBatch::try_from_iter([("t", floats)]).unwrap())
        .unwrap();
    let join = planned(&ctx, "SELECT * FROM temporal_join(a, a, time => 't')").await;
    assert_eq!(join.output_ordering(), None);
}

#[tokio::test]
async fn a_temporal_join_feeds_the_next_with_no_sort_between() {
    for (how, partitioning) in [
        ("inner", "single"),
        ("left", "single"),
        ("left", "partitioned"),
    ] {
        let ctx = with_tables(3);
        ctx.sql(&format!("SET timejoin.partitioning = '{partitioning}'"))
            .await
            .unwrap();
        let first = format!("temporal_join(a, b, key => 'key', time => 't', how => '{how}')");
        let second = |input: &str| {
            format!(
                "SELECT * FROM temporal_join({input}, c, key => 'key', a_time => 'tA', b_time => 't', how => 'left')"
            )
        };
        assert!(
            plan_of(&ctx, &second(&first))
                .await
                .contains("A=[stream, order checked"),
            "{how}"
        );

        query(
            &ctx,
            &format!("CREATE TABLE stored AS SELECT * FROM {first}"),
        )
        .await;
        assert_eq!(
            query(&ctx, &second(&first)).await,
            query(&ctx, &second("stored")).await
        );
    }
}

#[tokio::test]
async fn inputs_that_are_split_by_range_give_no_hash_partitioning() {
    let ctx = with_tables(2);
    ctx.sql("SET timejoin.partitioning = 'partitioned'")
        .await
        .unwrap();
    let join = planned(
        &ctx,
        "SELECT * FROM window_join(a, b, key => 'arrival', time => 't', within => 5)",
    )
    .await;
    assert!(matches!(join.output_partitioning(), Partitioning::Hash(..)));

    let by_range = |hashed: &Plan| {
        let key = PhysicalSortExpr::new_default(physical_col("arrival", &hashed.schema()).unwrap());
        let ranges = RangePartitioning::try_new(
            [key].into(),
            vec![SplitPoint::new(vec![ScalarValue::from(50_i64)])],
        );
        Arc::new(
            RepartitionExec::try_new(Arc::clone(hashed), Partitioning::Range(ranges.unwrap()))
                .unwrap(),
        ) as Plan
    };
    let inputs = join.children().into_iter().map(by_range).collect();
    let join = datafusion::physical_plan::replace_children_if_necessary(join, inputs).unwrap();
    assert!(matches!(
        join.output_partitioning(),
        Partitioning::UnknownPartitioning(2)
    ));
}

#[tokio::test]
async fn the_estimate_of_rows_picks_the_build_side_of_a_join_above() {
    let ctx = with_tables(1);
    let pairs = "window_join(a, b, key => 'key', time => 't', within => 5)";
    let join = planned(&ctx, &format!("SELECT * FROM {pairs}")).await;
    let statistics = StatisticsContext::new()
        .compute(join.as_ref(), &StatisticsArgs::new())
        .unwrap();
    assert_eq!(statistics.num_rows, Precision::Inexact(200));

    let plan = plan_of(
        &ctx,
        &format!("SELECT p.a FROM {pairs} p JOIN c ON p.a = c.b"),
    )
    .await;
    let below_hash_join = plan
        .lines()
        .skip_while(|line| !line.contains("HashJoinExec"))
        .nth(1)
        .unwrap();
    assert!(below_hash_join.contains("DataSourceExec"), "{plan}");
}

#[tokio::test]
async fn it_says_when_rows_leave() {
    let ctx = with_tables(1);
    for (options, emission) in [
        ("", EmissionType::Final),
        (", sorted => true", EmissionType::Incremental),
        (", sorted => true, how => 'full'", EmissionType::Both),
    ] {
        let join = planned(
            &ctx,
            &format!("SELECT * FROM temporal_join(a, b, time => 't'{options})"),
        )
        .await;
        assert_eq!(
            (join.pipeline_behavior(), join.properties().evaluation_type),
            (emission, EvaluationType::Eager)
        );
    }
}

#[tokio::test]
async fn a_live_join_that_keeps_every_key_says_so_and_is_still_planned() {
    let ctx = session(50, 2);
    let live = StreamingTable::try_new(times(vec![]).schema(), vec![])
        .unwrap()
        .with_infinite_table(true);
    ctx.register_table("live", Arc::new(live)).unwrap();
    for (options, grows) in [
        (", key => 't'", true),
        (", key => 't', tolerance => 5", false),
        ("", false),
    ] {
        let sql = format!(
            "SELECT * FROM temporal_join(live, live, time => 't', sorted => true{options})"
        );
        assert_eq!(
            planned(&ctx, &sql).await.boundedness(),
            Boundedness::Unbounded {
                requires_infinite_memory: grows
            }
        );
    }

    let scan = ctx
        .table("live")
        .await
        .unwrap()
        .create_physical_plan()
        .await
        .unwrap();
    let options = JoinOptions::new().key("t").time("t").sorted(true);
    let by_hand: Plan = Arc::new(
        TimeJoinExec::try_new(Arc::clone(&scan), scan, JoinKind::Temporal, options).unwrap(),
    );
    assert_eq!(
        by_hand.boundedness(),
        Boundedness::Unbounded {
            requires_infinite_memory: true
        }
    );
    let rules = PhysicalOptimizer::new().rules;
    rules
        .iter()
        .try_fold(by_hand, |plan, rule| {
            rule.optimize(plan, &Default::default())
        })
        .unwrap();
}

#[tokio::test]
async fn a_join_that_sorts_can_stand_beside_a_live_table() {
    let ctx = with_tables(2);
    let live = StreamingTable::try_new(times(vec![]).schema(), vec![]).unwrap();
    ctx.register_table("live", Arc::new(live.with_infinite_table(true)))
        .unwrap();
    let sql =
        "SELECT a FROM window_join(a, b, time => 't', within => 1) UNION ALL SELECT t FROM live";
    assert_eq!(
        planned(&ctx, sql).await.pipeline_behavior(),
        EmissionType::Final
    );
}

#[tokio::test]
async fn an_operator_that_is_built_by_hand_keeps_its_counts_through_the_optimizer() {
    let ctx = session(50, 1);
    let scan = ctx
        .read_batch(times(vec![2, 1]))
        .unwrap()
        .create_physical_plan()
        .await
        .unwrap();
    let options = JoinOptions::new().time("t").within(0);
    let join = Arc::new(
        TimeJoinExec::try_new(Arc::clone(&scan), scan, JoinKind::Window, options).unwrap(),
    );
    let state = ctx.state();
    let mut rules = state.physical_optimizers().iter();
    let plan = rules.try_fold(Arc::clone(&join) as Plan, |plan, rule| {
        rule.optimize(plan, state.config_options())
    });
    collect_partitioned(plan.unwrap(), ctx.task_ctx())
        .await
        .unwrap();
    assert_eq!(join.counts().pairs, 2);
}
