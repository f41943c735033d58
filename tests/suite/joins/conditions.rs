//! `condition`, `rank` and `candidates` at the front ends. The model's tests cover whom they pair.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_plan::collect;
use datafusion_timejoin::{JoinKind, JoinOptions, TimeJoinExec, TimeJoinExt};
use fastrand::Rng;

use crate::process::{FLIGHTS, Folder};
use crate::support::model::Criteria;
use crate::support::random::case;
use crate::support::tables::{batch, in_memory, lines, query, run, session, sorted, times};

#[tokio::test]
async fn a_condition_that_is_always_true_changes_nothing() {
    let mut compared = 0;
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = case(rng, false);
        case.add_criteria(rng);
        case.criteria = Criteria::default();

        let (ctx, (kind, options)) = (session(7, 2), case.options());
        let [a, b] = [0, 1].map(|side| in_memory(&ctx, &batch(side, &case.sides[side]), 9, 1));
        let plain = run(a
            .clone()
            .time_join(b.clone(), kind, options.clone())
            .unwrap())
        .await;
        let tested = run(a.time_join(b, kind, options.condition("true")).unwrap()).await;
        compared += plain.0.len();
        // The count of pairs may differ, as a plain semi join stops at a row's first.
        let [plain, tested] =
            [plain, tested].map(|(rows, counts)| (sorted(rows), counts.a, counts.b));
        assert_eq!(plain, tested, "seed {seed}");
    }
    assert!(compared > 1000);
}

#[tokio::test]
async fn the_sessions_own_functions_work_in_sql_on_dataframes_and_on_the_operator() {
    let ctx = session(8192, 2);
    let same = Arc::new(|values: &[ColumnarValue]| Ok(values[0].clone()));
    ctx.register_udf(create_udf(
        "same",
        vec![DataType::Int64],
        DataType::Int64,
        Volatility::Immutable,
        same,
    ));
    ctx.register_batch("a", times(vec![10])).unwrap();
    ctx.register_batch("b", times(vec![11, 12, 13, 14]))
        .unwrap();

    let sql = "SELECT * FROM window_join(a, b, time => 't', within => 5, condition => 'same(b.t) < 14', rank => '-same(b.t)')";
    assert_eq!(query(&ctx, sql).await, ["10 13"]);

    let options = JoinOptions::new()
        .time("t")
        .within(5)
        .condition("same(b.t) < 14")
        .rank("-same(b.t)");
    let (a, b) = (ctx.table("a").await.unwrap(), ctx.table("b").await.unwrap());
    let pairs = a.clone().window_join(b.clone(), options.clone()).unwrap();
    assert_eq!(lines(&pairs.collect().await.unwrap()), ["10 13"]);

    let (a, b) = (
        a.create_physical_plan().await.unwrap(),
        b.create_physical_plan().await.unwrap(),
    );
    let unknown = TimeJoinExec::try_new(a.clone(), b.clone(), JoinKind::Window, options.clone());
    assert!(unknown.unwrap_err().to_string().contains("'same'"));
    let join = TimeJoinExec::try_new_with_state(a, b, JoinKind::Window, options, &ctx.state());
    assert_eq!(
        lines(
            &collect(Arc::new(join.unwrap()), ctx.task_ctx())
                .await
                .unwrap()
        ),
        ["10 13"]
    );
}

#[test]
fn a_bad_expression_is_refused_with_the_columns_of_both_sides() {
    let folder = Folder::new(&[
        ("a.csv", "t,x,left\n1,2,p\n"),
        ("b.csv", "t,x,right\n1,2,q\n"),
    ]);
    for (flag, cause) in [
        ("--condition 'x > 1'", "write a.x or b.x"),
        ("--condition 'a.y > 1'", "'y'"),
        ("--condition 'a.x = \"two\"'", "single quotes"),
        ("--condition 'a.x >'", "Expected"),
        ("--condition 'a.x = 1; DROP TABLE a'", "Expected"),
        ("--condition 'a.x + b.x'", "true or false"),
        ("--condition 'near(a.x, b.x)'", "'near'"),
        ("--condition 'sum(a.x) > 1'", "not a function of one row"),
        ("--condition 'a.x IN (SELECT 1)'", "subquery"),
        ("--condition 'random() < 0.5'", "not deterministic"),
        ("--rank 'now()'", "not deterministic"),
        ("--rank 'a.x, b.x'", "one expression"),
    ] {
        let option = flag.split(' ').next().unwrap();
        folder
            .run(&format!("window a.csv b.csv --time t --within 1 {flag}"))
            .fails(2, &[option, cause, "t, x, left", "t, x, right"]);
    }
}

#[test]
fn options_that_do_not_go_together_are_named() {
    let folder = Folder::new(&[]);
    for (join, flags, words) in [
        (
            "window",
            "--within 1m --condition true --order stream",
            ["--condition", "--order"],
        ),
        (
            "interval",
            "--within 1m --condition true --max-buffer-per-side 1",
            ["--condition", "--max-buffer-per-side"],
        ),
        (
            "window",
            "--within 1m --rank 1 --policy oldest_waiting",
            ["--rank", "closest_first"],
        ),
        (
            "window",
            "--within 1m --candidates n --how anti",
            ["--candidates", "anti"],
        ),
        (
            "temporal",
            "--condition true",
            ["--condition", "--tolerance"],
        ),
        (
            "temporal",
            "--condition true --tolerance 1h --deleted flight",
            ["--condition", "--deleted"],
        ),
    ] {
        folder
            .run(&format!("{join} {FLIGHTS} {flags}"))
            .fails(2, &words);
    }
}

#[test]
fn the_summary_counts_the_pairs_in_doubt() {
    let folder = Folder::new(&[("a.csv", "t\n1\n2\n20\n"), ("b.csv", "t\n2\n20\n")]);
    let run = |flags| {
        folder
            .run(&format!("window a.csv b.csv --time t --within 1 {flags}"))
            .ok()
    };
    assert!(
        run("--candidates n")
            .err
            .starts_with("2 pairs, 1 in doubt\n")
    );
    assert!(run("").err.starts_with("2 pairs\n"));
}

#[test]
fn an_input_without_rows_or_a_column_without_values_fits_any_expression() {
    let folder = Folder::new(&[
        ("a.csv", "t,x\n1,2.5\n"),
        ("none.csv", "t,x\n"),
        ("blank.csv", "t,x\n1,\n"),
    ]);
    let flags = "--time t --within 1 --how left --condition 'abs(a.x - b.x) < 1' --rank 'abs(b.x)'";
    assert_eq!(
        folder.run(&format!("window a.csv none.csv {flags}")).rows(),
        ["1,2.5,,"]
    );
    assert_eq!(
        folder
            .run(&format!("window a.csv blank.csv {flags}"))
            .rows(),
        ["1,2.5,,"]
    );
}
