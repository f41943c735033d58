//! Some work is done only now and then, or in bulk, which takes more rows to reach than the model can check.

use crate::process::Folder;
use crate::support::tables::sorted;

/// Two files in time order, with common and rare keys.
fn long_files() -> Folder {
    let (mut rng, folder) = (fastrand::Rng::with_seed(8), Folder::new(&[]));
    for name in ["a.csv", "b.csv"] {
        let row = |n: u32| format!("{},{},{n}\n", rng.u32(1..40).pow(2) / 9, n / 2 * 3);
        folder.write(
            name,
            format!("key,t,n\n{}", String::from_iter((0..9000).map(row))),
        );
    }
    folder
}

/// A condition that always holds takes another way through the engine to the same rows.
#[test]
fn the_rows_and_their_order_do_not_depend_on_the_batches() {
    let folder = long_files();
    for join in [
        "window --lower -20 --upper 90",
        "window --lower -90 --upper -20",
        "window --lower -60 --upper 20 --policy closest_first",
        "window --lower 10 --upper 60 --policy closest_first",
        "temporal --direction nearest --tolerance 70",
    ] {
        let rows = |flags: &str| {
            folder
                .run(&format!(
                    "{join} a.csv b.csv --key key --time t --sorted --how full {flags}"
                ))
                .rows()
        };
        let usual = rows("");
        assert!(usual == rows("--batch-size 77 --threads 1"), "{join}");
        assert!(sorted(usual) == sorted(rows("--condition true")), "{join}");
    }
}

/// A live join above this one takes its `lateness` from these limits.
#[test]
fn no_row_leaves_further_behind_than_its_window() {
    let folder = long_files();
    for (join, limits) in [
        ("window --lower -20 --upper 30", [30, 30]),
        ("window --lower -30 --upper -20", [30, 30]),
        ("window --within 20 --condition true", [20, 20]),
        ("interval --lower -20 --upper 30", [30, 30]),
        ("tumbling --size 20", [20, 20]),
        ("temporal --tolerance 20", [0, 20]),
        ("temporal --direction forward --tolerance 20", [20, 60]),
        ("temporal --direction nearest --tolerance 20", [20, 60]),
    ] {
        let command = format!("{join} a.csv b.csv --key key --time t --sorted --how full");
        let rows = folder.run(&command).rows();
        for (column, limit) in [1, 3].into_iter().zip(limits) {
            let time = |row: &String| row.split(',').nth(column)?.parse::<i64>().ok();
            let mut latest = 0;
            for time in rows.iter().filter_map(time) {
                assert!(latest - time <= limit, "{join}: {time} after {latest}");
                latest = latest.max(time);
            }
            assert_eq!(latest, 4499 * 3, "{join}");
        }
    }
}

#[test]
fn text_that_repeats_only_at_first_is_sorted_whole() {
    let text = |t: &str| {
        format!(
            "arrow_cast(CASE WHEN {t} % 7 > 0 THEN 'text number ' || ({t} % CASE WHEN {t} < 20000 THEN 5 ELSE 99999 END) END, 'Utf8View')"
        )
    };
    let query = format!(
        "SELECT count(*), sum((text IS NOT DISTINCT FROM {})::int) FROM temporal_join(\
         (SELECT value AS n, value * 7919 % 60000 AS t, {} AS text FROM range(60000)), (SELECT 0 AS t), time => 't')",
        text("n"),
        text("value")
    );
    for flags in ["", "--memory-limit 4M"] {
        let ran = Folder::new(&[]).run(&format!("sql {flags} \"{query}\""));
        assert_eq!(ran.rows(), ["60000,60000"]);
    }
}
