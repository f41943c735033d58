//! Jobs in SQL.

use fastrand::Rng;

use super::growing_logs::{counts, cut, log};
use crate::process::Folder;

const TABLES: &str = "sql --table a=a.csv --table b=b.csv";
const OPTIONS: &str = "key => 'key', time => 't', lateness => 2";

#[test]
fn a_query_of_one_time_join_writes_the_rows_of_one_run() {
    let declared = "--event-time a=t --event-time b=t --lateness a=2 --lateness b=2";
    let queries = [
        format!(
            "\"SELECT upper(idA) AS id, tB - tA AS gap FROM window_join(a, b, {OPTIONS}, within => 4) WHERE amountB > -5\" --threads 4"
        ),
        format!(
            "\"SELECT * FROM interval_join((SELECT key, t + 1 AS t, id FROM a WHERE NOT gone), b, {OPTIONS}, lower => -3, upper => 1, how => 'left')\""
        ),
        format!(
            "\"CREATE VIEW low AS SELECT * FROM a WHERE amount < 0; WITH high AS (SELECT * FROM a WHERE amount >= 0) SELECT * FROM window_join(low, high, {OPTIONS}, within => 6)\""
        ),
        format!(
            "\"SELECT * FROM aggregate_join(a, b, {OPTIONS}, upper => 0, aggregates => 'sum(amount) AS total') WHERE total <> 0\""
        ),
        format!(
            "{declared} 'SELECT a.id, b.id AS version FROM a ASOF LEFT JOIN b ON a.key = b.key AND a.t >= b.t'"
        ),
    ];
    for (seed, query) in (0..).zip(queries) {
        let (mut rng, folder) = (Rng::with_seed(seed), Folder::new(&[]));
        // The last query's plain run over files would have no late rows, so its logs have none.
        let logs = ["a", "b"].map(|side| {
            (
                format!("{side}.csv"),
                log(&mut rng, side, 100, if seed == 4 { 2 } else { 4 }),
            )
        });
        let job = format!("{TABLES} {query} --checkpoint state -o out.csv");
        let mut cuts = logs
            .each_ref()
            .map(|(_, log)| [(); 3].map(|()| cut(&mut rng, log)));
        cuts.iter_mut().for_each(|cuts| cuts.sort());
        for run in 0..3 {
            logs.iter()
                .zip(cuts)
                .for_each(|((name, log), cuts)| folder.write(name, &log.as_bytes()[..cuts[run]]));
            folder.run(&job).ok();
        }
        logs.iter().for_each(|(name, log)| folder.write(name, log));
        let last = folder.run(&format!("{job} --finish")).ok();
        folder.run(&format!("{TABLES} {query} -o whole.csv")).ok();
        assert!(
            folder.rows_in("whole.csv").len() > 10 && !counts(&last).join("").contains("waiting")
        );
        assert_eq!(
            folder.rows_in("out.csv"),
            folder.rows_in("whole.csv"),
            "{query}"
        );
    }
}

#[test]
fn one_table_on_both_sides_widens_for_both() {
    let folder = Folder::new(&[
        ("a.csv", "side,id,t\nask,1,1\nask,2,2\nreply,1,3\n"),
        ("b.csv", "t\n1\n"),
    ]);
    let query = "SELECT id, tB - tA AS took FROM window_join((SELECT * FROM a WHERE side = 'ask'), (SELECT * FROM a WHERE side = 'reply'), \
                 key => 'id', time => 't', lower => 0, upper => 9, sorted => true)";
    let job = format!("{TABLES} \"{query}\" --checkpoint state -o out.csv --bad-rows a=bad.jsonl");
    folder
        .with_job(
            &job,
            "job; printf 'torn\\nask,02,4\\nreply,2,5.5\\nreply,02,6\\n' >> a.csv; job --finish",
        )
        .ok();
    assert_eq!(folder.sorted_rows("out.csv"), "02,2 1,2 2,3.5");
    assert_eq!(folder.read("bad.jsonl").lines().count(), 1);
}

#[test]
fn the_query_stays_but_its_options_are_compared_by_value() {
    let folder = Folder::new(&[
        ("a.csv", "t\n2026-03-01 12:00\n"),
        ("b.csv", "t\n2026-03-01 12:01\n"),
    ]);
    let run = |query: &str| {
        folder.run(&format!(
            "{TABLES} \"{query}\" --checkpoint state -o out.csv"
        ))
    };
    run("SELECT tA FROM window_join(a, b, time => 't', within => '1m', sorted => true)").ok();
    run("select tA\nfrom window_join(a, b, within => INTERVAL '60 seconds', time => 't', lateness => '5s') -- the same").ok();
    run("SELECT tA FROM window_join(a, b, time => 't', within => '2m', lateness => '5s')")
        .fails(2, &["within", "was '1m'"]);
    run("SELECT tB FROM window_join(a, b, time => 't', within => '1m', lateness => '5s')")
        .fails(2, &["the query has changed"]);
    folder
        .run("window a.csv b.csv --time t --within 1m --lateness 5s --checkpoint state -o out.csv")
        .fails(2, &["began as a query"]);
}

#[test]
fn any_other_query_is_refused_with_its_step() {
    let join = "window_join(a, b, time => 't', within => 1, sorted => true)";
    for (query, step) in [
        (format!("SELECT count(*) FROM {join}"), "GROUP BY"),
        (format!("SELECT DISTINCT tA FROM {join}"), "DISTINCT"),
        (format!("SELECT * FROM {join} ORDER BY tB"), "ORDER BY"),
        (format!("SELECT * FROM {join} LIMIT 5"), "LIMIT"),
        (format!("SELECT lag(tA) OVER () FROM {join}"), "OVER"),
        (
            format!("SELECT * FROM {join} UNION ALL SELECT * FROM {join}"),
            "UNION",
        ),
        (format!("SELECT * FROM {join} JOIN b ON tA = t"), "JOIN"),
        (
            format!("SELECT * FROM {join} WHERE tA > (SELECT min(t) FROM b)"),
            "subquery",
        ),
        (
            format!(
                "SELECT * FROM window_join((SELECT tA AS t FROM {join}), b, time => 't', within => 1)"
            ),
            "second time join",
        ),
        (
            "SELECT * FROM window_join((SELECT t FROM a GROUP BY t), b, time => 't', within => 1)"
                .to_owned(),
            "GROUP BY",
        ),
        (format!("COPY (SELECT * FROM {join}) TO 'x.csv'"), "COPY"),
        ("SELECT * FROM a".to_owned(), "without a time join"),
    ] {
        let folder = Folder::new(&[("a.csv", "t\n1\n"), ("b.csv", "t\n1\n")]);
        folder
            .run(&format!(
                "{TABLES} \"{query}\" --checkpoint state -o out.csv"
            ))
            .fails(2, &[step, "cannot be resumed"]);
        assert!(folder.manifest().is_empty() && !folder.path().join("out.csv").exists());
    }
}
