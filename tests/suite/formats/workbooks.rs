//! `-o report.xlsx`. The Python tests read the cells' types back with another library.

use crate::process::{FLIGHTS, Folder};

#[test]
fn a_workbook_reads_back_as_the_rows_that_csv_has() {
    let folder = Folder::new(&[]);
    let join = format!("window {FLIGHTS} --within 15m --how full --gap gap --status status");
    let rows = folder.run(&format!("{join} -o pairs.csv")).ok();
    assert_eq!(
        folder.run(&format!("{join} -o pairs.xlsx")).ok().err,
        rows.err
    );
    let copy = "sql --table p=pairs.csv \"COPY p TO 'copy.xlsx'; COPY p TO 'copy.tsv'\"";
    folder.run(copy).ok();
    folder.write(
        "piped.xlsx",
        folder.run(&format!("{join} --format xlsx")).ok().bytes,
    );

    let read = |name: &str| {
        folder
            .run(&format!("sql --table p={name} --timezone UTC 'FROM p'"))
            .rows()
    };
    for name in ["pairs.xlsx", "copy.xlsx", "copy.tsv", "piped.xlsx"] {
        assert!(read(name) == read("pairs.csv"), "{name}");
    }
}

#[test]
fn what_a_sheet_cannot_hold_is_an_error_that_leaves_no_file() {
    let folder = Folder::new(&[]);
    for (query, words) in [
        (
            "SELECT NULL AS n FROM range(1048576)",
            ["1048575 rows", "CSV"],
        ),
        (
            "SELECT repeat('é', 32766 + CAST(value AS INT)) AS long FROM range(3)",
            ["'long'", "row 3"],
        ),
    ] {
        folder
            .run(&format!("sql \"{query}\" -o out.xlsx"))
            .fails(1, &words);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
    folder
        .run("sql 'SELECT NULL AS n FROM range(1048575)' -o out.xlsx")
        .ok();
}

#[test]
fn a_run_that_writes_as_it_goes_refuses_a_workbook() {
    let folder = Folder::new(&[("a.csv", "t\n1\n")]);
    let options = "a.csv --time t --within 1 --sorted";
    folder
        .feed(&format!("window - {options} -o out.xlsx"), "t\n1\n")
        .fails(2, &["live", "xlsx", "CSV"]);
    for output in [
        "-o out.xlsx",
        "-o out/ --format xlsx",
        "-o out.csv --late out.xlsx",
    ] {
        folder
            .run(&format!(
                "window a.csv {options} --checkpoint state {output}"
            ))
            .fails(2, &["--checkpoint", "xlsx"]);
    }
    folder
        .run("sql \"COPY (SELECT 1) TO 'out/' STORED AS xlsx\"")
        .fails(2, &["xlsx", "one file"]);
    assert!(!folder.path().join("out.xlsx").exists());
    folder
        .run(&format!(
            "window a.csv {options} -o out.xlsx --late late.xlsx"
        ))
        .ok();
}
