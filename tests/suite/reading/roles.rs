//! How a column of text is read depends on its part in the join.

use crate::process::Folder;

const KEYED: &str = "--key key --time t --within 5";

#[test]
fn beside_text_a_key_is_what_was_typed() {
    for typed in [
        "23-05-11",
        "2.10",
        "TRUE",
        "1e-05",
        "27.03.2026 13:05",
        "1.200.300",
    ] {
        let (a, b) = (
            format!("key,t\n{typed},1\nNA,2\n"),
            format!("key,t\n{typed},1\nNA,2\nother,3\n"),
        );
        let folder = Folder::new(&[("a.csv", &a), ("b.csv", &b)]);
        let expected = [format!("{typed},1,1"), "NA,2,2".to_owned()];
        assert_eq!(
            folder.run(&format!("window a.csv b.csv {KEYED}")).rows(),
            expected
        );
        assert_eq!(
            folder
                .feed(&format!("window b.csv - {KEYED} --sorted"), &a)
                .rows(),
            expected
        );
        let query = "WITH x AS (SELECT key AS k, t FROM a WHERE t > 0 ORDER BY t) \
                     SELECT * FROM window_join(x, b, a_key => 'k', b_key => 'key', within => 5) ORDER BY 2";
        let tables = "--table a=a.csv --table b=b.csv --event-time a=t --event-time b=t";
        assert_eq!(
            folder.run(&format!("sql {tables} \"{query}\"")).rows(),
            expected
        );
    }
}

#[test]
fn two_spellings_of_one_key_are_a_warning() {
    let folder = Folder::new(&[
        ("a.csv", "key,t,v\n2.1,1,1.5\n2.10,2,1.50\n"),
        ("b.csv", "key,t\n2.100,1\n"),
    ]);
    let tables = "--table a=a.csv --table b=b.csv";
    for command in [
        format!("window a.csv b.csv {KEYED}"),
        format!(
            "sql {tables} \"FROM interval_join(a, b, key => 'key', time => 't', within => 5)\""
        ),
        format!("sql {tables} 'FROM a ASOF JOIN b ON a.key = b.key AND a.t >= b.t'"),
    ] {
        let warning = "warning: a.csv: '2.1' and '2.10' in column 'key' are one key; to keep them apart, \
                       declare it TEXT in --schema\n";
        assert_eq!(folder.run(&format!("{command} --quiet")).ok().err, warning);
        assert_eq!(
            folder
                .run(&format!("{command} --quiet --schema 'key DECIMAL(4, 3)'"))
                .ok()
                .err,
            ""
        );
    }
}

#[test]
fn a_bad_time_is_an_error_or_an_invalid_row() {
    for [early, late, within] in [
        ["2026-03-01 12:00", "2026-03-01 13:00", "1m"],
        ["10", "70.5", "1"],
    ] {
        let a = format!("v,t\nunit,TS\na1,{early}\na2,{late}\nsum,Total\n");
        let folder = Folder::new(&[("a.csv", &a), ("b.csv", &format!("t\n{early}\n"))]);
        let options = format!("--time t --within {within} --how anti --status s");
        folder
            .run(&format!("window a.csv b.csv {options}"))
            .fails(1, &["a.csv, line 2", "--bad-times invalid"]);

        let expected = [
            format!("a2,{late},unmatched"),
            "sum,Total,invalid".into(),
            "unit,TS,invalid".into(),
        ];
        let declared = format!(
            "--schema 't {}'",
            if within == "1" { "DOUBLE" } else { "TIMESTAMP" }
        );
        for (input, flags) in [("a.csv", ""), ("a.csv", &declared), ("-", "--sorted")] {
            let command = format!("window {input} b.csv {options} --bad-times invalid {flags}");
            let mut rows = if input == "-" {
                folder.feed(&command, &a)
            } else {
                folder.run(&command)
            }
            .rows();
            rows.sort();
            assert_eq!(rows, expected, "{command}");
        }
    }
}

#[test]
fn a_doubtful_time_is_not_a_bad_one() {
    let folder = Folder::new(&[("a.csv", "t\nTotal\n03/04/2026\n")]);
    folder
        .run("window a.csv a.csv --time t --within 1s --bad-times invalid")
        .fails(1, &["line 3", "day or the month"]);
}

#[test]
fn infinity_is_open_ended_in_valid_to_and_invalid_elsewhere() {
    let versions =
        "t,until,v\n2025-01-01,2026-01-01,old\n2026-01-01,infinity,new\ninfinity,infinity,never\n";
    let folder = Folder::new(&[
        ("a.csv", "t\n2026-06-01\n"),
        ("b.csv", versions),
        ("open.csv", "t,until,v\n2026-01-01,Infinity,new\n"),
        (
            "odd.csv",
            "t,until,v\n2026-01-01,2027-01-01,x\n2026-01-01,-infinity,y\n",
        ),
    ]);
    let join = |b: &str| format!("temporal a.csv {b} --time t --valid-to until");
    let ran = folder.run(&join("b.csv"));
    assert!(ran.err.contains("1 invalid"), "{}", ran.err);
    assert_eq!(ran.rows(), ["2026-06-01,2026-01-01,infinity,new"]);
    assert_eq!(
        folder.feed(&join("- --b-sorted"), versions).rows(),
        ["2026-06-01,2026-01-01,,new"]
    );
    assert_eq!(folder.run(&join("open.csv")).rows().len(), 1);
    folder
        .run(&join("odd.csv"))
        .fails(1, &["line 3", "-infinity"]);
    let query = "sql --table a=a.csv --table b=b.csv 'SELECT v FROM a ASOF JOIN b MATCH_CONDITION (a.t >= b.t)'";
    assert_eq!(folder.run(query).rows(), ["new"]);
}

