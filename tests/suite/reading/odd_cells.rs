//! The command's advice on columns that are text by accident. `tests/sql/odd_cells.slt` has the queries that meet them.

use crate::process::Folder;

const ODD: &str = "t,amount,unit price,due,code\n\
                   1,9.50,$9.00,03/04/2026,10115\n\
                   2,10.00,$10.00,12/01/2025,01067\n\
                   3,pending,(1.00),01/01/2025,unknown\n";

#[test]
fn ordering_or_computing_with_accidental_text_names_the_cell() {
    let folder = Folder::new(&[("a.csv", ODD)]);
    let sql =
        |query: &str, flags: &str| folder.run(&format!("sql --table a=a.csv -q {flags} '{query}'"));
    let most = "SELECT max(amount) FROM a";
    sql(most, "").fails(
        2,
        &[
            "a.csv, line 4, column 'amount': 'pending'",
            "--null",
            "--schema",
        ],
    );
    assert_eq!(sql(most, "--null pending").rows(), ["10.00"]);

    let dearest = r#"SELECT t FROM a ORDER BY "unit price" DESC LIMIT 1"#;
    sql(dearest, "").fails(2, &["'$9.00'", r#"'"unit price" DECIMAL(38, 9)'"#]);
    assert_eq!(
        sql(dearest, r#"--schema '"unit price" DECIMAL(38, 9)'"#).rows(),
        ["2"]
    );
    assert_eq!(
        sql(dearest, r#"--schema '"unit price" TEXT'"#).rows(),
        ["3"]
    );
    sql("SELECT max(due) FROM a", "").fails(2, &["'03/04/2026'", "--time-format"]);
    assert_eq!(
        sql("SELECT max(due) FROM a", "--time-format day-first").rows(),
        ["2026-04-03"]
    );
}

#[test]
fn the_options_of_a_join_are_checked_alike() {
    let folder = Folder::new(&[("a.csv", ODD)]);
    for join in [
        "window --condition 'a.amount < b.amount'",
        "window --rank 'b.amount'",
        "window --where 'abs(amount) > 1'",
        "aggregate --aggregates 'avg(amount)'",
        "aggregate --aggregates 'max(amount)' --sorted --checkpoint state -o out.csv",
    ] {
        let join = format!("{join} a.csv a.csv --time t --within 5");
        folder.run(&join).fails(2, &["'pending'", "--schema"]);
        folder.run(&format!("{join} --null pending")).ok();
    }
}

#[test]
fn a_live_column_without_a_first_value_is_not_ordered_as_text() {
    let folder = Folder::new(&[("a.csv", "t\n1\n")]);
    let join = "aggregate a.csv - --time t --within 5 --sorted --aggregates 'max(x) AS m'";
    assert_eq!(folder.feed(join, "t,x\n1,\n2,9\n3,10\n").rows(), ["1,10"]);
    // Parquet fixes its types before the first row.
    folder
        .feed(&format!("{join} -o out.parquet"), "t,x\n1,\n")
        .fails(2, &["'x' has no value in the first rows", "--schema"]);
    assert_eq!(
        folder
            .feed(
                &format!("{join} --b-schema 'x DECIMAL(38, 9)'"),
                "t,x\n1,\n"
            )
            .rows(),
        ["1,"]
    );
}

#[test]
fn numbers_in_json_strings_and_numbers_that_fit_no_type_are_text_by_accident() {
    let folder = Folder::new(&[
        (
            "a.jsonl",
            "{\"x\": \"9.5\", \"id\": \"7\"}\n{\"x\": \"10.5\", \"id\": \"10\"}\n",
        ),
        ("parts/1.csv", "x\n9007199254740993\n"),
        ("parts/2.csv", "x\n1e-05\n"),
    ]);
    let sql = |table: &str, rest: &str| folder.run(&format!("sql --table a={table} {rest}"));
    sql("a.jsonl", "'SELECT max(x) FROM a'").fails(2, &["'9.5' is a number in a JSON string"]);
    assert_eq!(
        sql(
            "a.jsonl",
            "--schema 'x DOUBLE' 'SELECT max(x), max(id) FROM a'"
        )
        .rows(),
        ["10.5,7"]
    );
    assert_eq!(
        sql("parts", "'FROM a'").rows(),
        ["9007199254740993", "1e-05"]
    );
    sql("parts", "'SELECT max(x) FROM a'").fails(2, &["no one type", "--floats"]);
    assert_eq!(
        sql("parts", "--floats 'SELECT min(x) FROM a'").rows(),
        ["0.00001"]
    );
}
