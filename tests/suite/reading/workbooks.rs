//! Workbooks, read by the rules for text.

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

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
