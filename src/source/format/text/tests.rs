//! Text as people save it.

use chrono::{DateTime, NaiveDateTime};
use fastrand::Rng;

use crate::support::files::{Files, read};
use crate::support::random::pick;
use crate::support::tables::{plan_of, query, session};
use crate::{ClockChange, ReadOptions, open_table};

/// Rows of cells, saved in a random dialect.
fn saved(rng: &mut Rng, rows: &[Vec<String>]) -> Vec<u8> {
    let delimiter = pick(rng, &[",", ";", "\t", "|", "  "]);
    let newline = pick(rng, &["\n", "\r\n", "\r"]);
    let (padding, quotes_all) = (pick(rng, &["", "", " "]), rng.u8(0..4) == 0);
    let trailing = if delimiter != "  " && rng.u8(0..4) == 0 {
        delimiter
    } else {
        ""
    };
    let cell = |cell: &String| match quotes_all
        || cell.contains([',', ';', '\t', '|', '"', '\n'])
        || (delimiter == "  " && (cell.is_empty() || cell.contains(' ')))
    {
        true => format!("{padding}\"{}\"{padding}", cell.replace('"', "\"\"")),
        false => format!("{padding}{cell}{padding}"),
    };
    let mut lines: Vec<String> = rows
        .iter()
        .map(|row| row.iter().map(cell).collect::<Vec<_>>().join(delimiter) + trailing)
        .collect();
    match rng.u8(0..6) {
        0 => lines[0] = format!("Statement of March{newline}{newline}{}", lines[0]),
        1 => lines[0] = format!("# exported, by hand{newline}{}", lines[0]),
        2 => lines[0] = format!("# it's a log{newline}# {}", lines[0]),
        3 if delimiter != "  " => lines.insert(0, format!("sep={delimiter}")),
        4 => lines.insert(2, delimiter.repeat(2)),
        _ => {}
    }
    let text = lines.join(newline) + pick(rng, &["", newline]);
    match rng.u8(0..5) {
        0 => format!("\u{feff}{text}").into(),
        1 => format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        2 => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        3 => encoding_rs::WINDOWS_1252.encode(&text).0.into(),
        _ => text.into(),
    }
}

