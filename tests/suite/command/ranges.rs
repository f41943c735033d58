//! What only the command has for ranges and calendars: files of holidays, its notes, and jobs.

use crate::process::Folder;
use crate::support::tables::sorted;

const SETTLEMENT: &str = "window a.csv b.csv --time t --lower 0 --upper 2bd";
const TRADES: [(&str, &str); 2] = [("a.csv", "t\n2026-04-02\n"), ("b.csv", "t\n2026-04-08\n")];

#[test]
fn a_file_of_holidays_as_people_save_it_is_the_list_of_its_dates() {
    let folder = Folder::new(&TRADES);
    let pairs = |holidays: &str| folder.run(&format!("{SETTLEMENT} {holidays}")).rows().len();
    assert_eq!(pairs("--holidays 2026-04-03"), 0);
    assert_eq!(pairs("--holidays 2026-04-03,2026-04-06"), 1);
    assert_eq!(pairs("--holidays 2026-04-03 --holidays 2026-04-06"), 1);

    let utf16: Vec<u8> = "\u{feff}2026-04-03\r\n2026-04-06"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for text in [
        &b"2026-04-03\n2026-04-06\n"[..],
        b"\xef\xbb\xbfdate;name\r\n\"2026-04-03\";Good Friday\r\n;\r\n2026-04-06;Lundi de P\xe2ques",
        b"# Easter 2026\r\rGood Friday\t2026-04-03 00:00:00\r 2026-04-06  # and 2026-04-05 is a Sunday\r",
        &utf16,
    ] {
        folder.write("days.txt", text);
        assert_eq!(pairs("--holidays days.txt"), 1, "{}", text.escape_ascii());
    }

    for (text, words) in [
        (
            "2026-04-03\n06.04.2026\n",
            "line 2: '06.04.2026' has no date",
        ),
        (
            "2026-04-03\nEaster Monday\n",
            "line 2: 'Easter Monday' has no date",
        ),
        (
            "2026-04-03 to 2026-04-06\n",
            "line 1: '2026-04-03 to 2026-04-06' has several dates",
        ),
        ("", "has no dates"),
        ("date,name\n", "has no dates"),
    ] {
        folder.write("days.txt", text);
        folder
            .run(&format!("{SETTLEMENT} --holidays days.txt"))
            .fails(1, &["days.txt", words]);
    }
    folder
        .run(&format!("{SETTLEMENT} --holidays 06.04.2026"))
        .fails(2, &["--holidays", "like 2026-12-25"]);
    folder.write("days.csv", "2026-04-03\n");
    folder
        .run(&format!("{SETTLEMENT} --holidays days.csv -o days.csv"))
        .fails(2, &["overwrite"]);
}

#[test]
fn a_bad_time_is_not_blamed_on_an_expression_that_reads_the_overlap() {
    let folder = Folder::new(&[("a.csv", "t,until\nsoon,2\n"), ("b.csv", "t,until\n1,2\n")]);
    folder
        .run("aggregate a.csv b.csv --time t --end until --overlap shared --aggregates 'sum(shared) AS total'")
        .fails(1, &["error: a.csv, line 2"]);
}

#[test]
fn a_word_for_an_open_end_gets_advice_that_works() {
    for rows in [
        "2026-03-01,2026-03-02\n2026-03-05,ongoing",
        "1,2\n5,ongoing",
    ] {
        let folder = Folder::new(&[("a.csv", &format!("t,until\n{rows}\n"))]);
        let join = "interval a.csv a.csv --time t --end until";
        folder
            .run(join)
            .fails(1, &["line 3", "'ongoing'", "has no end, list it in --null"]);
        assert_eq!(
            folder.run(&format!("{join} --null ongoing")).rows().len(),
            2
        );
    }
}

#[test]
fn what_may_surprise_is_told() {
    let folder = Folder::new(&[
        (
            "zoned.csv",
            "t,until\n2026-03-01T12:00:00Z,2026-03-01T11:00:00Z\n",
        ),
        (
            "mixed.csv",
            "t,until\n2026-03-01,2026-03-02\n2026-03-01,2026-03-02 12:00\n",
        ),
    ]);
    for (file, options, words) in [
        (
            "zoned",
            "--within 1cd",
            "follow the days of UTC; for local days, give --window-zone",
        ),
        (
            "zoned",
            "--within 1d --window-zone Europe/Berlin",
            "--window-zone changes nothing",
        ),
        (
            "zoned",
            "--within 1d --holidays 2026-03-02",
            "--holidays changes nothing",
        ),
        (
            "zoned",
            "--end until",
            "the rows of A end before they start",
        ),
        (
            "mixed",
            "--end until --end-inclusive -q",
            "a date in it ends its range at that day's start",
        ),
    ] {
        let told = folder
            .run(&format!(
                "interval {file}.csv {file}.csv --time t {options}"
            ))
            .ok()
            .err;
        assert!(told.contains(words), "{options}: {told}");
    }
    let told = folder
        .run("interval zoned.csv zoned.csv --time t --within 1cd --timezone Europe/Berlin")
        .ok()
        .err;
    assert!(!told.contains("note"), "{told}");
}

