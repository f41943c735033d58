//! The types of a live pipe widen, where the query is a job and the output can take it.

use crate::process::{Folder, Ran};

/// Rows for more than one read of a pipe, so that the last ones come after the types are decided.
fn rows(last: &str) -> String {
    let rows: String = (0..40_000).map(|t| format!("{},{t},1\n", t % 5)).collect();
    format!("key,t,x\n{rows}{last}")
}

fn run(line: &str) -> Ran {
    let folder = Folder::new(&[
        ("a.csv", &rows("007,40000.5,0.25\n")),
        ("b.csv", &rows("7,40000.5,3\n007,40000.5,9\n")),
    ]);
    Ran::of(folder.shell(line).spawn().unwrap())
}

#[test]
fn no_row_of_either_input_is_lost_or_repeated() {
    let join = "--key key --time t --within 0 --how full --format jsonl";
    for inputs in [
        "<(cat a.csv) <(cat b.csv) --sorted",
        "<(cat a.csv) b.csv --lateness 3",
        "<(cat a.csv) <(cat b.csv) --b-sorted",
        "- - --sorted --a-where 'x < 5' --b-where 'x <> 3' < b.csv",
    ] {
        let (whole, pairs) = if inputs.starts_with('-') {
            (inputs.replace("- -", "b.csv b.csv"), "40000 pairs")
        } else {
            ("a.csv b.csv".to_owned(), "40001 pairs")
        };
        let plain = "tr -d '\"' | sort";
        let ran = run(&format!("cmp <(timejoin window {join} {inputs} | {plain}) <(timejoin window {join} {whole} -q | {plain})")).ok();
        assert!(
            ran.err.contains("now holds") && ran.err.contains(pairs),
            "{inputs}: {}",
            ran.err
        );
    }
}

#[test]
fn a_query_in_sql_widens_and_keeps_its_summaries() {
    let query = "SELECT total FROM aggregate_join(b, a, time => 't', upper => 0, sorted => true, aggregates => 'sum(x) AS total') WHERE t > 39998";
    let ran = run(&format!(
        "timejoin sql --table a=<(cat a.csv) --table b=<(cat b.csv) \"{query}\""
    ));
    assert_eq!(ran.rows(), ["40000", "40000.25", "40000.25"]);
}

#[test]
fn where_types_are_fixed_the_cell_is_an_error_that_names_the_ways_on() {
    let join = "timejoin window <(cat a.csv) b.csv --key key --time t --within 0";
    for line in [
        format!("{join} --sorted -o out.parquet"),
        format!("{join} --sorted --late late.arrows > /dev/null"),
        format!("{join} --order stream > /dev/null"),
        "timejoin sql --table a=<(cat a.csv) \"FROM window_join(a, a, time => 't', within => 0, sorted => true) LIMIT 99999\" > /dev/null".to_owned(),
    ] {
        run(&line).fails(1, &["line 40002", "--schema", "--bad-rows"]);
    }
}
