//! What `timejoin sql` writes, with `-o` and with `COPY`.

use datafusion::parquet::file::reader::{FileReader, SerializedFileReader};

use crate::process::Folder;

#[test]
fn a_repeated_name_loses_no_column() {
    let folder = Folder::new(&[("a.csv", "t,t_1\n1,5\n"), ("b.csv", "t\n2\n")]);
    let (tables, query) = ("--table a=a.csv --table b=b.csv", "SELECT * FROM a, b, b c");
    assert_eq!(
        folder.run(&format!("sql {tables} '{query}'")).ok().out,
        "t,t_1,t,t\n1,5,2,2\n"
    );
    for extension in ["json", "parquet", "arrow"] {
        folder
            .run(&format!(
                "sql {tables} -o o.{extension} \"COPY ({query}) TO 'c.{extension}'; {query}\""
            ))
            .ok();
        for name in ["o", "c"] {
            let written = folder
                .run(&format!("sql --table w={name}.{extension} 'FROM w'"))
                .ok()
                .out;
            assert_eq!(written, "t,t_1,t_2,t_3\n1,5,2,2\n", "{name}.{extension}");
        }
    }
    folder
        .run(&format!("sql {tables} 'SELECT FROM a'"))
        .fails(2, &["no columns"]);
}

#[test]
fn copy_writes_times_as_the_output_does() {
    let a = "t,at\n2026-03-01T12:00:00Z,12:00:00\n";
    let b = "t\n2026-03-01T12:00:03.5Z\n2026-03-01T12:01:40Z\n2026-03-01T11:59:59.995Z\n2026-03-01T12:00:00Z\n";
    let folder = Folder::new(&[("a.csv", a), ("b.csv", b)]);
    let query = "SELECT * FROM interval_join(a, b, time => 't', within => '1h', gap => 'gap') ORDER BY gap DESC";
    for extension in ["csv", "json", "parquet"] {
        let script = format!("COPY ({query}) TO 'c.{extension}'; {query}");
        folder
            .run(&format!(
                "sql --table a=a.csv --table b=b.csv --threads 4 -o o.{extension} \"{script}\""
            ))
            .ok();
    }
    assert_eq!(folder.read("c.csv"), folder.read("o.csv"));
    let read = |name: &str| {
        folder
            .run(&format!(
                "sql --table w={name} 'SELECT tA, at, tB, gap::DOUBLE FROM w'"
            ))
            .rows()
    };
    assert_eq!(read("c.json"), read("o.json"));
    let stored_types = |name: &str| {
        let file =
            SerializedFileReader::new(std::fs::File::open(folder.path().join(name)).unwrap())
                .unwrap();
        let columns = file.metadata().file_metadata().schema_descr().columns();
        columns
            .iter()
            .map(|column| column.logical_type_ref().cloned())
            .collect::<Vec<_>>()
    };
    assert_eq!(stored_types("c.parquet"), stored_types("o.parquet"));
}

#[test]
fn copy_files_no_null_under_a_value_and_adds_to_a_folder_only_by_force() {
    let folder = Folder::new(&[]);
    for (number, value) in ["0", "false", "DATE '1970-01-01'", "'x'"]
        .into_iter()
        .enumerate()
    {
        let copy = |rows: &str, force: &str| {
            let target = format!("'out{number}/' STORED AS PARQUET PARTITIONED BY (n)");
            folder.run(&format!(
                "sql -q {force} \"COPY (SELECT * FROM (VALUES ('some', {value}), ('none', NULL)) v(v, n) {rows}) TO {target}\""
            ))
        };
        copy("", "").fails(1, &["PARTITIONED BY", "NULL in 'n'", "coalesce"]);
        assert_eq!(copy("WHERE n IS NOT NULL", "").ok().err, "");
        copy("WHERE n IS NOT NULL", "").fails(
            2,
            &[&format!("files that out{number}/ already holds"), "--force"],
        );
        copy("WHERE n IS NOT NULL", "--force").ok();
        assert_eq!(
            folder
                .run(&format!("sql --table t=out{number} 'SELECT v FROM t'"))
                .rows(),
            ["some", "some"]
        );
    }
}

