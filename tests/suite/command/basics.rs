//! The command on clean files.

use std::sync::Arc;

use arrow::array::{DictionaryArray, Int8Array, RecordBatch, StringArray};
use datafusion::parquet::arrow::ArrowWriter;

use crate::process::{FLIGHTS, Folder};
use crate::support::tables::{sorted, times, write_parquet};

const A: (&str, &str) = (
    "a.csv",
    "key,t,a_val\nk,2026-03-01T12:00:00Z,\"x, \"\"y\"\"\"\n",
);
const B: (&str, &str) = ("b.csv", "key,t,b_val\nk,2026-03-01T13:00:01.5+01:00,=1+1\n");
const JOIN: &str = "window a.csv b.csv --key key --time t --within 2s --gap gap";

#[test]
fn the_flights_give_their_known_pairs_and_gaps() {
    let folder = Folder::new(&[]);
    for (join, options, pairs, minutes) in [
        ("window", "--within 15m", 690, 164),
        ("window", "--within 15m --order stream", 503, 160),
        ("window", "--within 15m --arrival departed", 470, 491),
        ("window", "--within 15m --policy oldest_waiting", 690, 312),
        ("window", "--within 15m --policy closest_first", 690, 374),
        ("interval", "--lower -15m --upper 15m", 857, 262),
        ("tumbling", "--size 1h", 1181, -4259),
    ] {
        let rows = folder
            .run(&format!("{join} {FLIGHTS} {options} --gap gap"))
            .rows();
        let seconds: i64 = rows
            .iter()
            .map(|row| row.rsplit(',').next().unwrap().parse::<i64>().unwrap())
            .sum();
        assert_eq!(
            (rows.len(), seconds),
            (pairs, minutes * 60),
            "{join} {options}"
        );
    }
}

#[test]
fn the_weather_is_the_same_in_every_form_of_sql() {
    let tables = "--table f=data/flights/jfk.csv --table w=data/flights/weather.parquet --event-time w=observed";
    let recent = "ON f.origin = w.origin WHERE w.observed >= f.scheduled - INTERVAL '1 hour'";
    for from in [
        "temporal_join(F, w, key => 'origin', a_time => 'scheduled', tolerance => '1h')".to_owned(),
        format!("f JOIN w FOR SYSTEM_TIME AS OF f.scheduled {recent}"),
        format!("f ASOF JOIN w MATCH_CONDITION (F.Scheduled >= w.observed) {recent}"),
    ] {
        assert_eq!(
            Folder::new(&[])
                .run(&format!(
                    "sql {tables} \"SELECT count(*), sum(TEMP) FROM {from}\""
                ))
                .rows(),
            ["4201,169822.16"]
        );
    }
}

#[test]
fn every_format_holds_the_same_row() {
    let folder = Folder::new(&[A, B]);
    let csv = "key,tA,a_val,tB,b_val,gap\nk,2026-03-01T12:00:00Z,\"x, \"\"y\"\"\",2026-03-01T12:00:01.500Z,'=1+1,1.5\n";
    assert_eq!(folder.run(JOIN).ok().out, csv);
    for name in [
        "o.csv",
        "o.tsv",
        "o.jsonl",
        "o.parquet",
        "o.arrow",
        "o.csv.gz",
        "o.jsonl.zst",
        "o.parquet.gz",
    ] {
        assert_eq!(
            folder.run(&format!("{JOIN} -o {name} --quiet")).ok().err,
            ""
        );
        assert_eq!(
            folder
                .run(&format!("sql --table o={name} 'SELECT * FROM o'"))
                .ok()
                .out,
            csv,
            "{name}"
        );
    }
    for format in ["arrow", "parquet"] {
        assert_eq!(
            folder
                .run(&format!(
                    "{JOIN} --format {format} | timejoin sql --table o=- 'SELECT * FROM o'"
                ))
                .ok()
                .out,
            csv
        );
    }
    assert!(
        folder
            .read("o.jsonl")
            .ends_with("\"b_val\":\"=1+1\",\"gap\":1.5}\n")
    );
    assert!(
        folder
            .run(&format!("{JOIN} --escape-formulas"))
            .ok()
            .out
            .contains(",'=1+1,")
    );
}

