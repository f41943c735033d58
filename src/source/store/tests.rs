//! Which files a folder or a glob stands for.

use std::sync::Arc;

use crate::support::files::Files;
use crate::support::tables::session;

#[tokio::test]
async fn a_glob_passes_over_what_a_folder_does_unless_it_names_it() {
    let folder = Files::new(&[
        ("out/a/1.csv", "t\n1\n"),
        ("out/2.csv", "t\n2\n"),
        ("out/a/_temporary/0/3.csv", "t\n3\n"),
        ("out/_4.csv", "t\n4\n"),
        ("out/.5.csv", "t\n5\n"),
    ]);
    for (location, times) in [
        ("out", "2 1"),
        ("out/*", "2 1"),
        ("out/**", "2 1"),
        ("out/**/*.csv", "2 1"),
        ("o*/*.csv", "2"),
        ("out/_*.csv", "4"),
        ("out/*/_temporary", "3"),
    ] {
        let rows = folder.rows(location).await;
        assert_eq!(rows.join(" "), times, "{location}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn links_that_never_end_are_refused() {
    let folder = Files::new(&[("ring/a.csv", "t\n1\n"), ("fan/40/a.csv", "t\n1\n")]);
    for name in ["one", "two"] {
        std::os::unix::fs::symlink(".", folder.path().join("ring").join(name)).unwrap();
        for level in 0..40 {
            folder.write(&format!("fan/{level}/.keep"), "");
            let link = folder.path().join(format!("fan/{level}/{name}"));
            std::os::unix::fs::symlink(format!("../{}", level + 1), link).unwrap();
        }
    }
    folder.refuses("ring/**/*.csv", &["ring/one", "loop"]).await;
    folder.refuses("fan/10", &["more than 16 ways"]).await;
    assert_eq!(folder.rows("ring/*.csv").await, ["1"]);
}

#[tokio::test]
async fn a_managed_table_is_refused_by_name() {
    let folder = Files::new(&[("plain/metadata/a.csv", "t\n1\n")]);
    for (format, marker, part) in [
        ("Delta", "_delta_log/00000000000000000000.json", "day=1"),
        ("Hudi", ".hoodie/hoodie.properties", "day=1"),
        ("Iceberg", "metadata/v1.metadata.json", "data"),
    ] {
        folder.write(&format!("{format}/t/{marker}"), "{}");
        folder.write(&format!("{format}/t/{part}/a.csv"), "t\n1\n");
        for below in [
            "",
            "/t",
            "/t/",
            "/t/**/*.csv",
            &format!("/t/{part}"),
            &format!("/t/{part}/*.csv"),
        ] {
            folder
                .refuses(
                    &format!("{format}{below}"),
                    &[&format!("{format} table"), "export"],
                )
                .await;
        }
        assert_eq!(
            folder.rows(&format!("{format}/t/{part}/a.csv")).await,
            ["1"]
        );
    }
    assert_eq!(folder.rows("plain").await, ["1"]);
}

#[tokio::test]
async fn a_managed_table_in_a_bucket_is_refused_too() {
    use object_store::{ObjectStoreExt, memory::InMemory};
    let (ctx, store) = (session(8192, 1), Arc::new(InMemory::new()));
    for path in ["t/_delta_log/0.json", "t/day=1/a.csv", "plain/a.csv"] {
        store.put(&path.into(), "t\n1\n".into()).await.unwrap();
    }
    ctx.register_object_store(&"s3://bucket".parse().unwrap(), store);
    for (key, is_refused) in [
        ("t", true),
        ("t/day=1", true),
        ("**/*.csv", true),
        ("t/day=1/a.csv", false),
        ("plain", false),
    ] {
        let opened =
            crate::open_table(&ctx, &format!("s3://bucket/{key}"), &Default::default()).await;
        assert_eq!(
            opened
                .err()
                .map(|error| error.to_string().contains("Delta")),
            is_refused.then_some(true),
            "{key}"
        );
    }
}
