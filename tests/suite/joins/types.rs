//! Every type of key, time and payload.

use crate::support::tables::{query, session};

const UUID: &str = "arrow_cast(X'0f8fad5bd9cb469fa16570867728950e', 'FixedSizeBinary(16)')";

fn casts(values: [&str; 2], types: &[&str]) -> Vec<[String; 2]> {
    types
        .iter()
        .map(|data_type| values.map(|value| format!("arrow_cast({value}, '{data_type}')")))
        .collect()
}

#[tokio::test]
async fn every_key_type_tells_keys_apart_and_travels_as_a_payload() {
    let ctx = session(8192, 2);
    let numbers = [
        "Int8",
        "Int16",
        "Int32",
        "Int64",
        "UInt8",
        "UInt64",
        "Float16",
        "Float32",
        "Float64",
        "Decimal128(10, 2)",
        "Decimal256(50, 2)",
        "Boolean",
        "Timestamp(ms)",
        "Duration(s)",
    ];
    let texts = [
        "Utf8",
        "LargeUtf8",
        "Utf8View",
        "Binary",
        "LargeBinary",
        "BinaryView",
        "Dictionary(Int8, Utf8)",
    ];
    let others = [
        ["DATE '2026-01-01'", "DATE '2026-01-02'"],
        ["[1, 2]", "[1]"],
        ["{x: 1, y: 'p'}", "{x: 1, y: 'q'}"],
        ["INTERVAL '1 day'", "INTERVAL '1 hour'"],
    ];
    let keys = [
        casts(["1", "0"], &numbers),
        casts(["'short'", "'longer than twelve bytes'"], &texts),
        others.map(|pair| pair.map(String::from)).into(),
    ];
    for [one, other] in keys.concat() {
        let a = format!(
            "(SELECT {one} AS key, 1 AS t, {one} AS v UNION ALL SELECT {other}, 2, {other})"
        );
        let b = format!(
            "(SELECT {one} AS key, 2 AS t UNION ALL SELECT {other}, 90 UNION ALL SELECT NULL, 2)"
        );
        let join = format!(
            "window_join({a}, {b}, key => 'key', time => 't', within => 5, how => 'full', status => 's')"
        );
        let rows = query(
            &ctx,
            &format!(r#"SELECT "tA", "tB", key = {one}, v = key, s FROM {join}"#),
        )
        .await;
        let expected = [
            "1 2 true true matched",
            "2 NULL false true unmatched",
            "NULL 2 NULL NULL invalid",
            "NULL 90 false NULL unmatched",
        ];
        assert_eq!(rows, expected, "{one}");
    }
}

#[tokio::test]
async fn keys_compare_in_their_common_type() {
    let ctx = session(8192, 2);
    for (a, b, pairs) in [
        ("arrow_cast(7, 'Int8')", "arrow_cast(7, 'UInt64')", 1),
        ("-1", "arrow_cast(18446744073709551615, 'UInt64')", 0),
        ("'7'", "7", 1),
        ("'007'", "7", 0),
        (
            "arrow_cast('x', 'Dictionary(Int8, Utf8)')",
            "arrow_cast('x', 'Utf8View')",
            1,
        ),
        ("-0.0", "0.0", 1),
        ("8.2::DOUBLE", "'8.20'::DECIMAL(10, 2)", 1),
        ("'1.15'::DECIMAL(3, 2)", "1.15::REAL", 1),
        ("0.1::DOUBLE + 0.2::DOUBLE", "'0.3'::DECIMAL(10, 2)", 0),
        (
            "0.1::DOUBLE + 0.2::DOUBLE",
            "'0.30000000000000004'::DECIMAL(38, 20)",
            1,
        ),
        (
            "0.1::DOUBLE",
            "'0.10000000000000000001'::DECIMAL(38, 20)",
            0,
        ),
        ("1e300", "'1'::DECIMAL(3, 2)", 0),
        ("9007199254740993", "9007199254740992::DOUBLE", 0),
        ("1152921504606846976", "1152921504606846976::DOUBLE", 1),
        ("9223372036854775807", "9223372036854775807::DOUBLE", 0),
        ("16777216::REAL", "16777217", 0),
        ("'NaN'::DOUBLE", "'NaN'::DOUBLE", 0),
        (UUID, "'0f8fad5b-d9cb-469f-a165-70867728950e'", 1),
        ("'0f8fad5b-d9cb-469f-a165-70867728950f'", UUID, 0),
        (
            "arrow_cast(1, 'Timestamp(s)')",
            "arrow_cast(1001, 'Timestamp(ms)')",
            0,
        ),
    ] {
        let sql = format!(
            "SELECT * FROM window_join((SELECT {a} AS k, 1 AS j, 0 AS t), (SELECT {b} AS k, 1 AS j, 0 AS t), key => KEYS, time => 't', within => 0)"
        );
        for keys in ["'k'", "['k', 'j']"] {
            assert_eq!(
                query(&ctx, &sql.replace("KEYS", keys)).await.len(),
                pairs,
                "{a} against {b}"
            );
        }
    }
}

#[tokio::test]
async fn a_nan_key_counts_as_null() {
    let join = |options| {
        format!(
            "SELECT s FROM window_join((SELECT 'NaN'::DOUBLE AS k, 0 AS t), (SELECT NULL::BIGINT AS k, 0 AS t), \
             key => 'k', time => 't', within => 0, how => 'full', status => 's'{options})"
        )
    };
    assert_eq!(
        query(&session(8192, 2), &join("")).await,
        ["invalid", "invalid"]
    );
    assert_eq!(
        query(&session(8192, 2), &join(", nulls_equal => true")).await,
        ["matched"]
    );
}

#[tokio::test]
async fn every_time_type_is_exact_at_the_edge_of_the_window() {
    let ctx = session(8192, 2);
    let typed = |value: &str, data_type: &str| format!("arrow_cast({value}, '{data_type}')");
    let zoned = |zone: &str| format!("Timestamp(s, \"{zone}\")");
    for (a, b, edge, short, gap) in [
        (
            typed("1", "Timestamp(s)"),
            typed("1000000001", "Timestamp(ns)"),
            "'1ns'",
            "'0s'",
            "PT0.000000001S",
        ),
        (
            typed("0", &zoned("Asia/Tokyo")),
            typed("60", &zoned("UTC")),
            "INTERVAL '1 minute'",
            "'59999ms'",
            "",
        ),
        (
            "DATE '2026-01-01'".into(),
            "TIMESTAMP '2026-01-02 00:00:01'".into(),
            "'1d1s'",
            "'1d'",
            "",
        ),
        (
            typed("0", "Date64"),
            "DATE '1970-01-02'".into(),
            "'1d'",
            "'23h'",
            "",
        ),
        (
            typed("'10:00:00'", "Time32(s)"),
            typed("'10:00:00.5'", "Time64(us)"),
            "'500ms'",
            "'499999us'",
            "",
        ),
        (
            typed("1", "Int8"),
            typed("9223372036854775807", "UInt64"),
            "9223372036854775806",
            "9223372036854775805",
            "9223372036854775806",
        ),
        (
            typed("'1305031102.175304'", "Decimal128(20, 6)"),
            typed("'1305031102.2'", "Decimal256(40, 1)"),
            "0.024696",
            "0.0246959",
            "0.024696",
        ),
        (
            "0.1".into(),
            "0.1 + 0.2".into(),
            "0.2",
            "0.199999999",
            "0.2",
        ),
        (
            typed("0.1", "Float32"),
            "1".into(),
            "0.9",
            "0.899999999",
            "0.9",
        ),
        (
            "1700000000000".into(),
            typed("1700000001", "Timestamp(s)"),
            "'1s', time_unit => 'ms'",
            "'999ms', time_unit => 'ms'",
            "",
        ),
        (
            "1700000000000.5".into(),
            "1700000001".into(),
            "'999500us', a_time_unit => 'ms', b_time_unit => 's'",
            "'999499us', a_time_unit => 'ms', b_time_unit => 's'",
            "999.5",
        ),
    ] {
        let sql = |within| {
            format!(
                "SELECT g FROM window_join((SELECT {a} AS t), (SELECT {b} AS t), time => 't', gap => 'g', within => {within})"
            )
        };
        let found = query(&ctx, &sql(edge)).await;
        assert_eq!(
            (found.len(), query(&ctx, &sql(short)).await.len()),
            (1, 0),
            "{a} against {b}"
        );
        assert!(gap.is_empty() || found == [gap], "{found:?}");
    }
}
