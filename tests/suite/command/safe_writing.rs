//! No output harms an input or another output, and no text runs in a spreadsheet.

use std::os::unix::fs::PermissionsExt;

use crate::process::{Folder, Ran};

const JOIN: &str = "--time t --within 0 -q";

fn shell(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.shell(line).spawn().unwrap())
}

fn with_links() -> Folder {
    let folder = Folder::new(&[
        ("a.csv", "t\n1\n"),
        ("b.csv", "t\n1\n2\n"),
        ("logs/1.csv", "t\n1\n"),
        ("more/2.csv", "t\n2\n"),
    ]);
    shell(&folder, "ln a.csv hard.csv; ln -s a.csv soft.csv; ln -s logs linked; ln -s ../more logs/more; ln -s new.csv ahead.csv").ok();
    folder
}

#[test]
fn an_output_that_is_or_would_become_an_input_is_refused_by_any_spelling() {
    let folder = with_links();
    let before = folder.contents();
    let (overwrites, becomes, twice) = (
        "would overwrite the input",
        "the next run would read",
        "the same file",
    );
    for (line, words) in [
        ("window a.csv b.csv -o ./logs/../a.csv", overwrites),
        ("window a.csv b.csv -o hard.csv", overwrites),
        ("window soft.csv b.csv --late a.csv", overwrites),
        ("window - b.csv -o a.csv < a.csv", overwrites),
        ("window a.csv b.csv >> b.csv", overwrites),
        ("window logs b.csv -o more/2.csv", overwrites),
        ("window a.csv b.csv --bad-rows b.csv --force", overwrites),
        (
            "window a.csv b.csv -o b.csv --force --checkpoint state",
            overwrites,
        ),
        (
            "window - b.csv --a-sorted -o b.csv --force < a.csv",
            overwrites,
        ),
        ("window logs b.csv -o linked/pairs.csv --force", becomes),
        ("window logs b.csv -o more/pairs.csv", becomes),
        ("window 'l*/*.csv' b.csv -o logs/pairs.csv", becomes),
        ("window logs b.csv --checkpoint logs/state", becomes),
        ("window logs b.csv --checkpoint state -o logs/out/", becomes),
        ("window a.csv b.csv -o ahead.csv --late new.csv", twice),
        (
            "window a.csv b.csv -o o.csv --bad-rows ./o.csv --force",
            twice,
        ),
        (
            "window a.csv b.csv --checkpoint state -o state/o.csv",
            "lies inside",
        ),
    ] {
        shell(&folder, &format!("timejoin {line} {JOIN}")).fails(2, &[words]);
        assert_eq!(folder.contents(), before, "{line}");
    }
}

#[test]
fn what_harms_no_input_is_allowed() {
    let folder = with_links();
    for line in [
        "window 'logs/*.csv' b.csv -o logs/pairs.parquet",
        "window more b.csv -o more/_pairs.csv",
        "window a.csv b.csv -o /dev/null --late /dev/null",
        "window a.csv b.csv -o b.csv --force",
    ] {
        shell(&folder, &format!("timejoin {line} {JOIN}")).ok();
    }
    assert_eq!(folder.read("b.csv"), "tA,tB\n1,1\n");
}

#[test]
fn a_script_is_checked_statement_by_statement() {
    let folder = with_links();
    let sql = |flags: &str, script: &str| folder.run(&format!("sql {flags} \"{script}\""));
    let external = "CREATE EXTERNAL TABLE e STORED AS CSV LOCATION";
    sql("--table a=a.csv", "COPY a TO 'soft.csv'")
        .fails(2, &["would overwrite the input a.csv", "--force"]);
    sql(
        "--table a=logs",
        "COPY a TO 'logs/' STORED AS CSV PARTITIONED BY (t)",
    )
    .fails(2, &["the next run"]);
    sql("", &format!("{external} 'logs/'; COPY e TO 'logs/all.csv'"))
        .fails(2, &["statement 2", "the next run"]);
    sql("-o a.csv", &format!("{external} 'a.csv'; FROM e"))
        .fails(2, &["would overwrite the input"]);
    sql("-o o.csv", "COPY (SELECT 1) TO 'o.csv'; SELECT 2").fails(2, &["the same file"]);
    assert_eq!(
        sql(
            "",
            &format!("COPY (SELECT 5 AS t) TO 'new/stage.csv'; {external} 'new/stage.csv'; FROM e")
        )
        .rows(),
        ["5"]
    );

    sql(
        "--table b=b.csv",
        "COPY (SELECT 1 // (t - 2) FROM b) TO 'new/stage.csv'",
    )
    .fails(1, &["zero"]);
    assert_eq!(folder.read("new/stage.csv"), "t\n5\n");
}

#[test]
fn an_open_file_is_never_emptied() {
    let folder = with_links();
    for (output, redirection) in [
        ("/dev/stdout", ">> log"),
        ("/dev/fd/3", "3>> log"),
        ("/proc/self/fd/1", ">> log"),
    ] {
        shell(
            &folder,
            &format!(
                "echo kept > log; timejoin window a.csv b.csv {JOIN} -o {output} {redirection}"
            ),
        )
        .ok();
        assert_eq!(folder.read("log"), "kept\ntA,tB\n1,1\n", "{output}");
    }
}

#[test]
fn formulas_are_escaped_by_default_in_every_text_output() {
    let folder = Folder::new(&[(
        "a.csv",
        "t,=note\n2,=1+1\n3,@handle\n4,-2+cmd|x\n1,+SUM(A1)\n",
    )]);
    let marked = "t,'=note\n2,'=1+1\n3,@handle\n4,'-2+cmd|x\n1,'+SUM(A1)\n";
    let sql = |flags: &str, script: &str| {
        folder
            .run(&format!("sql --table a=a.csv {flags} \"{script}\""))
            .ok()
    };
    let plain = sql("", "FROM a");
    assert_eq!(plain.out, marked);
    assert!(
        plain.err.contains("note: 4 cells") && plain.err.contains("--keep-formulas"),
        "{}",
        plain.err
    );
    assert_eq!(sql("--format tsv", "FROM a").out, marked.replace(',', "\t"));
    assert_eq!(sql("--keep-formulas", "FROM a").out, folder.read("a.csv"));
    assert_eq!(
        sql("--escape-formulas", "FROM a").out,
        marked.replace('@', "'@")
    );
    assert!(!sql("--format jsonl", "FROM a").out.contains('\''));

    sql("", "COPY a TO 'one.csv'; COPY a TO 'many/' STORED AS CSV");
    assert_eq!(
        [
            folder.read("one.csv"),
            shell(&folder, "cat many/*").ok().out
        ],
        [marked; 2]
    );
    let job = "window a.csv a.csv --time t --within 0 --lateness 0 --how semi --checkpoint state --finish -o o.csv --late late.csv";
    folder.run(job).ok();
    assert!(
        marked.starts_with(&folder.read("o.csv")) && folder.read("late.csv").contains("'+SUM(A1)")
    );
}

#[test]
fn only_its_owner_may_read_a_checkpoint() {
    let folder = with_links();
    folder
        .run(&format!(
            "window a.csv b.csv {JOIN} --sorted --checkpoint jobs/state"
        ))
        .ok();
    let mode = folder
        .path()
        .join("jobs/state")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o700);
}
