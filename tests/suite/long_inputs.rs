//! Some work is done only now and then, or in bulk, which takes more rows to reach than the model can check.

use crate::process::Folder;
use crate::tables::sorted;

/// A condition that always holds takes another way through the engine to the same rows.
#[test]
fn the_rows_and_their_order_do_not_depend_on_the_batches() {
    let (mut rng, folder) = (fastrand::Rng::with_seed(8), Folder::new(&[]));
    for name in ["a.csv", "b.csv"] {
        let row = |n: u32| format!("{},{},{n}\n", rng.u32(1..40).pow(2) / 9, n / 2 * 3);
        folder.write(
            name,
            format!("key,t,n\n{}", String::from_iter((0..9000).map(row))),
        );
    }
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
