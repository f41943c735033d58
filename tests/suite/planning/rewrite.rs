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

/// Tables of ranges, some of them with NULLs, reversed or of no length. `value` makes a start or a stop of the number `#`.
async fn sessions_with_ranges(rng: &mut Rng, values: [&str; 2]) -> [SessionContext; 2] {
    let sessions = both_sessions(rng, ["n"; 2]).await;
    for ((name, table), value) in [("x", "a"), ("y", "b")].into_iter().zip(values) {
        let [start, stop] = ["t", "(t + 2 * v + 3)"].map(|n| value.replace('#', n));
        // Otherwise a missing start would always come with a missing stop.
        let sql = format!(
            "CREATE TABLE {name} AS SELECT id, key, v, CASE WHEN id % 9 > 0 THEN {start} END AS start, {stop} AS stop FROM {table}"
        );
        for ctx in &sessions {
            ctx.sql(&sql).await.unwrap();
        }
    }
    sessions
}

/// `<` stands for either `<` or `<=`, and `>` likewise.
const SPELLINGS: [&str; 13] = [
    "x.start BETWEEN y.start AND y.stop",
    "y.stop BETWEEN x.start AND x.stop",
    "x.start > y.start AND x.start < y.stop",
    "x.start < y.stop AND y.start < x.stop",
    "y.stop > x.start AND x.stop > y.start",
    "NOT (x.stop < y.start OR y.stop < x.start)",
    "NOT x.start NOT BETWEEN y.start AND y.stop",
    "x.start > y.start AND x.stop < y.stop",
    "greatest(x.start, y.start) < least(x.stop, y.stop)",
    "least(y.stop, x.stop) > greatest(y.start, x.start)",
    "x.start > y.start AND (x.start < y.stop OR y.stop IS NULL)",
    "(y.stop IS NULL OR x.start < y.stop) AND (x.stop IS NULL OR y.start IS NULL OR y.start < x.stop)",
    "x.start < coalesce(y.stop, y.start) AND y.start < coalesce(x.stop, x.start)",
];

#[tokio::test]
async fn each_spelling_of_a_join_of_ranges_keeps_its_answer() {
    let types = [
        ["#", "#"],
        ["#::int", "#::smallint"],
        ["CASE WHEN # > 8 THEN 9223372036854775807 WHEN # < -8 THEN -9223372036854775808 ELSE # END";
            2],
        ["arrow_cast(# + 20, 'UInt64') + 18446744073709551000"; 2],
        ["(# / 4.0)::decimal(6, 2)", "(# / 2.0)::decimal(9, 1)"],
        ["(# * 1e25)::decimal(38, 5)"; 2],
        ["CASE # WHEN 3 THEN 'NaN'::double WHEN 4 THEN -'NaN'::double WHEN 5 THEN 'inf'::double WHEN 1 THEN -0.0 ELSE # * 1e300 END";
            2],
        ["(# / 3.0)::real", "#"],
        ["arrow_cast(#::int, 'Date32')"; 2],
        [
            "arrow_cast(#::int, 'Date32')",
            "arrow_cast(# * 43200, 'Timestamp(s)')",
        ],
        [
            "arrow_cast(#, 'Timestamp(s, \"UTC\")')",
            "arrow_cast(# * 750, 'Timestamp(ms, \"Europe/Berlin\")')",
        ],
        ["arrow_cast((# + 20)::int, 'Time32(s)')"; 2],
    ];
    for (seed, values) in (0..).zip(types) {
        let rng = &mut Rng::with_seed(seed);
        let [stock, ours] = sessions_with_ranges(rng, values).await;
        for spelling in SPELLINGS.iter().cycle().take(2 * SPELLINGS.len()) {
            let either = |sign: char| match sign {
                '<' | '>' if rng.bool() => format!("{sign}="),
                _ => sign.to_string(),
            };
            let ranges: String = spelling.chars().map(either).collect();
            let keys = pick(rng, &["", "x.key = y.key AND "]);
            let further = pick(
                rng,
                &["", "", " AND x.v < y.v", " AND (x.v = 1 OR y.id > 9)"],
            );
            let condition = format!("{keys}{ranges}{further}");
            let sql = match rng.u8(0..8) {
                0 => format!("SELECT * FROM x, y WHERE {condition}"),
                1 => format!(
                    "SELECT * FROM x WHERE {}EXISTS (SELECT 1 FROM y WHERE {condition})",
                    pick(rng, &["", "NOT "])
                ),
                _ => format!("SELECT * FROM x {} y ON {condition}", pick(rng, &JOINS)),
            };
            assert!(
                plan_of(&ours, &sql).await.contains("TimeJoinExec"),
                "{values:?} {sql}"
            );
            assert_eq!(
                query(&ours, &sql).await,
                query(&stock, &sql).await,
                "{values:?} {sql}"
            );
        }
    }
}

#[tokio::test]
async fn bounds_that_are_no_fixed_lengths_are_the_ends_of_ranges() {
    let berlin = "arrow_cast(n * 43200 + 1774742400, 'Timestamp(s, \"Europe/Berlin\")')";
    for (time, condition) in [
        ("n::double", "b.t BETWEEN a.t - 1 AND a.t + 1"),
        ("n", "b.t BETWEEN a.t AND a.t + a.v"),
        (berlin, "b.t BETWEEN a.t AND a.t + INTERVAL '1 day'"),
        (berlin, "b.t BETWEEN a.t - INTERVAL '1 month' AND a.t"),
    ] {
        let [stock, ours] = both_sessions(&mut Rng::with_seed(0), [time; 2]).await;
        let sql = format!("SELECT * FROM a FULL JOIN b ON {condition}");
        assert!(plan_of(&ours, &sql).await.contains("a_end="), "{sql}");
        assert_eq!(query(&ours, &sql).await, query(&stock, &sql).await, "{sql}");
    }
}

#[tokio::test]
async fn what_is_not_sure_is_left_alone() {
    let berlin = "arrow_cast(n * 86400, 'Timestamp(s, \"Europe/Berlin\")')";
    for (time, condition) in [
        ("n::text", "b.t BETWEEN a.t AND a.t || 'z'"),
        ("n", "b.t >= a.t"),
        ("n", "b.t >= a.t AND (b.t < a.t + a.v OR a.key IS NULL)"),
        ("n", "b.t BETWEEN a.t + 2 AND a.t + 1"),
        ("n", "b.t BETWEEN a.t AND a.t + 1 AND a.v + random() < b.v"),
        (
            "n",
            "b.t BETWEEN a.t AND a.t + 1 AND (a.key IS NOT DISTINCT FROM b.key)",
        ),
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
