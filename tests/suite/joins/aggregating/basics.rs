//! The aggregating join: whom each row sees, its order, and its front ends.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, Volatility, create_udaf};
use datafusion::physical_plan::collect;
use datafusion::prelude::DataFrame;
use datafusion_timejoin::{How, JoinKind, JoinOptions, TimeJoinExec, TimeJoinExt};
use fastrand::Rng;

use crate::process::{FLIGHTS, Folder};
use crate::support::model::{Case, Criteria, Rule};
use crate::support::random::{case, pick, rows};
use crate::support::tables::{
    assert_aggregated, batch, in_memory, lines, plan_of, query, session, sorted, times,
};

/// Further back than any case reaches.
const NO_LOWER: i64 = -1_000_000;

/// A case of the interval join, whose pairs say what the aggregates must be.
pub fn summed_up(rng: &mut Rng, with_lateness: bool) -> Case {
    let (upper, width) = (rng.i64(-8..8), pick(rng, &[0, 1, 3, 8, 100]));
    Case {
        rule: Rule::Interval {
            lower: pick(rng, &[upper - width, upper - width, NO_LOWER]),
            upper,
        },
        how: pick(rng, &[How::Left, How::Inner]),
        cap: None,
        criteria: Criteria::default(),
        ..case(rng, with_lateness)
    }
}

/// Returns the rows in the order of the output.
pub async fn check_summed_up(case: &Case, [a, b]: [DataFrame; 2], lists_rows: bool) -> Vec<String> {
    let Rule::Interval { lower, upper } = case.rule else {
        unreachable!()
    };
    let mut options = case
        .common_options()
        .upper(upper)
        .aggregates(
            "count(*) AS n, sum(b) AS total, first_value(b) AS head, last_value(b::text) AS tail",
        )
        .aggregates("count(DISTINCT b % 5) FILTER (WHERE b > 1) AS kinds")
        .aggregates(if lists_rows {
            "string_agg(b::text, ',') AS list"
        } else {
            "NULL AS list"
        });
    if lower != NO_LOWER {
        options = options.lower(lower);
    }

    let (about, expected) = (options.to_string(), case.expected());
    let line = |(a, status): (usize, &&str)| {
        let partners = expected.pairs.iter().filter(|pair| pair.0 == a);
        let mut window: Vec<usize> = partners.map(|pair| pair.1).collect();
        window.sort_by_key(|b| (case.sides[1][*b].t, *b));
        let texts: Vec<_> = window.iter().map(usize::to_string).collect();
        let mut kinds = sorted(window.iter().filter(|b| **b > 1).map(|b| b % 5).collect());
        kinds.dedup();
        let (n, total, kinds) = (window.len(), window.iter().sum::<usize>(), kinds.len());
        let list = if lists_rows {
            texts.join(",")
        } else {
            "NULL".into()
        };
        match (texts.first(), texts.last()) {
            (Some(head), Some(tail)) => Some(format!(
                "{a} {n} {total} {head} {tail} {kinds} {list} {status}"
            )),
            _ => (case.how == How::Left).then(|| format!("{a} 0 NULL NULL NULL 0 NULL {status}")),
        }
    };
    let wanted = expected.statuses[0]
        .iter()
        .enumerate()
        .filter_map(line)
        .collect();

    let shown = ["a", "n", "total", "head", "tail", "kinds", "list", "status"];
    let join = a
        .aggregate_join(b, options)
        .unwrap()
        .select_columns(&shown)
        .unwrap();
    assert_aggregated(join, wanted, &expected, &about).await
}

#[tokio::test]
async fn each_row_sees_its_partners_of_the_model_and_leaves_in_time_order() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = summed_up(rng, seed % 4 == 0);
        if seed % 60 == 1 {
            case.sides = [700, 1500].map(|count| rows(rng, count, 300, 2000, 0));
        }
        let partitioning = pick(rng, &["single", "single", "partitioned"]);
        let ctx = session(pick(rng, &[1, 2, 7, 64, 8192]), rng.usize(1..=4));
        query(
            &ctx,
            &format!("SET timejoin.partitioning = '{partitioning}'"),
        )
        .await;
        let inputs = [0, 1].map(|side| {
            let rows = batch(side, &case.sides[side]);
            in_memory(&ctx, &rows, pick(rng, &[3, 64, 8192]), rng.usize(1..=4))
        });

        let rows = check_summed_up(&case, inputs, rng.bool()).await;
        if partitioning == "single" {
            let on_time = rows.iter().filter(|row| !row.ends_with("late"));
            let numbers =
                on_time.map(|row| row.split(' ').next().unwrap().parse::<usize>().unwrap());
            let placed =
                numbers.filter(|a| case.lateness.is_none() || case.sides[0][*a].key.is_some());
            let places = placed.filter_map(|a| Some((case.sides[0][a].t?, a)));
            assert!(places.is_sorted(), "seed {seed}");
        }
    }
}