#[test]
fn a_table_passes_on_no_control_character() {
    let folder = Folder::new(&[("a.csv", "t,\u{1b}name\n1,\"\u{1b}[2J\n\"\n")]);
    let table = folder
        .run("sql --table a=a.csv --format table 'SELECT * FROM a'")
        .ok()
        .out;
    assert_eq!(table, "t  \\u{1b}name\n-  -----------\n1  \\u{1b}[2J\\n\n");
}

#[test]
fn the_summary_counts_rows_and_draws_the_gaps() {
    let summary = Folder::new(&[])
        .run(&format!("window {FLIGHTS} --within 15m --stats"))
        .ok()
        .err;
    for part in [
        "690 pairs",
        "4213 rows, 690 matched, 3523 unmatched; match rate 16.4%",
        "-15m         96 #",
    ] {
        assert!(summary.contains(part), "{summary}");
    }
}

#[test]
fn without_a_pair_the_summary_gives_the_likely_cause() {
    let day = |key: &str, day: u8, hour: u8| {
        (0..9).fold("key,t\n".to_owned(), |text, n| {
            text + &format!(
                "{key},2026-03-0{day} 0{}:{:02}:00\n",
                hour + n / 3,
                n * n % 60
            )
        })
    };
    for (b, cause) in [
        (day("K", 1, 0), "no key in common"),
        (day("k", 9, 0), "ranges do not overlap"),
        (
            day("k", 1, 4),
            "later than A's by a steady offset of about 4h",
        ),
    ] {
        let summary = Folder::new(&[("a.csv", &day("k", 1, 0)), ("b.csv", &b)])
            .run(JOIN)
            .ok()
            .err;
        assert!(summary.contains(cause), "{summary}");
    }
}

#[test]
fn expressions_shape_one_file_into_both_sides() {
    let log = "Kind,user,ms\nstart,Ann,1000\nend,ANN,3500\nend,bob,3600\n";
    let shaped = r#"--a-where "kind = 'start'" --b-where "kind = 'end'" --key-expr 'lower("user")' --time-expr 'ms // 1000' --within 2 --suffixes 1,2"#;
    let (folder, expected) = (
        Folder::new(&[("log.csv", log)]),
        "Kind1,user1,ms1,Kind2,user2,ms2\nstart,Ann,1000,end,ANN,3500\n",
    );
    assert_eq!(
        folder
            .run(&format!("window log.csv log.csv {shaped}"))
            .ok()
            .out,
        expected
    );
    for streaming in ["", "--sorted"] {
        assert_eq!(
            folder
                .feed(&format!("window - - {shaped} {streaming}"), log)
                .ok()
                .out,
            expected
        );
    }
}

#[test]
fn late_rows_are_saved_whole() {
    let folder = Folder::new(&[
        ("a.csv", "t,x\n9,p\n1,q\n9,r\n"),
        ("b.csv", "t,y\n20,s\n2,u\n"),
    ]);
    let join = "window a.csv b.csv --time t --within 3 --lateness 2 --max-buffer-per-side 1";
    assert!(
        folder
            .run(&format!("{join} --quiet"))
            .ok()
            .err
            .contains("1 late and 1 overflowed")
    );
    folder.run(&format!("{join} --late late.csv")).ok();
    assert_eq!(
        sorted(folder.read("late.csv").lines().collect()),
        [
            "A,late,1,q,",
            "A,overflow,9,p,",
            "B,late,2,,u",
            "side,reason,t,x,y"
        ]
    );
}

#[test]
fn a_script_creates_and_copies() {
    let script = "CREATE EXTERNAL TABLE w STORED AS PARQUET LOCATION 'data/flights/weather.parquet'; -- a comment; with a semicolon
        CREATE VIEW v AS SELECT x.origin FROM w x ASOF JOIN w y MATCH_CONDITION (x.observed > y.observed) USING (origin) WHERE y.observed IS NULL;
        COPY (SELECT * FROM v ORDER BY origin) TO 'first.csv';
        SELECT count(*) AS n FROM v;";
    let folder = Folder::new(&[("s.sql", script)]);
    assert_eq!(folder.run("sql -f s.sql").ok().out, "n\n3\n");
    assert_eq!(folder.read("first.csv"), "origin\nEWR\nJFK\nLGA\n");
}

