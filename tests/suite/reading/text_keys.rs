//! Keys beside a key from a text file: padding, Unicode's forms, and the marks of NULL.

use crate::process::Folder;
use crate::support::tables::sorted;

const A: &str = "key,t\nZ\u{fc}rich,1\nAB1,2\nN/A,3\nNA,4\n\\N,5\n";

/// B is Parquet, with what only a database or another system would write.
fn with_parquet() -> Folder {
    let folder = Folder::new(&[("a.csv", A)]);
    let rows = "('Zu\u{308}rich', 1), ('AB1   ', 2), ('N/A', 3), ('NA', 4), ('CD2   ', 9)";
    folder
        .run(&format!(
            "sql -o b.parquet \"SELECT * FROM (VALUES {rows}) v(key, t)\""
        ))
        .ok();
    folder
}

#[test]
fn text_is_compared_cleaned_and_written_as_it_came() {
    let folder = with_parquet();
    let join = "--key key --time t --within 0 --how full --status s -q";
    let expected = [
        "\"CD2   \",,9,unmatched",
        "AB1,2,2,matched",
        "N/A,,3,invalid",
        "N/A,3,,invalid",
        "NA,4,4,matched",
        "Z\u{fc}rich,1,1,matched",
        "\\N,5,,invalid",
    ];
    let whole = folder.run(&format!("window a.csv b.parquet {join}"));
    let piped = folder.feed(&format!("window - b.parquet {join} --a-sorted"), A);
    let resumed = folder.run(&format!(
        "window a.csv b.parquet {join} --sorted --checkpoint state --finish"
    ));
    for ran in [whole, piped, resumed] {
        assert!(
            ran.err.contains("warning: ")
                && ran.err.contains("'N/A' in the key 'key' is NULL")
                && ran.err.contains("--null"),
            "{}",
            ran.err
        );
        assert_eq!(sorted(ran.rows()), expected);
    }
}

#[test]
fn null_lists_the_marks_outright() {
    let folder = with_parquet();
    for (marks, expected) in [
        ("--null ''", "1,2,3,4"),
        ("--null NA", "1,2,3"),
        ("--null NA,N/A --null AB1", "1"),
    ] {
        let ran = folder
            .run(&format!(
                "window a.csv b.parquet --key key --time t --within 0 -q {marks}"
            ))
            .ok();
        assert_eq!(ran.err, "");
        let times = ran
            .rows()
            .into_iter()
            .map(|row| row.rsplit(',').next().unwrap().to_owned());
        assert_eq!(Vec::from_iter(times).join(","), expected, "{marks}");
    }
}

#[test]
fn an_odd_cell_in_a_key_is_a_warning() {
    let folder = Folder::new(&[
        ("a.csv", "key,t\n12.50,1\n7.00,2\nvoid,3\n"),
        ("b.csv", "key,t\n12.5,1\n7,2\n"),
    ]);
    let join = |flags| {
        folder
            .run(&format!(
                "window a.csv b.csv --key key --time t --within 0 -q {flags}"
            ))
            .ok()
    };
    let warning = join("").err;
    assert!(
        ["warning: a.csv", "line 4", "'void'", "--schema"]
            .iter()
            .all(|word| warning.contains(word)),
        "{warning}"
    );
    assert_eq!(join("--null void").rows().len(), 2);
    assert_eq!(join("--a-schema 'key TEXT'").err, "");
}
