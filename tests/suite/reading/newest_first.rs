//! An input that has its newest row first.

use crate::process::Folder;

const A: (&str, &str) = ("a.csv", "k,t\nx,3\n");
const STATEMENT: &str = "k,t,balance\nx,4,later\nx,2,closing\ny,2,other\nx,2,opening\nx,1,first\n";

#[test]
fn equal_times_in_a_backward_input_are_a_warning_whose_advice_works() {
    let folder = Folder::new(&[A, ("b.csv", STATEMENT)]);
    folder.run("sql --table b=b.csv -o b.parquet 'FROM b'").ok();
    for b in ["b.csv", "b.parquet"] {
        let as_of = format!(
            "sql --table a=a.csv --table b={b} 'SELECT balance FROM a ASOF JOIN b ON a.k = b.k AND a.t >= b.t'"
        );
        let command = format!("temporal a.csv {b} --key k --time t --batch-size 2");
        for (join, advice) in [(as_of, "--newest-first=b"), (command, "--b-newest-first")] {
            assert!(
                folder
                    .run(&format!("{join} -q"))
                    .ok()
                    .err
                    .contains("--newest-first"),
                "{join}"
            );
            let mended = folder.run(&format!("{join} -q {advice}")).ok();
            assert_eq!(mended.err, "");
            assert!(mended.out.ends_with("closing\n"), "{join}");
        }
    }
}

#[test]
fn other_inputs_get_no_warning() {
    for b in [
        "k,t\nx,4\nx,2\ny,2\nx,1\n",
        "k,t\nx,1\nx,2\nx,2\n",
        "k,t\nx,2\nx,2\nx,5\nx,1\nx,4\nx,3\n",
    ] {
        let folder = Folder::new(&[A, ("b.csv", b)]);
        assert_eq!(
            folder
                .run("temporal a.csv b.csv --key k --time t -q")
                .ok()
                .err,
            "",
            "{b}"
        );
    }
}

#[test]
fn it_reverses_every_row_or_is_refused_by_name() {
    let folder = Folder::new(&[
        A,
        ("b.csv", STATEMENT),
        ("parts/1.csv", "t\n5\n4\n3\n"),
        ("parts/2.csv", "t\n2\n1\n"),
    ]);
    let reversed = |query| {
        folder
            .run(&format!(
                "sql --table p=parts --newest-first --batch-size 2 '{query}'"
            ))
            .rows()
    };
    assert_eq!(reversed("FROM p"), ["1", "2", "3", "4", "5"]);
    assert_eq!(reversed("SELECT count(*) FROM p"), ["5"]);

    let join = |b: &str, flags: &str| {
        format!("temporal a.csv {b} --key k --time t --b-newest-first {flags}")
    };
    for flags in ["--sorted", "--checkpoint whole --finish"] {
        assert_eq!(folder.run(&join("b.csv", flags)).rows(), ["x,3,2,closing"]);
    }
    folder
        .feed(&join("-", "--sorted"), STATEMENT)
        .fails(2, &["--newest-first", "live"]);
    folder
        .run(&join("b.csv", "--sorted --checkpoint growing"))
        .fails(2, &["--newest-first", "--checkpoint"]);
}