#[test]
fn an_included_date_is_the_whole_day_of_the_zone_in_a_file_and_in_a_job() {
    let folder = Folder::new(&[
        ("a.csv", "t,a\n2026-03-29 23:59,a1\n"),
        ("b.csv", "first,last,b\n2026-03-01,2026-03-29,b1\n"),
    ]);
    let join = "interval a.csv b.csv --a-time t --b-time first --b-end last --end-inclusive --timezone Europe/Berlin";
    let job = format!("{join} --sorted --checkpoint state -o out.csv");
    folder.run(&job).ok();
    folder.write(
        "a.csv",
        folder.read("a.csv") + "2026-03-30 00:00,a2\n2026-04-01 09:00,a3\n",
    );
    folder.write(
        "b.csv",
        folder.read("b.csv") + "2026-03-30,2026-03-30,b2\n2026-04-01,infinity,b3\n",
    );
    folder.run(&format!("{job} --finish")).ok();

    let pair = |row: &str| Vec::from_iter(row.split(',').filter(|cell| cell.len() == 2)).join(":");
    for text in [folder.read("out.csv"), folder.run(join).ok().out] {
        assert_eq!(
            sorted(text.lines().skip(1).map(pair).collect()),
            ["a1:b1", "a2:b2", "a3:b3"]
        );
    }
}

#[test]
fn a_job_goes_on_when_its_ends_widen() {
    let folder = Folder::new(&[
        ("a.csv", "t\n2026-03-01 12:00\n"),
        ("b.csv", "t,until\n2026-03-01 09:00,\n"),
    ]);
    let job = "aggregate a.csv b.csv --time t --b-end until --end-inclusive --aggregates 'count(*) AS n' --sorted --checkpoint state -o out.csv";
    for (a, b) in [
        ("", ""),
        ("2026-03-02 10:00\n", "2026-03-02 09:00,2026-03-02\n"),
        ("2026-03-03 10:00\n", "2026-03-03 09:00,2026-03-03 09:30\n"),
    ] {
        folder.write("a.csv", folder.read("a.csv") + a);
        folder.write("b.csv", folder.read("b.csv") + b);
        folder.run(job).ok();
    }
    folder.run(&format!("{job} --finish")).ok();
    let rows = folder.rows_in("out.csv");
    assert!(
        rows.contains(&"2026-03-03T10:00:00,1".to_owned()),
        "{rows:?}"
    );
}

#[test]
fn a_job_compares_its_ends_and_its_calendar_by_value() {
    let folder = Folder::new(&[
        ("a.csv", "t,x,y\n2026-04-02,2026-04-03,2026-04-04\n"),
        ("days", "2026-04-06\n2026-04-03\n"),
    ]);
    let run = |options: &str| {
        folder.run(&format!(
            "interval a.csv a.csv --time t --sorted --checkpoint state -o out.csv {options}"
        ))
    };
    run("--a-end x --b-end-expr y --lower -1y --upper 2bd --holidays days").ok();
    run("--end x --b-end-expr Y --lower -12mo --upper 2bd --holidays 2026-04-03,2026-04-06").ok();
    for (options, changed) in [
        (
            "--a-end y --b-end-expr y --lower -1y --upper 2bd --holidays days",
            "--a-end",
        ),
        (
            "--a-end x --b-end-expr x --lower -1y --upper 2bd --holidays days",
            "--b-end-expr",
        ),
        (
            "--a-end x --b-end-expr y --lower -1y --upper 2cd --holidays days",
            "--upper",
        ),
        (
            "--a-end x --b-end-expr y --lower -1y --upper 2bd --holidays 2026-04-03",
            "--holidays",
        ),
        (
            "--a-end x --b-end-expr y --lower -1y --upper 2bd --holidays days --end-inclusive",
            "--end-inclusive",
        ),
    ] {
        run(options).fails(2, &["have changed", changed]);
    }
}