#[test]
fn replay_prints_one_line_for_each_event() {
    let log = "# a comment\nB k 7 high\npush_b k 3 low\n\nA k 5 a\nA k -90 late\n";
    assert_eq!(
        Folder::new(&[]).feed("replay --within 10", log).ok().out,
        "null\nnull\nk 5 a 3 low\nnull\n"
    );
}

#[test]
fn the_bytes_do_not_depend_on_threads_or_batches() {
    let folder = Folder::new(&[]);
    for (name, step) in [("a", 7919), ("b", 104_729)] {
        folder.run(&format!("sql -o {name}.parquet 'SELECT value % 999 AS key, value * {step} % 40009 AS t, md5(value::text) AS v FROM range(60000)'")).ok();
    }
    for join in [
        "window --within 500",
        "interval --within 500",
        "temporal",
        "tumbling --size 500",
    ] {
        let [one, four] = ["--threads 1", "--threads 4 --batch-size 999"].map(|how| {
            folder
                .run(&format!(
                    "{join} a.parquet b.parquet --key key --time t --how full {how}"
                ))
                .ok()
                .bytes
        });
        assert!(one == four && one.len() > 1 << 20, "{join}");
    }
}

#[test]
fn inspect_shows_how_a_file_is_read() {
    let report = Folder::new(&[])
        .run("inspect data/flights/jfk.csv")
        .ok()
        .out;
    for part in [
        "separated by ',', with a header",
        "4213 rows",
        "timestamp (s, UTC); from 2013-01-01T10:40:00Z",
        "rows out of order, by up to",
        "in time order",
    ] {
        assert!(report.contains(part), "{report}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_a_table_and_a_live_line() {
    let folder = Folder::new(&[("b.csv", "t\n1\n")]);
    let line =
        "(echo t; echo 1; echo 7; sleep 2) | timejoin window - b.csv --time t --within 0 --sorted";
    let mut terminal = folder
        .shell(&format!(
            "TERM=xterm script -qec 'stty cols 100; {line}' /dev/null"
        ))
        .spawn()
        .unwrap();
    let _keyboard = terminal.stdin.take();
    let shown = crate::process::Ran::of(terminal).ok().out;
    assert!(
        ["tA  tB", "rows/s", "waiting, A at 7"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
}

#[test]
fn completions_know_the_flags() {
    assert!(
        Folder::new(&[])
            .run("completions bash")
            .ok()
            .out
            .contains("--max-buffer-per-side")
    );
}

#[test]
fn every_join_of_every_statement_is_reported_and_its_late_rows_saved() {
    let folder = Folder::new(&[("a.csv", "t\n9\n1\n"), ("b.csv", "t\n1\n9\n")]);
    let inner = "(SELECT tA AS t FROM window_join(a, b, time => 't', within => 1, lateness => 0))";
    let chain = format!("SELECT * FROM temporal_join({inner}, b, time => 't')");
    let script = format!(
        "{chain}; COPY ({chain}) TO 'out.csv'; CREATE TABLE c AS {chain}; INSERT INTO c {chain}; SELECT ({inner})"
    );
    let sql = |flags: &str| {
        folder
            .run(&format!(
                "sql --table a=a.csv --table b=b.csv {flags} \"{script}; SELECT count(*) FROM c\""
            ))
            .ok()
    };

    let ran = sql("--late late.csv");
    assert!(ran.out.ends_with("count(*)\n2\n"), "{}", ran.out);
    assert_eq!(
        ran.err
            .matches("A (a): 2 rows, 1 matched, 0 unmatched, 1 late")
            .count(),
        5,
        "{}",
        ran.err
    );
    assert_eq!(ran.err.matches("temporal join: 1 pair").count(), 4);
    assert_eq!(
        folder.read("late.csv"),
        "side,reason,t\n".to_owned() + &"A,late,1\n".repeat(5)
    );
    assert_eq!(
        sql("--quiet")
            .err
            .matches("warning: A (a) had 1 late")
            .count(),
        5
    );
}

#[test]
fn categories_with_narrow_codes_may_differ_from_batch_to_batch() {
    let folder = Folder::new(&[]);
    let batch = |part: usize| {
        let kinds = StringArray::from_iter_values(
            (0..100).map(|kind| format!("kind {}", 100 * part + kind)),
        );
        let kinds = DictionaryArray::new(Int8Array::from_iter_values(0..100), Arc::new(kinds));
        RecordBatch::try_from_iter([
            ("t", times((0..100).rev().collect()).column(0).clone()),
            ("key", Arc::new(kinds)),
        ])
        .unwrap()
    };
    (0..2).for_each(|part| {
        write_parquet(
            &folder.path().join(format!("a/{part}.parquet")),
            &batch(part),
        )
    });
    let mut one_row_group = ArrowWriter::try_new(Vec::new(), batch(0).schema(), None).unwrap();
    (2..4).for_each(|part| one_row_group.write(&batch(part)).unwrap());
    folder.write("b", one_row_group.into_inner().unwrap());

    for output in ["o.csv", "o.jsonl", "o.parquet", "o.arrow"] {
        folder
            .run(&format!(
                "window a b --key key --time t --within 0 --how full -o {output}"
            ))
            .ok();
        let keys = folder
            .run(&format!(
                "sql --table o={output} 'SELECT key FROM o ORDER BY key'"
            ))
            .rows();
        assert_eq!(
            keys,
            sorted((0..400).map(|kind| format!("kind {kind}")).collect()),
            "{output}"
        );
    }
}

#[test]
fn every_column_of_a_wide_table_comes_through() {
    let line =
        |cell: &dyn Fn(usize) -> String| (0..3000).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let folder = Folder::new(&[(
        "a.csv",
        &(line(&|column| format!("c{column}")) + &line(&|column| column.to_string())),
    )]);
    folder
        .run("window a.csv a.csv --time c0 --within 0 -o o.parquet")
        .ok();
    let both = line(&|column| column.to_string()).trim_end().to_owned();
    let rows = folder
        .run("window o.parquet o.parquet --time c0A --within 0 --how semi")
        .rows();
    assert_eq!(rows, [format!("{both},{both}")]);
}

#[test]
fn messages_say_what_is_so() {
    let versions = ("v.csv", "t,until,gone\n1,2,true\n");
    let folder = Folder::new(&[
        ("a.csv", "t\n3\n"),
        versions,
        ("my `time` log.csv", "t\n3\n"),
    ]);
    let temporal = |flags| {
        folder
            .run(&format!("temporal a.csv v.csv --time t {flags}"))
            .ok()
            .err
    };
    assert!(temporal("").contains("A (a.csv): 1 row, 1 matched"));
    assert!(temporal("--valid-to until").contains("has ended by then, as 'until' says"));
    assert!(temporal("--deleted gone").contains("is deleted, as 'gone' says"));
    assert!(!temporal("--valid-to until --tolerance 1").contains("'until'"));
    for (join, is_to_blame) in [
        ("window --within 2", true),
        ("window --within 1", false),
        ("tumbling --size 4", true),
        ("tumbling --size 3", false),
        ("temporal --tolerance 2", true),
        ("temporal --tolerance 2 --direction forward", false),
    ] {
        let told = folder
            .run(&format!(
                "{join} a.csv v.csv --time t --condition 'a.t < b.t'"
            ))
            .ok()
            .err;
        assert_eq!(
            told.contains("the condition is true of no"),
            is_to_blame,
            "{join}: {told}"
        );
    }

    let help = folder.run("aggregate -h").ok().out;
    let how = help.lines().find(|line| line.contains("--how")).unwrap();
    assert!(
        how.contains("left (the default)") && !how.contains("semi"),
        "{how}"
    );
    folder
        .run("window 'my `time` log.csv' a.csv --time x --within 0")
        .fails(2, &["--time: A (my `time` log.csv)"]);

    let count = "SELECT count(*) FROM window_join(a, v, time => 't', within => 1, sorted => true)";
    let endless = folder.feed(
        &format!("sql --table a=- --table v=v.csv \"{count}\""),
        "t\n1\n",
    );
    assert!(endless.err.len() < 400, "{}", endless.err);
    endless.fails(2, &["can never end", "an aggregate"]);
}
