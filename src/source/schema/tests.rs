//! What inference guesses, it tells, and what conversion cannot read, it counts.

use crate::support::files::Files;
use crate::support::tables::session;
use crate::{OpenedTable, ReadOptions};

/// There is just one guess. It has these words and names the option, and with that option there is none.
async fn tells(text: impl AsRef<[u8]>, level: &str, words: &[&str], (option, value): (&str, &str)) {
    let folder = Files::new(&[]);
    folder.write("a.csv", text);
    let guesses = folder.guesses("a.csv", &ReadOptions::new()).await;
    let [guess] = &guesses[..] else {
        panic!("{guesses:?}")
    };
    assert_eq!(guess.is_warning(), level == "warning", "{guess}");
    assert!(guess.file().ends_with("a.csv"));
    let message = guess.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    assert!(message.contains(&format!("`{option}")), "{message}");

    let settled = ReadOptions::new().set(option, value).unwrap();
    assert!(
        folder.guesses("a.csv", &settled).await.is_empty(),
        "{message}"
    );
}

#[tokio::test]
async fn lines_above_the_table_are_a_note_unless_they_could_be_rows() {
    tells(
        "Statement\nMarch\n\nk,t\na,1\n",
        "note",
        &["2 lines", "line 1: 'Statement'"],
        ("skip_lines", "3"),
    )
    .await;
    tells(
        "# by hand\nk,t\na,1\n",
        "note",
        &["1 line"],
        ("skip_lines", "1"),
    )
    .await;
    tells(
        "Report\n# x,9\nk,t\na,1\n",
        "warning",
        &["2 lines", "line 2 could be a row: '# x,9'"],
        ("skip_lines", "2"),
    )
    .await;
    tells(
        "id,n\na,1\n\nk,t,v\nb,2,x\n",
        "warning",
        &["line 2 could be a row: 'a,1'"],
        ("skip_lines", "3"),
    )
    .await;
    tells(
        "# note\n".repeat(500) + "k,t\na,1\n",
        "note",
        &["500 lines"],
        ("skip_lines", "500"),
    )
    .await;
}

#[tokio::test]
async fn the_order_of_a_date_is_told() {
    tells(
        "t\n27.03.2026\n",
        "note",
        &["'27.03.2026' in column 't'", "day first"],
        ("time_format", "day-first"),
    )
    .await;
    tells(
        "t\n3/4/2026\n3/27/2026\n",
        "note",
        &["month first"],
        ("time_format", "month-first"),
    )
    .await;
    tells(
        "t\n03.04.2026\n",
        "warning",
        &["day first"],
        ("time_format", "day-first"),
    )
    .await;
    tells(
        "t\n23/05/11\n",
        "warning",
        &["year last"],
        ("time_format", "%y/%m/%d"),
    )
    .await;
    tells(
        "t\n23-MAY-11\n",
        "warning",
        &["year last"],
        ("time_format", "day-first"),
    )
    .await;
    tells(
        "t\n23/05/11\n23/05/99\n",
        "note",
        &["day first"],
        ("time_format", "day-first"),
    )
    .await;
}

#[tokio::test]
async fn the_decimal_sign_is_told() {
    tells(
        "price;weight\n12,50;1.500\n",
        "note",
        &["decimal comma"],
        ("decimal", ","),
    )
    .await;
    tells(
        "k;weight\na;1.500\n",
        "warning",
        &["'1.500' in column 'weight'", "decimal point"],
        ("decimal", "."),
    )
    .await;
    tells(
        "k;weight\na;1,500\n",
        "warning",
        &["decimal comma", "no cell proves"],
        ("decimal", ","),
    )
    .await;
    tells(
        "price;lat\n12,50;52.52\n",
        "warning",
        &["column 'lat' has points"],
        ("decimal", ","),
    )
    .await;
    tells(
        "k,version\na,1.200.300\n",
        "warning",
        &["no cell proves"],
        ("decimal", "."),
    )
    .await;
}

#[tokio::test]
async fn bad_rows_are_appended_and_counted() {
    let folder = Files::new(&[("a.csv", "t,n\n1,1\n2\n")]);
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let ctx = session(8192, 1);
    for runs in 1..=2 {
        let options = ReadOptions::new().bad_rows(path("bad.jsonl"));
        let opened = OpenedTable::open(&ctx, &path("a.csv"), &options)
            .await
            .unwrap();
        let entries = std::fs::read_to_string(path("bad.jsonl")).unwrap();
        let raw = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["raw"].clone();
        assert_eq!(opened.bad_rows(), 1);
        assert_eq!(Vec::from_iter(entries.lines().map(raw)), vec!["2"; runs]);
        assert_eq!(
            ctx.read_table(opened.table())
                .unwrap()
                .count()
                .await
                .unwrap(),
            1
        );
    }
    let onto_itself = OpenedTable::open(
        &ctx,
        &path("a.csv"),
        &ReadOptions::new().bad_rows(path("a.csv")),
    )
    .await;
    assert!(
        onto_itself
            .unwrap_err()
            .to_string()
            .contains("would overwrite the input")
    );
}
