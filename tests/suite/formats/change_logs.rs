//! Debezium's change logs in JSON, against the table that they describe.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::process::Folder;
use crate::support::tables::sorted;

fn change(op: &str, second: u32, id: u32, tier: u32) -> String {
    let row = format!(r#"{{"id": {id}, "tier": {tier}}}"#);
    let (before, after) = if op == "d" {
        (&*row, "null")
    } else {
        ("null", &*row)
    };
    format!(
        r#"{{"before": {before}, "after": {after}, "source": {{"ts_ms": {second}000}}, "op": "{op}", "ts_ms": 1}}"#
    ) + "\n"
}

#[test]
fn each_order_meets_the_row_that_the_table_had_then() {
    for seed in 0..4 {
        let (mut rng, mut table) = (Rng::with_seed(seed), BTreeMap::new());
        let (mut log, mut orders, mut wanted) =
            (String::from("null\n"), String::from("n,id,t\n"), Vec::new());
        for second in 1..60 {
            for _ in 0..rng.usize(0..4) {
                let (id, tier) = (rng.u32(0..4), rng.u32(..));
                log += &match table.insert(id, tier) {
                    None => change(["c", "r"][rng.usize(0..2)], second, id, tier),
                    Some(_) if rng.bool() => change("u", second, id, tier),
                    Some(old) => {
                        change("d", second, id, table.remove(&id).map_or(0, |_| old)) + "null\n"
                    }
                };
            }
            let id = rng.u32(0..4);
            orders += &format!("{second},{id},1970-01-01T00:00:{second:02}Z\n");
            wanted.extend(table.get(&id).map(|tier| format!("{second},{tier}")));
        }
        let folder = Folder::new(&[("log", &log), ("orders.csv", &orders)]);
        let wanted = sorted(wanted);
        assert!(wanted.len() > 20);

        let join = "temporal orders.csv - --key id --a-time t --b-cdc debezium";
        for flags in [
            "",
            "--sorted",
            "--sorted --b-schema 'id BIGINT, tier BIGINT'",
        ] {
            let rows = folder.feed(&format!("{join} {flags}"), &log).rows();
            let cells = rows.iter().map(|row| Vec::from_iter(row.split(',')));
            assert_eq!(
                sorted(
                    cells
                        .map(|cells| format!("{},{}", cells[2], cells[4]))
                        .collect()
                ),
                wanted
            );
        }
        for from in [
            "temporal_join(o, c, key => 'id', a_time => 't')",
            "o ASOF JOIN c ON o.id = c.id AND o.t >= c.cdc_time",
            "o JOIN c FOR SYSTEM_TIME AS OF o.t ON o.id = c.id",
        ] {
            let query = format!(
                "sql --table o=orders.csv --table c=log --cdc c=debezium \"SELECT n, tier FROM {from}\""
            );
            assert_eq!(sorted(folder.run(&query).rows()), wanted, "{from}");
        }
    }
}

/// Customer 1 is deleted between the two orders, and customer 2 is not.
fn shop() -> Folder {
    let log = [("c", 1, 1), ("c", 2, 2), ("d", 4, 1)].map(|(op, t, id)| change(op, t, id, 7));
    let orders =
        "n,id,t\n1,1,1970-01-01T00:00:03Z\n2,1,1970-01-01T00:00:05Z\n3,2,1970-01-01T00:00:06Z\n";
    Folder::new(&[("log.jsonl", &log.concat()), ("orders.csv", orders)])
}

const SHOP: &str = "sql --table o=orders.csv --table c=log.jsonl --cdc c=debezium";

/// Both spellings of the join, with this query as B.
fn joins_over(b: &str) -> [String; 2] {
    [
        format!("temporal_join(o, ({b}), key => 'id', a_time => 't', b_time => 'cdc_time')"),
        format!("o ASOF JOIN ({b}) b ON o.id = b.id AND o.t >= b.cdc_time"),
    ]
}

#[test]
fn deletes_end_their_versions_whatever_a_subquery_selects() {
    let (folder, plain) = (shop(), "SELECT id, tier, cdc_time");
    for b in [
        format!("{plain} FROM c"),
        format!("{plain}, cdc_deleted AS gone FROM c"),
        format!("{plain} FROM (SELECT * EXCLUDE (cdc_deleted) FROM c WHERE id > 0) v"),
        format!("{plain} FROM c ORDER BY cdc_time, id LIMIT 9"),
        format!("{plain}, row_number() OVER (ORDER BY id) AS place FROM c"),
        format!("{plain}, unnest([1]) AS one FROM c"),
        format!("{plain} FROM ({plain} FROM c) l JOIN (VALUES (7)) r(tier) USING (tier)"),
        format!("{plain} FROM c WHERE id = 1 UNION ALL {plain} FROM c WHERE id = 2"),
        format!(
            "SELECT 1 AS id, 7 AS tier, t - INTERVAL '1 day' AS cdc_time FROM o UNION ALL {plain} FROM c"
        ),
        format!("{plain}, bool_or(cdc_deleted) AS cdc_deleted FROM c GROUP BY id, tier, cdc_time"),
        "SELECT DISTINCT * FROM c".to_owned(),
    ] {
        for from in joins_over(&b) {
            let ran = folder.run(&format!("{SHOP} \"SELECT * FROM {from}\""));
            assert!(!ran.ok().out.contains("timejoin"), "{from}");
            let ran = folder.run(&format!("{SHOP} \"SELECT n, tier FROM {from}\""));
            assert_eq!(sorted(ran.rows()), ["1,7", "3,7"], "{from}");
        }
    }
    let view = format!("CREATE VIEW v AS {plain} FROM c");
    let query = "SELECT n FROM o JOIN v FOR SYSTEM_TIME AS OF o.t ON o.id = v.id";
    let ran = folder.run(&format!("{SHOP} \"{view}; {query}\""));
    assert_eq!(sorted(ran.rows()), ["1", "3"]);
}

#[test]
fn a_delete_that_a_view_does_not_show_outlasts_a_checkpoint() {
    let (folder, orders) = (
        shop(),
        "n,id,t\n1,1,1970-01-01T00:00:03Z\n4,2,1970-01-01T00:00:05Z\n",
    );
    let job = format!(
        "{SHOP} --checkpoint state -o out.csv \"CREATE VIEW v AS SELECT id, cdc_time FROM c; \
         SELECT n FROM temporal_join(o, v, key => 'id', a_time => 't', sorted => true)\""
    );
    folder.write("orders.csv", orders);
    folder.run(&job).ok();
    folder.write("orders.csv", format!("{orders}5,1,1970-01-01T00:00:09Z\n"));
    folder.run(&format!("{job} --finish")).ok();
    assert_eq!(folder.read("out.csv"), "n\n1\n4\n");
}

#[test]
fn a_subquery_that_has_lost_the_deletes_is_refused() {
    let folder = shop();
    for (before, b) in [
        ("", "SELECT DISTINCT id, cdc_time FROM c"),
        ("", "SELECT id, cdc_time FROM c GROUP BY id, cdc_time"),
        ("", "SELECT c.id, c.cdc_time FROM c JOIN c d ON c.id = d.id"),
        (
            "CREATE TABLE k AS SELECT id, cdc_time FROM c;",
            "SELECT * FROM k",
        ),
    ] {
        for from in joins_over(b) {
            folder
                .run(&format!("{SHOP} \"{before} SELECT n FROM {from}\""))
                .fails(2, &["change log", "false AS cdc_deleted"]);
        }
    }
    // These rows are orders, or are said to hold no delete.
    let enriched = "temporal_join(o, (SELECT id, cdc_time FROM c), key => 'id', a_time => 't')";
    for b in [
        format!("SELECT DISTINCT id, t AS cdc_time FROM {enriched}"),
        "SELECT o.id, t AS cdc_time FROM o ASOF JOIN (SELECT id, cdc_time FROM c) v ON o.id = v.id AND t >= cdc_time".to_owned(),
        "SELECT DISTINCT id, t AS cdc_time FROM o WHERE id IN (SELECT id FROM c)".to_owned(),
        "SELECT DISTINCT id, cdc_time, false AS cdc_deleted FROM c".to_owned(),
    ] {
        for from in joins_over(&b) {
            let ran = folder.run(&format!("{SHOP} \"SELECT n FROM {from}\""));
            assert_eq!(sorted(ran.rows()), ["1", "2", "3"], "{from}");
        }
    }
}

#[test]
fn no_line_is_drawn_through_a_delete() {
    let join = "temporal orders.csv log.jsonl --key id --a-time t --b-cdc debezium";
    let ran = shop().run(&format!("{join} --interpolate tier"));
    ran.fails(2, &["--interpolate", "deletes of a change log"]);
}

#[test]
fn what_is_no_change_of_a_row_is_named() {
    let good = change("c", 1, 1, 1);
    for (line, words) in [
        (r#"{"id": 1}"#.to_owned(), "no change event"),
        (change("t", 2, 1, 1), "empties the whole table"),
        (change("x", 2, 1, 1), "operation 'x'"),
        (good.replace(r#""c""#, r#""d""#), "REPLICA IDENTITY"),
        (good.replace("source", "origin"), "source.ts_ms"),
        (good.replace("tier", "cdc_time"), "of its own"),
        (good[..30].to_owned(), "not one JSON object"),
    ] {
        let folder = Folder::new(&[("log", &format!("{good}{line}"))]);
        let query = "sql --table c=log --cdc debezium 'SELECT id FROM c'";
        folder.run(query).fails(1, &["log, line 2", words]);
        assert_eq!(
            folder.run(&format!("{query} --bad-rows bad.jsonl")).rows(),
            ["1"]
        );
    }
    let folder = Folder::new(&[]);
    let weather = "sql --table c=data/flights/weather.parquet 'FROM c' --cdc";
    folder
        .run(&format!("{weather} debezium"))
        .fails(2, &["--cdc reads JSON and Avro"]);
    folder
        .run(&format!("{weather} canal"))
        .fails(2, &["must be debezium"]);
}
