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