#[tokio::test]
async fn random_tables_in_random_dialects_read_back() {
    let words = [
        "Zürich",
        "NA",
        "007",
        "a, b",
        "x;y",
        "say \"hi\"",
        "two\nlines",
        "12345678901234567890123",
        "5 €",
        "plain",
        "",
    ];
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut rows = vec![["key", "t", "n", "note"].map(String::from).to_vec()];
        for _ in 0..pick(rng, &[2, 5, 40]) {
            let time = DateTime::from_timestamp(rng.i64(0..2_000_000_000), 0)
                .unwrap()
                .format("%Y-%m-%dT%H:%M:%S");
            rows.push(vec![
                format!("k{}", rng.u8(..)),
                time.to_string(),
                rng.i32(..).to_string(),
                pick(rng, &words).into(),
            ]);
        }
        rows[1][3] = "text".into();
        let bytes = saved(rng, &rows);
        let expected: Vec<String> = rows
            .iter()
            .map(|row| {
                row.iter()
                    .map(|cell| if cell.is_empty() { "NULL" } else { cell })
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .collect();
        let found = read(&bytes, &ReadOptions::new())
            .await
            .map_err(|error| error.to_string());
        assert_eq!(
            found,
            Ok(expected),
            "seed {seed}: {:?}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[tokio::test]
async fn random_bytes_never_panic() {
    let mut rng = Rng::with_seed(1);
    let pieces = [
        "\"",
        ",",
        ";",
        " ",
        "\n",
        "\r",
        "#",
        "1",
        "2026-01-01",
        ":",
        ".",
        "/",
        "{",
        "}",
        "\"t\":",
        "sep=",
        "é",
        "e",
        "-",
        "\t",
        "Mar",
    ];
    for round in 0..3000 {
        let mut bytes: Vec<u8> = (0..rng.usize(0..30))
            .flat_map(|_| pick(&mut rng, &pieces).bytes())
            .collect();
        bytes.extend((0..if round % 3 == 0 { 6 } else { 0 }).map(|_| rng.u8(..)));
        let error = read(&bytes, &ReadOptions::new())
            .await
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default();
        assert!(
            !error.contains("has failed") && !error.contains("Arrow error"),
            "{:?}: {error}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[tokio::test]
async fn the_flights_give_their_pairs_however_they_are_saved() {
    let patterns = [
        "%d.%m.%Y %H:%M",
        "%m/%d/%Y %-I:%M %p",
        "%d/%m/%y %H:%M",
        "%-d %B %Y %H:%M",
        "%b %d, %Y %I:%M:%S %p",
        "[%d/%b/%Y:%H:%M:%S +0000]",
        "%Y%m%d %H:%M:%S.000",
    ];
    for (seed, pattern) in patterns.into_iter().cycle().take(14).enumerate() {
        let folder = Files::new(&[]);
        let ctx = session(8192, 2);
        let rng = &mut Rng::with_seed(seed as u64);
        for name in ["jfk", "lga"] {
            let cell = |cell: &str| {
                NaiveDateTime::parse_from_str(cell, "%Y-%m-%dT%H:%M:%SZ")
                    .map_or(cell.to_owned(), |time| time.format(pattern).to_string())
            };
            let rows: Vec<Vec<String>> =
                std::fs::read_to_string(format!("data/flights/{name}.csv"))
                    .unwrap()
                    .lines()
                    .map(|line| line.split(',').map(cell).collect())
                    .collect();
            folder.write(name, saved(rng, &rows));
            ctx.register_table(
                name,
                open_table(
                    &ctx,
                    folder.path().join(name).to_str().unwrap(),
                    &ReadOptions::new(),
                )
                .await
                .unwrap(),
            )
            .unwrap();
        }
        let sql = "SELECT count(*) FROM window_join(jfk, lga, key => 'DEST', time => 'scheduled', within => '15m')";
        assert_eq!(query(&ctx, sql).await, ["690"], "{pattern}");
    }
}

#[tokio::test]
async fn types_rest_on_every_cell_and_options_override_every_guess() {
    let plain = ReadOptions::new;
    for (text, options, expected) in [
        ("k,n\nNA,NA\nDE,2\n", plain(), "k n/NA NULL/DE 2"),
        ("k;n\na;1.234,5\nb;-7\n", plain(), "k n/a 1234.5/b -7.0"),
        ("k,n\na,\"1,234\"\n", plain(), "k n/a 1,234"),
        ("k,n\na,\"1,234\"\n", plain().decimal('.'), "k n/a 1234"),
        ("p;w\n12,5;1.500\n", plain(), "p w/12.5 1500"),
        ("p,n\n2.5,\"1,234\"\n", plain(), "p n/2.5 1234"),
        (
            "ip;p\n192.168.202.254;1,5\n",
            plain(),
            "ip p/192.168.202.254 1.5",
        ),
        (
            "n,x\n1,-0.0\n2,0.10\n",
            plain().floats(true),
            "n x/1 -0.0/2 0.1",
        ),
        (
            "x\n$12.50\n\"($8,009.75)\"\n-£1\n3-\n",
            plain().schema("x DECIMAL(9, 2)"),
            "x/12.50/-8009.75/-1.00/-3.00",
        ),
        (
            "k;x\na;1.200 €\nb;(1 000,5)\n",
            plain().schema("x DOUBLE"),
            "k x/a 1200.0/b -1000.5",
        ),
        ("a,1\nb,2\n", plain(), "column_1 column_2/a 1/b 2"),
        (
            "a,b\nc,d\n",
            plain().header(false).columns(["x", "y"]),
            "x y/a b/c d",
        ),
        (
            "k t v\na 3/27/2026 1:05 PM x\n",
            plain(),
            "k t v/a 2026-03-27T13:05:00 x",
        ),
        (
            "day clock\n2026-03-27 13:05\n",
            plain(),
            "day clock/2026-03-27 13:05:00",
        ),
        (
            "::1 [27/Mar/2026:14:05:00 +0100] \"GET /\"\n",
            plain(),
            "column_1 column_2 column_3/::1 2026-03-27T13:05:00Z GET /",
        ),
        ("2025,2026\n1,2\n", plain().header(true), "2025 2026/1 2"),
        (
            "Account;123\nFrom;01.03.2026\n\nk;t;v\na;1;x\n",
            plain(),
            "k t v/a 1 x",
        ),
        ("x,y\nk,t\na,1\n", plain().skip_lines(1), "k t/a 1"),
        ("k,t\n#12,1\n# note\n#odd\nb,2\n", plain(), "k t/#12 1/b 2"),
        ("k,t\n%a,1\nb,2\n", plain().comment("%"), "k t/b 2"),
        (
            "k:t\n\"a:1\n",
            plain().delimiter(':').quote("none"),
            "k t/\"a 1",
        ),
        ("k,t,v\na,1\n", plain().short_rows(true), "k t v/a 1 NULL"),
        (
            "k,t\n7,1\n",
            plain().schema("k TEXT, t DOUBLE"),
            "k t/7 1.0",
        ),
        ("k,t\né,1\n", plain().encoding("windows-1252"), "k t/Ã© 1"),
        (
            "t\n03/04/2026\n",
            plain().time_format("month-first"),
            "t/2026-03-04",
        ),
        (
            "t\n03/04/2026\n13/04/2026\n",
            plain(),
            "t/2026-04-03/2026-04-13",
        ),
        (
            "t\n2026|100 07h\n",
            plain().delimiter(',').time_format("%Y|%j %Hh"),
            "t/2026-04-10T07:00:00",
        ),
        ("t\n9:05:00.5 PM\n", plain(), "t/21:05:00.500"),
        (
            "t\n2026-10-25 02:30\n",
            plain()
                .timezone("Europe/Berlin")
                .clock_change(ClockChange::Later),
            "t/2026-10-25T02:30:00+01:00",
        ),
        (
            "t\n2026-03-29 02:30\n",
            plain()
                .timezone("Europe/Berlin")
                .clock_change(ClockChange::Earlier),
            "t/2026-03-29T01:30:00+01:00",
        ),
        (
            "{\"k\": \"1\", \"t\": 0.10}\n\n{\"v\": [1], \"t\": null}\n",
            plain(),
            "k t v/1 0.10 NULL/NULL NULL [1]",
        ),
    ] {
        assert_eq!(
            read(text, &options).await.unwrap().join("/"),
            expected,
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_file_found_in_time_order_streams() {
    let ctx = session(8192, 2);
    ctx.register_table(
        "f",
        open_table(&ctx, "data/flights/jfk.csv", &ReadOptions::new())
            .await
            .unwrap(),
    )
    .unwrap();
    let plan = plan_of(
        &ctx,
        "SELECT * FROM temporal_join(f, f, a_time => 'departed', b_time => 'scheduled')",
    )
    .await;
    assert!(
        plan.contains("A=[stream, order checked") && plan.contains("B=[sort]"),
        "{plan}"
    );
}

#[tokio::test]
async fn past_a_limit_a_file_is_refused() {
    let wide = (0..20_001)
        .map(|n| format!("c{n}"))
        .collect::<Vec<_>>()
        .join(",");
    assert!(
        read(wide, &ReadOptions::new())
            .await
            .unwrap_err()
            .to_string()
            .contains("limit of 20000")
    );
    let endless = "{\"t\": 1}\n".to_owned() + &"x".repeat(140 << 20);
    assert!(
        read(endless, &ReadOptions::new())
            .await
            .unwrap_err()
            .to_string()
            .contains("line 2: the row is longer than the limit")
    );
}

#[tokio::test]
async fn a_block_further_down_does_not_displace_the_table() {
    let notes = "\nNotes,unit,source,since\n".to_owned() + &"rain,mm,gauge,1990\n".repeat(40);
    for table in [
        "t,v\n2026-03-01,a\n2026-03-02,b\n",
        "k,t,v\na,1,x\nb,2,y\n",
        "1,x\n2,y\n3,z\n",
    ] {
        let error = read(format!("{table}{notes}"), &ReadOptions::new())
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("line 5: 'Notes,unit,source,since' has 4 cells"),
            "{error}"
        );
    }
    let spaced = read("t,v\n1 2 3,a\n4 5 6,b\n", &ReadOptions::new())
        .await
        .unwrap();
    assert_eq!(spaced, ["t v", "1 2 3 a", "4 5 6 b"]);
}

#[tokio::test]
async fn a_fields_line_is_the_header() {
    for text in [
        "#separator \\x09\n#fields\tt\tv\n#types\ttime\tstring\n1\ta\n#close\t2026-03-01\n",
        "#Version: 1.0\r\n#Fields: t v\r\n#Fields: t v\r\n1 a\r\n",
        "#Version: 1.0\n#Fields: t v\n1\ta\n",
        "#Fields: t,v\n1,a\n",
    ] {
        assert_eq!(
            read(text, &ReadOptions::new()).await.unwrap(),
            ["t v", "1 a"],
            "{text}"
        );
    }
    let changed = read(
        "#Fields: t v\n1 a\n#Fields: v t\nb 2\n",
        &ReadOptions::new(),
    )
    .await;
    assert!(
        changed
            .unwrap_err()
            .to_string()
            .contains("line 3: the fields change")
    );
}

#[tokio::test]
async fn two_quotes_are_null_unless_declared_text_is_quoted_sparingly() {
    let text = || ReadOptions::new().schema("v TEXT");
    for (file, options, expected) in [
        ("n\n1\n\"\"\n\n3\n", ReadOptions::new(), "n/1/NULL/3"),
        ("v\n\"\"\n", text(), "v/NULL"),
        ("n,v\n1,\"\"\n", ReadOptions::new(), "n v/1 NULL"),
        ("n,v\n1,\"\"\n,\"\"\n2,\n", text(), "n v/1 /NULL /2 NULL"),
        ("n,v\n\"1\",\"\"\n\"\",\"\"\n", text(), "n v/1 NULL"),
    ] {
        assert_eq!(
            read(file, &options).await.unwrap().join("/"),
            expected,
            "{file}"
        );
    }
}

#[tokio::test]
async fn endless_comments_are_refused_and_can_be_skipped() {
    for line in ["# note\n", ",,,\n"] {
        let text = line.repeat(150_000) + "k,t\na,1\n";
        let error = read(&text, &ReadOptions::new())
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("limit of 100000 lines") && error.contains("`skip_lines`"),
            "{error}"
        );
        assert_eq!(
            read(&text, &ReadOptions::new().skip_lines(150_000))
                .await
                .unwrap(),
            ["k t", "a 1"]
        );
    }
}

/// Padding before a quote keeps a row out of every block, and changes nothing else.
#[tokio::test]
async fn blocks_of_rows_read_as_the_rows_do_one_by_one() {
    let columns: [&[&str]; 4] = [
        &["k1", "a rather long key", "N/A", "", "007"],
        &[
            "2026-03-01T10:00:00",
            "2026-03-01 10:00:00.123456789",
            "2024-02-29T23:59:59.5",
            "NA",
            "2026-02-30T00:00:00",
        ],
        &["5", "-1234567890123456789", "0", "", "1.50", "pending"],
        &["true", "false", "", "-", "x"],
    ];
    let mut failures = 0;
    for seed in 0..45 {
        let rng = &mut Rng::with_seed(seed);
        let rarity = pick(rng, &[3, 300, 3000]);
        let mut cell = |cells: &[&'static str]| match rng.usize(..rarity) {
            0 => pick(rng, cells),
            _ => pick(rng, &cells[..2]),
        };
        let rows = Vec::from_iter((0..600).map(|_| columns.map(&mut cell)));
        let options = match seed % 3 {
            0 => ReadOptions::new(),
            1 => ReadOptions::new().schema("t TIMESTAMP, n BIGINT"),
            _ => ReadOptions::new().null("pending,x"),
        };
        let mut both = Vec::new();
        for padding in ["", " "] {
            let line =
                |[key, t, n, flag]: &[&str; 4]| format!("{padding}\"row\",{key},{t},{n},{flag}\n");
            let text = String::from_iter(rows.iter().map(line));
            let read = read(format!("kind,key,t,n,flag\n{text}"), &options).await;
            both.push(
                read.map_err(|error| error.to_string().split_once(", line").unwrap().1.to_owned()),
            );
        }
        assert_eq!(both[0], both[1], "seed {seed}");
        failures += usize::from(both[0].is_err());
    }
    assert!((3..=15).contains(&failures), "{failures}");
}
