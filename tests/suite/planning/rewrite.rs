//! Ordinary joins give the same rows with the rule on as stock DataFusion gives.

use datafusion::prelude::{SessionConfig, SessionContext};
use fastrand::Rng;

use crate::support::random::pick;
use crate::support::tables::{plan_of, query, session};

const JOINS: [&str; 8] = [
    "JOIN",
    "LEFT JOIN",
    "RIGHT JOIN",
    "FULL JOIN",
    "LEFT SEMI JOIN",
    "LEFT ANTI JOIN",
    "RIGHT SEMI JOIN",
    "RIGHT ANTI JOIN",
];

async fn both_sessions(rng: &mut Rng, times: [&str; 2]) -> [SessionContext; 2] {
    let sessions = [
        SessionContext::new_with_config(SessionConfig::new().with_target_partitions(2)),
        session(7, 2),
    ];
    sessions[1]
        .sql("SET timejoin.rewrite_joins = true")
        .await
        .unwrap();
    for (name, time) in ["a", "b"].into_iter().zip(times) {
        let mut cell = |span: i64| {
            if rng.u8(0..12) == 0 {
                "NULL".to_owned()
            } else {
                rng.i64(-span..span).to_string()
            }
        };
        let rows: Vec<String> = (0..30)
            .map(|id| format!("({id}, {}, {}, {})", cell(1), cell(12), cell(3)))
            .collect();
        let sql = format!(
            "CREATE TABLE {name} AS SELECT id, key, {time} AS t, v FROM (VALUES {}) AS rows(id, key, n, v)",
            rows.join(", ")
        );
        for ctx in &sessions {
            ctx.sql(&sql).await.unwrap();
        }
    }
    sessions
}

fn range(rng: &mut Rng, length: fn(i64) -> String) -> String {
    let start = rng.i64(-6..4);
    let (lower, upper) = (length(start), length(start + rng.i64(4..9)));
    let (above, below) = (pick(rng, &[">", ">="]), pick(rng, &["<", "<="]));
    match rng.u8(0..3) {
        0 => format!("b.t BETWEEN a.t + {lower} AND a.t + {upper}"),
        1 => format!("b.t {above} a.t + {lower} AND b.t {below} a.t + {upper}"),
        _ => format!("b.t - {lower} {above} a.t AND a.t {above} b.t - {upper}"),
    }
}

#[tokio::test]
async fn random_range_and_bin_joins() {
    let stamps = [
        "arrow_cast(n, 'Timestamp(s)')",
        "arrow_cast(n * 500, 'Timestamp(ms)')",
        "arrow_cast(n * 750000, 'Timestamp(us)')",
        "arrow_cast(n * 500000000, 'Timestamp(ns)')",
    ];
    for seed in 0..50 {
        let rng = &mut Rng::with_seed(seed);
        let times = match seed % 5 {
            0 => [pick(rng, &["n", "n::int"]), "n"],
            1 => ["arrow_cast(n::int, 'Date32')"; 2],
            _ => [pick(rng, &stamps), pick(rng, &stamps)],
        };
        let [stock, ours] = both_sessions(rng, times).await;
        for _ in 0..10 {
            let time = match seed % 5 {
                0 if rng.bool() => {
                    pick(rng, &["b.t - a.t BETWEEN -2 AND 3", "abs(a.t - b.t) < 3"]).to_owned()
                }
                0 => range(rng, |n| format!("({n})")),
                1 => range(rng, |n| format!("INTERVAL '{n} days'")),
                _ if rng.u8(0..3) == 0 => {
                    let bin = format!(
                        "date_bin(INTERVAL '{} seconds', T{})",
                        rng.u8(1..5),
                        pick(rng, &["", ", TIMESTAMP '2001-01-01 00:00:01'"])
                    );
                    format!(
                        "{} = {}",
                        bin.replacen(", T", ", a.t", 1),
                        bin.replacen(", T", ", b.t", 1)
                    )
                }
                _ => range(rng, |n| format!("INTERVAL '{} milliseconds'", n * 750)),
            };
            let (keys, further) = (
                pick(rng, &["", "a.key = b.key AND "]),
                pick(rng, &["", " AND a.v < b.v", " AND (a.v = 1 OR b.id > 9)"]),
            );
            let sql = format!(
                "SELECT * FROM a {} b ON {keys}{time}{further}",
                pick(rng, &JOINS)
            );
            assert!(
                plan_of(&ours, &sql).await.contains("TimeJoinExec"),
                "{times:?} {sql}"
            );
            assert_eq!(
                query(&ours, &sql).await,
                query(&stock, &sql).await,
                "{times:?} {sql}"
            );
        }
    }
}

#[tokio::test]
async fn what_is_not_sure_is_left_alone() {
    let berlin = "arrow_cast(n * 86400, 'Timestamp(s, \"Europe/Berlin\")')";
    for (time, condition) in [
        ("n::double", "b.t BETWEEN a.t - 1 AND a.t + 1"),
        ("n", "b.t >= a.t"),
        ("n", "b.t BETWEEN a.t + 2 AND a.t + 1"),
        ("n", "b.t BETWEEN a.t AND a.t + a.v"),
        ("n", "b.t BETWEEN a.t AND a.t + 1 AND a.v + random() < b.v"),
        (
            "n",
            "b.t BETWEEN a.t AND a.t + 1 AND (a.key IS NOT DISTINCT FROM b.key)",
        ),
        (berlin, "b.t BETWEEN a.t AND a.t + INTERVAL '1 day'"),
        (berlin, "b.t BETWEEN a.t AND a.t + INTERVAL '1 month'"),
        (
            berlin,
            "date_bin(INTERVAL '1 month', a.t) = date_bin(INTERVAL '1 month', b.t)",
        ),
    ] {
        let [_, ours] = both_sessions(&mut Rng::with_seed(0), [time; 2]).await;
        assert!(
            !plan_of(&ours, &format!("SELECT * FROM a JOIN b ON {condition}"))
                .await
                .contains("TimeJoin"),
            "{condition}"
        );
    }
}

#[tokio::test]
async fn the_rule_is_off_in_the_library() {
    let sql = "SELECT * FROM range(3) a JOIN range(3) b ON b.value BETWEEN a.value AND a.value + 1";
    assert!(!plan_of(&session(8192, 2), sql).await.contains("TimeJoin"));
}
