//! Sheets as they are shown, and files that are no workbooks.

use std::io::Write;

use rust_xlsxwriter::{Format, Formula, Workbook};

use crate::ReadOptions;
use crate::support::files::{Files, read};

#[tokio::test]
async fn other_archives_and_those_past_the_limit_are_refused() {
    let folder = Files::new(&[]);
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
        .refuses("small.zip", &["no .xlsx workbook", "unpack it"])
        .await;
    folder.refuses("large.xlsx", &["limit of 256 MiB"]).await;
    folder.refuses("old.xls", &["save it as .xlsx"]).await;
}

#[tokio::test]
async fn a_sheet_is_read_as_it_is_shown() {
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

    let folder = Files::new(&[]);
    folder.write("a.xlsx", book.save_to_buffer().unwrap());
    let expected = [
        "region zip share note",
        "north 02134 NULL NULL",
        "north 90210 0.5 NULL",
        "south 00501 closed closed",
    ];
    let bytes = book.save_to_buffer().unwrap();
    assert_eq!(read(bytes, &ReadOptions::new()).await.unwrap(), expected);
    let guesses = folder.guesses("a.xlsx", &ReadOptions::new()).await;
    let words = "an error is read as NULL, in 1 cell from #DIV/0! in C4";
    assert!(
        guesses
            .iter()
            .any(|guess| guess.is_warning() && guess.to_string().contains(words)),
        "{guesses:?}"
    );
}

#[tokio::test]
async fn a_formula_that_was_never_computed_is_an_error() {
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
    let folder = Files::new(&[]);
    folder.write("a.xlsx", book.save_to_buffer().unwrap());
    folder
        .refuses("a.xlsx", &["a.xlsx, cell B2", "never computed", "save it"])
        .await;
}
