//! Numbers and times are never ordered as text by accident, and the advice in each error works.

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
    for (query, expected) in [
        ("SELECT max(amount) FROM a", "10.00"),
        ("SELECT sum(amount) FROM a", "19.50"),
        ("SELECT amount * 2 FROM a LIMIT 1", "19.00"),
        ("SELECT round(amount) FROM a LIMIT 1", "10"),
        (
            "SELECT t FROM a ORDER BY amount DESC NULLS LAST LIMIT 1",
            "2",
        ),
        ("SELECT t FROM a WHERE amount BETWEEN 9.75 AND 11", "2"),
        ("SELECT t FROM a WHERE amount = 10", "2"),
        (
            "SELECT max(coalesce(x, x)) FROM (SELECT amount AS x FROM a)",
            "10.00",
        ),
        (
            "SELECT rank() OVER (ORDER BY amount) FROM a ORDER BY t LIMIT 1",
            "1",
        ),
        ("SELECT first_value(t ORDER BY amount) FROM a", "1"),
        (
            "SELECT max(x) FROM aggregate_join(a, a, time => t, within => 0, aggregates => $$last_value(coalesce(amount, amount)) AS x$$)",
            "10.00",
        ),
        (
            "SELECT max(x) FROM (SELECT coalesce(amount, amount) AS x FROM a)",
            "10.00",
        ),
        (
            "SELECT max(x) FROM (SELECT CASE WHEN t < 3 THEN amount END AS x FROM a GROUP BY 1)",
            "10.00",
        ),
        (
            "SELECT max(x) FROM (SELECT lag(amount) OVER (ORDER BY t) AS x FROM a)",
            "10.00",
        ),
        (
            "SELECT max(x) FROM (SELECT last_value(amount) AS x FROM a GROUP BY t)",
            "10.00",
        ),
    ] {
        sql(query, "").fails(
            2,
            &[
                "a.csv, line 4, column 'amount': 'pending'",
                "--null",
                "--schema",
            ],
        );
        assert_eq!(sql(query, "--null pending").rows(), [expected], "{query}");
    }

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

    // Text may still be counted, shown, cast on purpose and tested for equality, and ids are ordered as text.
    let harmless = "SELECT count(amount), max(try_cast(amount AS DOUBLE)), min(code) FROM a WHERE amount <> due";
    assert_eq!(sql(harmless, "").rows(), ["3,10.0,01067"]);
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
    folder
        .feed(join, "t,x\n1,\n")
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

#[test]
fn a_typographic_minus_is_a_minus() {
    let folder = Folder::new(&[(
        "a.csv",
        "n,x,f\n\u{2212}7,\u{2212}1.50,\u{2212}1e\u{2212}2\n2,0.25,1.0\n",
    )]);
    assert_eq!(
        folder
            .run("sql --table a=a.csv 'SELECT sum(n), sum(x), min(f) FROM a'")
            .rows(),
        ["-5,-1.25,-0.01"]
    );
}

#[test]
fn a_column_without_any_value_can_be_added_up() {
    let folder = Folder::new(&[("e.csv", "t,x\n1,\n2,\n")]);
    let items = "sum(x), avg(x), median(x), sum(x * t) / sum(t), sum(DISTINCT x), count(x)";
    let in_sql = |query: &str| folder.run(&format!("sql --table e=e.csv '{query}'")).rows();
    assert_eq!(in_sql(&format!("SELECT {items} FROM e")), [",,,,,0"]);
    assert_eq!(
        in_sql("SELECT t, sum(x) OVER (ORDER BY t), sum(t) OVER (ORDER BY t) FROM e"),
        ["1,,1", "2,,3"]
    );
    let join = format!("aggregate e.csv e.csv --time t --within 1 --aggregates '{items}'");
    assert_eq!(folder.run(&join).rows(), ["1,,,,,,,0", "2,,,,,,,0"]);
}
