//! The order of a Parquet file's rows: as its footer claims it, and when its row groups are decoded side by side.

use std::path::Path;
use std::sync::Arc;

use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::metadata::SortingColumn;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_timejoin::{JoinKind, JoinOptions, Thresholds, TimeJoinExec};

use crate::support::tables::{lines, plan_of, query, session, times};

/// Row groups of 100 rows, which say that they are sorted.
fn write(path: &Path, values: Vec<i64>) {
    let sorting = SortingColumn {
        column_idx: 0,
        descending: false,
        nulls_first: false,
    };
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(100))
        .set_sorting_columns(Some(vec![sorting]));
    let (file, rows) = (std::fs::File::create(path).unwrap(), times(values));
    let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(properties.build())).unwrap();
    writer.write(&rows).unwrap();
    writer.close().unwrap();
}

async fn register(ctx: &SessionContext, folder: &Path) {
    query(
        ctx,
        &format!(
            "CREATE EXTERNAL TABLE a STORED AS PARQUET LOCATION '{}/'",
            folder.display()
        ),
    )
    .await;
}

#[tokio::test]
async fn sort_metadata_is_believed_only_where_the_row_groups_follow_each_other() {
    let overlapping = || {
        (0..300)
            .map(|row| row % 100 * 3 + row / 100)
            .collect::<Vec<_>>()
    };
    let layouts: [(Vec<Vec<i64>>, bool); 5] = [
        (vec![(0..300).collect()], true),
        (vec![(0..150).collect(), (150..300).collect()], true),
        (vec![overlapping()], false),
        (vec![(0..300).map(|row| (row + 200) % 300).collect()], false),
        (
            vec![overlapping()[..200].to_vec(), overlapping()[200..].to_vec()],
            false,
        ),
    ];
    for (files, streams) in layouts {
        let folder = tempfile::tempdir().unwrap();
        files.into_iter().enumerate().for_each(|(number, values)| {
            write(&folder.path().join(format!("{number}.parquet")), values)
        });
        for threads in [1, 4] {
            let ctx = session(64, threads);
            register(&ctx, folder.path()).await;
            let sql = "SELECT count(*) FROM window_join(a, (SELECT * FROM a ORDER BY t), time => 't', within => 0)";
            assert_eq!(query(&ctx, sql).await, ["300"]);
            let is_sorted_anyway = threads == 1 && folder.path().join("1.parquet").exists();
            assert!(is_sorted_anyway || plan_of(&ctx, sql).await.contains("A=[stream") == streams);

            let scan = async || {
                ctx.table("a")
                    .await
                    .unwrap()
                    .create_physical_plan()
                    .await
                    .unwrap()
            };
            let options = JoinOptions::new().time("t").within(0);
            let by_hand =
                TimeJoinExec::try_new(scan().await, scan().await, JoinKind::Window, options)
                    .unwrap();
            assert_eq!(
                lines(&collect(Arc::new(by_hand), ctx.task_ctx()).await.unwrap()).len(),
                300
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn row_groups_that_are_decoded_side_by_side_keep_their_order() {
    let folder = tempfile::tempdir().unwrap();
    // Out of time order, so that the output's order depends on that of the rows.
    let values: Vec<i64> = (0..9050).map(|row| row * 7919 % 9050).collect();
    for (name, rows) in [
        ("1.parquet", 0..5000),
        ("2.parquet", 5000..5010),
        ("3.parquet", 5010..9050),
    ] {
        write(&folder.path().join(name), values[rows].to_vec());
    }

    let thresholds = Thresholds {
        batch_bytes: 2000,
        ..Thresholds::default()
    };
    let config = SessionConfig::new()
        .with_target_partitions(8)
        .with_extension(Arc::new(thresholds));
    let ctx = SessionContext::new_with_config(config);
    datafusion_timejoin::install(&ctx).unwrap();
    register(&ctx, folder.path()).await;

    let nothing = "(SELECT NULL::BIGINT AS t)";
    let sql = format!(
        "SELECT * FROM window_join(a, {nothing}, time => 't', within => 0, order => 'stream', how => 'anti')"
    );
    let analyzed = query(&ctx, &format!("EXPLAIN ANALYZE {sql}"))
        .await
        .join("\n");
    assert!(
        analyzed.contains("decoders=4")
            && analyzed.contains("row_groups_pruned_statistics=92 total"),
        "{analyzed}"
    );

    let rows =
        async |ctx: &SessionContext| lines(&ctx.sql(&sql).await.unwrap().collect().await.unwrap());
    let serial = session(8192, 1);
    register(&serial, folder.path()).await;
    assert_eq!(rows(&serial).await.len(), values.len());
    assert_eq!(rows(&ctx).await, rows(&serial).await);
}
