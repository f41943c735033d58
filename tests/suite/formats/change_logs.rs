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