#[test]
fn a_dotted_name_reaches_into_json_and_structs() {
    let json = "{\"user\": {\"id\": 7}, \"meta\": {\"at\": {\"utc\": \"2026-03-01T12:00:00Z\"}}, \"v\": \"a\"}\n\
                {\"user\": null, \"meta\": {\"at\": {\"utc\": \"2026-03-01T12:00:00Z\"}}, \"v\": \"none\"}\n";
    let folder = Folder::new(&[
        ("a.jsonl", json),
        ("b.csv", "key,t\n7,2026-03-01T12:00:01Z\n"),
    ]);
    let structs = "SELECT CASE WHEN v = 'a' THEN {id: 7} END AS user, {at: {utc: '2026-03-01T12:00:00'::timestamp AT TIME ZONE 'UTC'}} AS meta, \
                   v FROM (VALUES ('a'), ('none')) x(v)";
    folder.run(&format!("sql -o a.parquet \"{structs}\"")).ok();

    let names = "--a-key user.id --b-key key --a-time meta.at.utc --b-time t --within 5s";
    for a in ["a.jsonl", "a.parquet", "- --a-sorted"] {
        let run = |more: &str| {
            let command = format!("window {a} b.csv {names} {more}");
            if a.starts_with('-') {
                folder.feed(&command, json)
            } else {
                folder.run(&command)
            }
            .ok()
            .out
        };
        let pairs = run("");
        assert!(
            pairs.starts_with("user.id,meta.at.utc,user,meta,v,t\n7,2026-03-01T12:00:00Z,"),
            "{pairs}"
        );
        assert_eq!(pairs.lines().count(), 2);
        assert!(run("--how anti").starts_with("user,meta,v\n,"));
    }
    folder
        .run(&format!(
            "window a.jsonl b.csv {}",
            names.replace(".id", ".name")
        ))
        .fails(2, &["no column 'user.name'"]);
    let declared =
        "sql --table a=a.jsonl --schema 'user.id BIGINT' 'SELECT \"user.id\" + 1, v FROM a'";
    assert_eq!(folder.run(declared).rows(), ["8,a", ",none"]);
}

#[test]
fn a_date_and_a_time_of_day_are_one_time() {
    let folder = Folder::new(&[
        (
            "a.csv",
            "day;clock\n27.03.2026;13:05\n27.03.2026;24:00\n28.03.2026;\n",
        ),
        ("by/day=2026-03-27/a.csv", "clock\n13:05\n"),
        ("b.csv", "t\n2026-03-27T12:05:00Z\n2026-03-27T23:00:00Z\n"),
    ]);
    folder
        .run("sql -o a.parquet \"SELECT '2026-03-27'::date AS day, '13:05:00'::time AS clock\"")
        .ok();
    let join = |a: &str, clock: &str| {
        folder.run(&format!(
            "window {a} b.csv --a-time day --a-time {clock} --a-timezone Europe/Berlin --b-time t --within 0s"
        ))
    };
    assert_eq!(
        join("a.csv", "clock").rows(),
        [
            "27.03.2026,13:05,2026-03-27T12:05:00Z",
            "27.03.2026,24:00,2026-03-27T23:00:00Z"
        ]
    );
    assert_eq!(
        join("by", "clock").rows(),
        ["13:05,2026-03-27,2026-03-27T12:05:00Z"]
    );
    assert_eq!(
        join("a.parquet", "clock").rows(),
        ["2026-03-27,13:05:00,2026-03-27T12:05:00Z"]
    );
    join("a.csv", "hour").fails(
        2,
        &[
            "no column 'hour'",
            "line 1 is taken as the header",
            "--skip-lines",
        ],
    );
    join("a.csv", "day").fails(1, &["line 2", "'27.03.2026 27.03.2026'"]);
}

#[test]
fn in_sql_a_flag_can_be_for_one_table() {
    let folder = Folder::new(&[
        ("bank.csv", "x,y\nk,t\na,1\n"),
        ("log.csv", "k,t\nb,2\n"),
        ("deep.jsonl", "{\"user\": {\"k\": \"a\"}, \"t\": 1}\n"),
    ]);
    let query = |flags: &str, query: &str| {
        folder.run(&format!(
            "sql --table bank=bank.csv --table log=log.csv --table deep=deep.jsonl {flags} \"{query}\""
        ))
    };
    let counts = "SELECT (SELECT count(*) FROM bank) AS a, (SELECT count(*) FROM log) AS b";
    assert_eq!(query("--skip-lines bank=1", counts).rows(), ["1,1"]);
    assert_eq!(
        query("--skip-lines log=0 --skip-lines 2 --no-header=bank", counts).rows(),
        ["1,1"]
    );
    assert_eq!(query("--no-header", counts).rows(), ["3,2"]);
    query("--no-header=bnk", counts).fails(2, &["bnk, which no --table gives"]);
    let dotted = "SELECT count(*) FROM window_join(deep, bank, a_key => 'user.k', b_key => 'k', time => 't', within => 0)";
    assert_eq!(query("--skip-lines bank=1", dotted).rows(), ["1"]);
}