#[tokio::test]
async fn windows_chain_with_no_sort_and_no_order_is_claimed_that_could_break() {
    let ctx = session(8192, 2);
    ctx.register_batch("a", times(vec![10, 20, 30])).unwrap();
    ctx.register_batch("b", times(vec![1, 9, 19, 28, 30]))
        .unwrap();
    let join = |a: &str, width: u8, more: &str| {
        let options =
            format!("lower => -{width}, upper => 0, aggregates => 'count(*) AS n{width}'");
        format!("aggregate_join({a}, b, time => 't', {options}, {more})")
    };
    let chain = [10, 100]
        .into_iter()
        .fold(join("a", 1, "sorted => true"), |a, width| {
            join(&a, width, "b_sorted => true")
        });
    let sql = format!("SELECT * FROM {chain} ORDER BY t");
    assert_eq!(
        query(&ctx, &sql).await,
        ["10 1 2 2", "20 1 1 3", "30 1 2 5"]
    );
    let plan = plan_of(&ctx, &sql).await;
    assert!(
        !plan.contains("SortExec") && !plan.contains("[sort]"),
        "{plan}"
    );

    for (input, more, needs_sort) in [
        ("a", "lateness => 1", true),
        ("a", "lateness => 1, how => 'inner'", false),
        ("(SELECT nullif(t, 20) AS t FROM a)", "sorted => true", true),
    ] {
        let sql = format!("SELECT * FROM {} ORDER BY t", join(input, 1, more));
        let plan = plan_of(&ctx, &sql).await;
        assert_eq!(plan.contains("SortExec"), needs_sort, "{plan}");
    }
}

#[derive(Debug)]
struct Digits(i64);

impl Accumulator for Digits {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let values = values[0].as_primitive::<Int64Type>().iter().flatten();
        self.0 = values.fold(self.0, |digits, value| 10 * digits + value);
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.0.into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        unreachable!()
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        unreachable!()
    }
}

#[tokio::test]
async fn a_users_own_function_sees_the_rows_in_order_even_under_a_known_name() {
    let ctx = session(2, 2);
    for name in ["sum", "last_n"] {
        ctx.register_udaf(create_udaf(
            name,
            vec![DataType::Int64],
            Arc::new(DataType::Int64),
            Volatility::Immutable,
            Arc::new(|_| Ok(Box::new(Digits(0)))),
            Arc::default(),
        ));
    }
    ctx.register_batch("a", times(vec![0, 3, 5])).unwrap();
    ctx.register_batch("b", times(vec![5, 1, 4, 2, 3])).unwrap();
    for (name, lower, rows) in [
        ("sum", "lower => -1,", ["0 0", "3 23", "5 45"]),
        ("sum", "", ["0 0", "3 123", "5 12345"]),
        ("last_n", "", ["0 0", "3 123", "5 12345"]),
    ] {
        let options = format!("time => 't', {lower} upper => 0, aggregates => '{name}(t)'");
        assert_eq!(
            query(
                &ctx,
                &format!("SELECT * FROM aggregate_join(a, b, {options})")
            )
            .await,
            rows
        );
    }

    let plan = async |table| {
        ctx.table(table)
            .await
            .unwrap()
            .create_physical_plan()
            .await
            .unwrap()
    };
    let (a, b) = (plan("a").await, plan("b").await);
    let options = JoinOptions::new().time("t").within(1).aggregates("sum(t)");
    let join = TimeJoinExec::try_new_with_state(a, b, JoinKind::Aggregate, options, &ctx.state());
    let rows = collect(Arc::new(join.unwrap()), ctx.task_ctx())
        .await
        .unwrap();
    assert_eq!(lines(&rows), ["0 1", "3 234", "5 45"]);
}