#[test]
fn a_chain_of_operators_is_refused_past_the_limit() {
    let folder = Folder::new(&[("a.csv", "t\n1\n")]);
    let run = |sql: String| {
        folder.write("q.sql", sql);
        folder.run("sql --table a=a.csv -f q.sql")
    };
    let chain = |term: &str, operator: &str, terms: usize| vec![term; terms].join(operator);
    // Planning takes long in a debug build, so the longest chain is only parsed and dropped.
    run(format!("SELECT {} FROM nowhere", chain("t", " + ", 2501))).fails(2, &["nowhere"]);
    assert_eq!(
        run(format!("SELECT {} AS n FROM a", chain("t", " + ", 300))).rows(),
        ["300"]
    );
    assert_eq!(
        run(format!(
            "SELECT t FROM a WHERE t IN ({})",
            chain("-1", ", ", 10_000) + ", 1"
        ))
        .rows(),
        ["1"]
    );

    let nested = (0..4).fold("t".to_owned(), |inner, _| {
        format!("({inner} + {})", chain("t", " + ", 2000))
    });
    for sql in [
        format!("SELECT {} FROM a", chain("t", " + ", 2502)),
        format!("SELECT {nested} FROM a"),
        format!(
            "SELECT t FROM a WHERE {}",
            chain("t = 1", " OR ", 1_000_000)
        ),
        format!("SELECT t{} FROM a", "::INT".repeat(10_000)),
        chain("SELECT 1, 2", " UNION ALL ", 10_000),
    ] {
        run(sql).fails(2, &["limit of 2500"]);
    }
    let condition = chain("t=1", " OR ", 10_000);
    folder
        .run(&format!(
            "window a.csv a.csv --time t --within 1 --where '{condition}'"
        ))
        .fails(2, &["--where", "limit of 2500"]);
}

#[test]
fn a_name_in_single_quotes_is_a_file() {
    let folder = Folder::new(&[
        ("A.1.csv", "t;v\n1;x\n9;y\n"),
        ("b.csv", "t\n2\n"),
        ("c.csv", "t\n7\n"),
    ]);
    let out = |arguments: &str| folder.run(&format!("sql {arguments}")).ok().out;
    for query in [
        "SELECT v FROM window_join('A.1.csv', 'b.csv', time => 't', within => 1)",
        "SELECT v FROM window_join((SELECT * FROM 'A.1.csv'), ('./b*.csv'), time => 't', within => 1)",
        "SELECT v FROM 'A.1.csv' a JOIN 'b.csv' b ON a.t < b.t",
        "CREATE VIEW 'c.csv' AS SELECT v FROM 'A.1.csv' WHERE t < 2; FROM 'c.csv'",
        "WITH 'none.csv' AS (SELECT 'x' AS v) FROM 'none.csv'",
    ] {
        assert_eq!(out(&format!("\"{query}\"")), "v\nx\n", "{query}");
    }
    assert_eq!(out("--table b.csv=c.csv \"FROM 'b.csv'\""), "t\n7\n");
    assert_eq!(out("--columns n --no-header \"FROM 'b.csv'\""), "n\nt\n2\n");

    folder
        .run("sql \"FROM 'none.csv'\"")
        .fails(1, &["none.csv"]);
    for harm in ["-o b.csv \"FROM 'b.csv'\"", "\"COPY 'b.csv' TO 'b.csv'\""] {
        folder
            .run(&format!("sql {harm}"))
            .fails(2, &["b.csv", "input"]);
    }
    assert_eq!(folder.read("b.csv"), "t\n2\n");
}

#[test]
fn a_job_goes_on_in_files_that_its_query_names() {
    let folder = Folder::new(&[("a.csv", "t\n1\n10\n"), ("b.csv", "t\n2\n10\n")]);
    let job = "sql --checkpoint state -o out.csv \
               \"FROM window_join('a.csv', 'b.csv', time => 't', within => 1, sorted => true)\"";
    folder.run(job).ok();
    folder.write("a.csv", "t\n1\n10\n20\n");
    folder.write("b.csv", "t\n2\n10\n21\n");
    folder.run(&format!("{job} --finish")).ok();
    assert_eq!(folder.read("out.csv"), "tA,tB\n1,2\n10,10\n20,21\n");
}

#[test]
fn an_output_may_be_named_like_a_flag_for_one_table() {
    let folder = Folder::new(&[("a.csv", "t\n1\n")]);
    folder.run("sql --table a=a.csv -o a=1.csv 'FROM a'").ok();
    assert_eq!(folder.read("a=1.csv"), "t\n1\n");
}
