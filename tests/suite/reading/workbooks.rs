//! Workbooks, read by the rules for text.

use std::io::Write;

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook};

use crate::process::Folder;

/// A statement with a title, which starts in the second column.
fn statement() -> Workbook {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().set_name("March").unwrap();
    let styled = |pattern: &str| Format::new().set_num_format(pattern);
    sheet
        .write(0, 1, "Statement")
        .unwrap()
        .write_row(2, 1, ["key", "t", "day", "clock", "amount", "note"])
        .unwrap();
    for (row, key, time, amount, note) in [
        (3, "007", "2026-03-01 12:00:01", 0.1 + 0.2, "two\nlines"),
        (5, "# 8", "2026-03-02 00:00:00", -1234.5, "\"x\", y"),
    ] {
        let time_cell = |text: &str| ExcelDateTime::parse_from_str(text).unwrap();
        sheet
            .write(row, 1, key)
            .unwrap()
            .write(row, 5, amount)
            .unwrap()
            .write(row, 6, note)
            .unwrap();
        sheet
            .write_with_format(row, 2, time_cell(time), &styled("d/m/yy h:mm"))
            .unwrap();
        sheet
            .write_with_format(row, 3, time_cell(&time[..10]), &styled("mm-dd-yy"))
            .unwrap();
        sheet
            .write_with_format(row, 4, time_cell(&time[11..]), &styled("h:mm"))
            .unwrap();
    }
    book
}

#[test]
fn a_sheet_is_read_like_text_with_its_dates_as_times() {
    let folder = Folder::new(&[(
        "b.csv",
        "key,t\n007,2026-03-01 12:00:01\n# note\n\"# 8\",2026-03-02 00:00:00\n",
    )]);
    folder.write("a.xlsx", statement().save_to_buffer().unwrap());
    let ran = folder.run("sql --table a=a.xlsx 'FROM a'").ok();
    assert_eq!(
        ran.out,
        "key,t,day,clock,amount,note\n007,2026-03-01T12:00:01,2026-03-01,12:00:01,0.3,\"two\nlines\"\n\
         \"# 8\",2026-03-02T00:00:00,2026-03-02,00:00:00,-1234.5,\"\"\"x\"\", y\"\n"
    );
    assert!(
        ran.err
            .starts_with("note: a.xlsx: 1 line is skipped above the table, from line 1"),
        "{}",
        ran.err
    );
    for time in [
        "--time t",
        "--a-time day --a-time clock --b-time t",
        "--time t --a-skip-lines 2",
    ] {
        assert!(
            folder
                .run(&format!("window a.xlsx b.csv --key key --within 0s {time}"))
                .ok()
                .err
                .contains("2 pairs")
        );
    }
    folder
        .run("window a.xlsx b.csv --a-time note --b-time t --within 0s")
        .fails(1, &["a.xlsx, line 4, column 'note'"]);
}

#[test]
fn the_choice_of_a_sheet_is_told() {
    let (folder, mut book) = (Folder::new(&[]), statement());
    book.add_worksheet()
        .set_name("April")
        .unwrap()
        .write_column(0, 0, ["t", "7"])
        .unwrap();
    book.add_worksheet().set_name("Blank").unwrap();
    folder.write("a.xlsx", book.save_to_buffer().unwrap());
    let query = |flags| {
        folder.run(&format!(
            "sql --table a=a.xlsx --quiet 'SELECT t FROM a' {flags}"
        ))
    };
    assert!(
        query("").ok().err.contains(
            "the sheet 'March' is read, out of: March, April, Blank; pick one with --sheet"
        )
    );
    let april = query("--sheet april").ok();
    assert_eq!((april.out.as_str(), april.err.as_str()), ("t\n7\n", ""));
    query("--sheet May").fails(2, &["no sheet 'May'", "March, April"]);
    query("--sheet Blank").fails(1, &["'Blank'", "is empty"]);
}

#[test]
fn other_archives_and_those_past_the_limit_are_refused() {
    let folder = Folder::new(&[]);
    for (name, mebibytes) in [("small.zip", 1), ("large.xlsx", 257)] {
        let mut archive =
            zip::ZipWriter::new(std::fs::File::create(folder.path().join(name)).unwrap());
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        archive.start_file("part", stored).unwrap();
        (0..mebibytes).for_each(|_| archive.write_all(&vec![b' '; 1 << 20]).unwrap());
        archive.finish().unwrap();
    }
    folder.write("old.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1");
    folder
        .run("inspect small.zip")
        .fails(1, &["no .xlsx workbook", "unpack it"]);
    folder
        .run("inspect large.xlsx")
        .fails(1, &["limit of 256 MiB"]);
    folder
        .run("inspect old.xls")
        .fails(1, &["save it as .xlsx"]);
}

#[test]
fn a_sheet_is_read_as_it_is_shown() {
    let (mut book, plain) = (Workbook::new(), Format::new());
    let sheet = book.add_worksheet();
    for (first, last, text) in [
        ((0, 0), (0, 3), "Report"),
        ((1, 0), (2, 0), "region"),
        ((1, 1), (1, 2), "first quarter"),
        ((1, 3), (2, 3), "note"),
        ((3, 0), (4, 0), "north"),
        ((5, 2), (5, 3), "closed"),
    ] {
        sheet
            .merge_range(first.0, first.1, last.0, last.1, text, &plain)
            .unwrap();
    }
    sheet
        .write_row(2, 1, ["zip", "share"])
        .unwrap()
        .write(5, 0, "south")
        .unwrap();
    for (row, zip) in [(3, 2134), (4, 90210), (5, 501)] {
        sheet
            .write_with_format(row, 1, zip, &Format::new().set_num_format("00000"))
            .unwrap();
    }
    sheet
        .write(3, 2, Formula::new("=1/0").set_result("#DIV/0!"))
        .unwrap();
    sheet
        .write(4, 2, Formula::new("=1/2").set_result("0.5"))
        .unwrap();

    let folder = Folder::new(&[]);
    folder.write("a.xlsx", book.save_to_buffer().unwrap());
    let ran = folder.run("sql --table a=a.xlsx -q 'FROM a'").ok();
    assert_eq!(
        ran.out,
        "region,zip,share,note\nnorth,02134,,\nnorth,90210,0.5,\nsouth,00501,closed,closed\n"
    );
    assert!(
        ran.err
            .contains("warning: a.xlsx: an error is read as NULL, in 1 cell from #DIV/0! in C4"),
        "{}",
        ran.err
    );
}

#[test]
fn a_formula_that_was_never_computed_is_an_error() {
    let mut book = Workbook::new();
    let sheet = book
        .add_worksheet()
        .write_row(0, 0, ["t", "twice"])
        .unwrap();
    sheet
        .write(1, 0, 3)
        .unwrap()
        .write(1, 1, Formula::new("=A2*2"))
        .unwrap();
    let folder = Folder::new(&[]);
    folder.write("a.xlsx", book.save_to_buffer().unwrap());
    folder
        .run("inspect a.xlsx")
        .fails(1, &["a.xlsx, cell B2", "never computed", "save it"]);
}
