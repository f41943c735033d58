//! How a column of text is read depends on its part in the join.

use crate::process::Folder;

const KEYED: &str = "--key key --time t --within 5";

#[test]
fn beside_text_a_key_is_what_was_typed() {
    for typed in ["23-05-11", "2.10", "TRUE", "1e-05", "27.03.2026 13:05", "1.200.300"] {
        let (a, b) = (format!("key,t\n{typed},1\nNA,2\n"), format!("key,t\n{typed},1\nNA,2\nother,3\n"));
        let folder = Folder::new(&[("a.csv", &a), ("b.csv", &b)]);
        let expected = [format!("{typed},1,1"), "NA,2,2".to_owned()];
        assert_eq!(folder.run(&format!("window a.csv b.csv {KEYED}")).rows(), expected);
        assert_eq!(folder.feed(&format!("window b.csv - {KEYED} --sorted"), &a).rows(), expected);
        let query = "WITH x AS (SELECT key AS k, t FROM a WHERE t > 0 ORDER BY t) \
                     SELECT * FROM window_join(x, b, a_key => 'k', b_key => 'key', within => 5) ORDER BY 2";
        let tables = "--table a=a.csv --table b=b.csv --event-time a=t --event-time b=t";
        assert_eq!(folder.run(&format!("sql {tables} \"{query}\"")).rows(), expected);
    }
}

#[test]
fn two_spellings_of_one_key_are_a_warning() {
    let folder =
        Folder::new(&[("a.csv", "key,t,v\n2.1,1,1.5\n2.10,2,1.50\n"), ("b.csv", "key,t\n2.100,1\n")]);
    let tables = "--table a=a.csv --table b=b.csv";
    for command in [
        format!("window a.csv b.csv {KEYED}"),
        format!("sql {tables} \"FROM interval_join(a, b, key => 'key', time => 't', within => 5)\""),
        format!("sql {tables} 'FROM a ASOF JOIN b ON a.key = b.key AND a.t >= b.t'"),
    ] {
        let warning = "warning: a.csv: '2.1' and '2.10' in column 'key' are one key; to keep them apart, \
                       declare it TEXT in --schema\n";
        assert_eq!(folder.run(&format!("{command} --quiet")).ok().err, warning);
        assert_eq!(folder.run(&format!("{command} --quiet --schema 'key DECIMAL(4, 3)'")).ok().err, "");
    }
}

#[test]
fn a_bad_time_is_an_error_or_an_invalid_row() {
    for [early, late, within] in [["2026-03-01 12:00", "2026-03-01 13:00", "1m"], ["10", "70.5", "1"]] {
        let a = format!("v,t\nunit,TS\na1,{early}\na2,{late}\nsum,Total\n");
        let folder = Folder::new(&[("a.csv", &a), ("b.csv", &format!("t\n{early}\n"))]);
        let options = format!("--time t --within {within} --how anti --status s");
        folder
            .run(&format!("window a.csv b.csv {options}"))
            .fails(1, &["a.csv, line 2", "--bad-times invalid"]);

        let expected = [format!("a2,{late},unmatched"), "sum,Total,invalid".into(), "unit,TS,invalid".into()];
        let declared = format!("--schema 't {}'", if within == "1" { "DOUBLE" } else { "TIMESTAMP" });
        for (input, flags) in [("a.csv", ""), ("a.csv", &declared), ("-", "--sorted")] {
            let command = format!("window {input} b.csv {options} --bad-times invalid {flags}");
            let mut rows = if input == "-" { folder.feed(&command, &a) } else { folder.run(&command) }.rows();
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
    let versions = "t,until,v\n2025-01-01,2026-01-01,old\n2026-01-01,infinity,new\ninfinity,infinity,never\n";
    let folder = Folder::new(&[
        ("a.csv", "t\n2026-06-01\n"),
        ("b.csv", versions),
        ("open.csv", "t,until,v\n2026-01-01,Infinity,new\n"),
        ("odd.csv", "t,until,v\n2026-01-01,2027-01-01,x\n2026-01-01,-infinity,y\n"),
    ]);
    let join = |b: &str| format!("temporal a.csv {b} --time t --valid-to until");
    let ran = folder.run(&join("b.csv"));
    assert!(ran.err.contains("1 invalid"), "{}", ran.err);
    assert_eq!(ran.rows(), ["2026-06-01,2026-01-01,infinity,new"]);
    assert_eq!(folder.feed(&join("- --b-sorted"), versions).rows(), ["2026-06-01,2026-01-01,,new"]);
    assert_eq!(folder.run(&join("open.csv")).rows().len(), 1);
    folder.run(&join("odd.csv")).fails(1, &["line 3", "-infinity"]);
    let query =
        "sql --table a=a.csv --table b=b.csv 'SELECT v FROM a ASOF JOIN b MATCH_CONDITION (a.t >= b.t)'";
    assert_eq!(folder.run(query).rows(), ["new"]);
}
