//! What the reader guesses, it tells.

use datafusion_timejoin::{OpenedTable, ReadOptions};

use crate::process::Folder;
use crate::support::tables::session;

/// The lines about `a.csv` on standard error, when it is read whole.
fn told(bytes: impl AsRef<[u8]>, flags: &str) -> Vec<String> {
    let folder = Folder::new(&[]);
    folder.write("a.csv", bytes);
    let ran = folder
        .run(&format!("sql --table a=a.csv 'FROM a' {flags}"))
        .ok();
    ran.err.lines().map(str::to_owned).collect()
}

/// One line tells the guess. `--quiet` hides it if it is a note, and `settled_by` always does.
#[track_caller]
fn tells(bytes: impl AsRef<[u8]>, level: &str, words: &[&str], settled_by: &str) {
    let (lines, flag) = (told(&bytes, ""), settled_by.split(' ').next().unwrap());
    let [line] = &lines[..] else {
        panic!("{lines:?}")
    };
    assert!(line.starts_with(&format!("{level}: a.csv: ")), "{line}");
    assert!(
        words.iter().chain([&flag]).all(|word| line.contains(word)),
        "{line}"
    );
    assert_eq!(
        told(&bytes, "--quiet").len(),
        usize::from(level == "warning")
    );
    assert_eq!(told(&bytes, settled_by), [""; 0]);
}

#[test]
fn a_plain_file_needs_no_word() {
    for text in [
        "k,t,v\né,2026-03-01T10:00:00Z,1.500\n",
        "\u{feff}k\tt\r\na\t1\r\n",
        "{\"t\": 1.500}\n",
    ] {
        assert_eq!(told(text, ""), [""; 0]);
    }
}

#[test]
fn another_encoding_is_told() {
    tells(
        b"k,t\ncaf\xe9,1\n",
        "warning",
        &["windows-1252"],
        "--encoding windows-1252",
    );
    let wide: Vec<u8> = "\u{feff}k,t\na,1\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    tells(wide, "note", &["UTF-16LE"], "--encoding utf-16le");
}

#[tokio::test]
async fn rust_and_inspect_get_the_same_guesses_and_files_share_one() {
    let folder = Folder::new(&[]);
    ["x/1.csv", "x/2.csv", "x/3.csv"]
        .iter()
        .for_each(|name| folder.write(name, b"k,t\ncaf\xe9,1\n"));
    let path = folder.path().join("x");
    let opened = OpenedTable::open(&session(8, 1), path.to_str().unwrap(), &ReadOptions::new())
        .await
        .unwrap();
    let [guess] = &opened.guesses()[..] else {
        panic!("{:?}", opened.guesses())
    };
    assert!(guess.is_warning() && guess.file().ends_with("x/1.csv"));
    assert!(
        guess
            .to_string()
            .ends_with("name the right one with `encoding`"),
        "{guess}"
    );
    assert!(
        folder
            .run("inspect x")
            .ok()
            .out
            .contains("warning: x/1.csv (and 2 more): the text is not all UTF-8")
    );
}

#[test]
fn an_unknown_column_comes_with_the_line_of_the_header() {
    let folder = Folder::new(&[
        ("a.csv", "Report\nx,y\nk,t\na,1\n"),
        ("b.csv", "k,t\na,1\n"),
    ]);
    let words = ["a.csv: line 2 is taken as the header", "--skip-lines"];
    let ran = folder.run("window a.csv b.csv --time t --within 1 --quiet");
    assert!(!ran.err.contains("b.csv"), "{}", ran.err);
    ran.fails(2, &words);
    folder
        .run("sql --table a=a.csv 'SELECT t FROM a'")
        .fails(2, &words);
    let live = folder.feed("window - b.csv --time t --within 1 --sorted", "x,y\na,1\n");
    live.fails(2, &["standard input: line 1 is taken as the header"]);
}

#[test]
fn a_comment_among_the_rows_is_a_warning() {
    let text = "k,t\na,1\n##promo,2\n# 5,3\n#odd\nb,4\n";
    tells(
        text,
        "warning",
        &["3 lines", "line 3: '##promo,2'"],
        "--comment '#'",
    );

    let folder = Folder::new(&[("b.csv", "k,t\na,1\n")]);
    let live = folder
        .feed("window - b.csv --time t --within 1 --sorted --quiet", text)
        .ok();
    assert!(
        live.err.contains("standard input: 3 lines are skipped") && live.err.lines().count() == 1,
        "{}",
        live.err
    );
}

#[test]
fn a_guessed_header_is_told() {
    tells(
        "a,1\nb,2\n",
        "note",
        &["line 1 is taken as a row"],
        "--columns k,t",
    );
    tells("# k t\na 1\n", "note", &["comment on line 1"], "--header");
    tells(
        "a,unknown,5\nb,2,6\n",
        "warning",
        &["line 1", "'a,unknown,5'"],
        "--no-header",
    );
    assert!(told("a,x\nb,y\n", "--columns k,v --quiet")[0].contains("though it could be a row"));
}

#[test]
fn an_overflow_of_decimals_names_floats() {
    let folder = Folder::new(&[("a.csv", "x\n123456789.123456789012\n")]);
    let query = "sql --table a=a.csv 'SELECT x * 1000000000000000000 * 1000000000000 AS y FROM a'";
    folder.run(query).fails(1, &["a.csv", "--floats"]);
    assert_eq!(
        folder.run(&format!("{query} --floats")).rows(),
        ["1.234567891234568e38"]
    );
}

#[test]
fn two_columns_at_the_top_are_the_table_if_they_have_the_time() {
    let folder = Folder::new(&[("a.csv", "k,t\na,1\nb,2\n\nx,y,z\n1,2,3\n")]);
    folder
        .run("window a.csv a.csv --time t --within 0")
        .fails(1, &["line 5", "a second table"]);
    assert!(
        folder
            .run("window a.csv a.csv --time x --within 0 --quiet")
            .ok()
            .err
            .contains("3 lines are skipped")
    );
}

#[test]
fn skipped_lines_dates_and_decimal_signs_have_their_flags() {
    tells(
        "Statement\nMarch\n\nk,t\na,1\n",
        "note",
        &["2 lines", "line 1: 'Statement'"],
        "--skip-lines 3",
    );
    tells(
        "t\n27.03.2026\n",
        "note",
        &["'27.03.2026' in column 't'", "day first"],
        "--time-format day-first",
    );
    tells(
        "price;weight\n12,50;1.500\n",
        "note",
        &["decimal comma"],
        "--decimal ,",
    );
    assert_eq!(told("% note\nk,t\n% more\na,1\n", "--comment %"), [""; 0]);
    assert!(told("price,weight\n\"12,50\",1.500\n", "--quiet")[0].contains("column 'weight'"));
}