fn trades_and_quotes() -> Folder {
    Folder::new(&[
        ("a.csv", "sym,t,qty\nx,5,007\n,6,1\ny,7,2\n"),
        (
            "b.csv",
            "sym,t,price,size\nx,4,1.50,2\nx,5,2.50,0\nz,5,9.00,1\n",
        ),
        ("empty.csv", "sym,t,price,size\n"),
    ])
}

#[test]
fn the_command_writes_a_as_it_came_and_then_the_items() {
    let folder = trades_and_quotes();
    let flags = "--key sym --time t --within 1 --status s --aggregates 'count(*) AS Quotes, max(b.price)' \
                 --aggregates 'sum(price * size) / sum(size) AS vwap'";
    let run = |inputs: &str| folder.run(&format!("aggregate {inputs} {flags}")).ok();
    let ran = run("a.csv b.csv");
    assert_eq!(
        ran.out,
        "sym,t,qty,Quotes,max(b.price),vwap,s\nx,5,007,2,2.50,1.5,matched\n,6,1,0,,,invalid\ny,7,2,0,,,unmatched\n"
    );
    assert!(
        ran.err.starts_with("2 pairs\n") && ran.err.contains("3 rows, 2 matched, 1 unmatched"),
        "{}",
        ran.err
    );
    assert_eq!(run("a.csv empty.csv").rows()[0], "x,5,007,0,,,unmatched");
    assert!(run("empty.csv b.csv").rows().is_empty());
}

#[test]
fn a_bad_item_is_refused_with_the_columns() {
    let folder = trades_and_quotes();
    let run = |items: &str| {
        folder.run(&format!(
            "aggregate a.csv b.csv --time t --within 1 --aggregates '{items}'"
        ))
    };
    for (items, cause) in [
        ("price", "last_value(b.price)"),
        ("sum(a.price)", "'price' is not the name of one column of A"),
        ("sum(amount)", "'amount'"),
        ("max_by(price)", "max_by(value, by)"),
        ("min_by(DISTINCT price, size)", "at most a FILTER"),
        ("max_by(last_n(price, 2), size)", "cannot hold another"),
        ("sum(max_by(price, size))", "not a function of one row"),
        ("last_n(price, 0)", "above zero"),
        ("last_n(price, size)", "above zero"),
        ("time_weighted_avg(sym)", "takes no values of type"),
        ("sum(max(price))", "max"),
        ("sum(sym)", "sum"),
        ("sum(random())", "not deterministic"),
        ("sum(1) OVER ()", "not a function of one row"),
        ("total(price)", "'total'"),
    ] {
        run(items).fails(2, &["--aggregates", cause, "sym, t, price, size"]);
    }
    run("sum(price").fails(2, &["--aggregates", "Expected"]);
    run("count(*) AS qty").fails(2, &["two columns named 'qty'", "AS"]);
    run("sum(1 / size) AS x").fails(1, &["--aggregates", "FILTER"]);
    run("sum(1 / size) FILTER (WHERE size > 0) AS x").ok();
    run("sum(9223372036854775807 - size) AS x").fails(1, &["--aggregates", "overflow"]);
}

#[test]
fn options_that_it_does_not_take_are_named() {
    let folder = Folder::new(&[]);
    let run = |flags: &str| folder.run(&format!("aggregate {FLIGHTS} {flags}"));
    run("--within 1m").fails(2, &["--aggregates"]);
    for (flags, word) in [
        ("--lower -1m", "--upper"),
        ("--lower 1m --upper 0s", "greater than"),
        ("--within 1m --how full", "left or inner"),
        ("--within 1m --gap g", "--gap"),
        ("--within 1m --prevailing --condition true", "--condition"),
        ("--prevailing --end scheduled", "--end"),
        ("--windows 1m --within 1m", "at most the other"),
        ("--windows 1m --lower 0 --upper 1s", "at most the other"),
        ("--windows 1h,1m --lower 5m", "'1m' leaves no time"),
        ("--windows 1m,60s", "twice"),
        ("--windows -1m", "negative"),
        ("--windows 1m,,1h", "not a duration"),
        ("--windows 1m,5", "add a unit"),
        (
            "--within 1m --max-buffer-per-side 1",
            "--max-buffer-per-side",
        ),
    ] {
        run(&format!("{flags} --aggregates 'count(*)'")).fails(2, &[word]);
    }
}
