//! Files of each format that change after the table was opened, and the oddities of typed files.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::writer::StreamWriter;
use datafusion::common::Result;

use crate::support::files::Files;
use crate::support::tables::{session, times, write_parquet};
use crate::{ReadOptions, open_table};

async fn rows_after(before: &[u8], after: &[u8]) -> Result<usize> {
    let (file, ctx) = (tempfile::NamedTempFile::new().unwrap(), session(8192, 1));
    std::fs::write(&file, before).unwrap();
    let table = open_table(&ctx, file.path().to_str().unwrap(), &ReadOptions::new())
        .await
        .unwrap();
    std::fs::write(&file, after).unwrap();
    Ok(ctx
        .read_table(table)?
        .collect()
        .await?
        .iter()
        .map(RecordBatch::num_rows)
        .sum())
}

async fn assert_refused(before: &[u8], after: &[u8]) {
    let error = rows_after(before, after).await.unwrap_err().to_string();
    assert!(
        error.contains(".tmp") && error.contains("has changed since"),
        "{error}"
    );
}

#[tokio::test]
async fn text_may_grow_but_not_change() {
    let csv = (0..60_000).fold("t,v\n".to_owned(), |text, t| text + &format!("{t},x\n"));
    let json = (0..100)
        .map(|t| format!("{{\"t\": {t}, \"v\": \"x\"}}\n"))
        .collect::<String>();
    for (text, rows) in [(csv, 60_000), (json, 100)] {
        let last_line = text.trim_end().rfind('\n').unwrap() + 1;
        for changed in [
            &text[..last_line],
            "",
            &text.replacen('v', "w", 1),
            &text.replace("99", "98"),
        ] {
            assert_refused(text.as_bytes(), changed.as_bytes()).await;
        }
        for appended in ["", &text[last_line..], "half a ro"] {
            assert_eq!(
                rows_after(text.as_bytes(), (text.clone() + appended).as_bytes())
                    .await
                    .unwrap(),
                rows
            );
        }
    }
}

fn named(name: &str, rows: Vec<i64>) -> RecordBatch {
    let schema = Schema::new(vec![Field::new(name, DataType::Int64, false)]);
    RecordBatch::try_new(Arc::new(schema), times(rows).columns().to_vec()).unwrap()
}

#[tokio::test]
async fn an_arrow_stream_may_grow_but_not_shrink_or_be_renamed() {
    let stream = |name: &str, batches: usize| {
        let batch = named(name, vec![1, 2]);
        let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
        (0..batches).for_each(|_| writer.write(&batch).unwrap());
        writer.get_ref().clone()
    };
    assert_refused(&stream("t", 2), &stream("t", 1)).await;
    assert_refused(&stream("t", 2), &stream("u", 2)).await;
    assert_eq!(
        rows_after(&stream("t", 2), &stream("t", 3)).await.unwrap(),
        6
    );
}

#[tokio::test]
async fn a_parquet_file_may_not_change() {
    let folder = tempfile::tempdir().unwrap();
    let parquet = |name: &str, rows: Vec<i64>| {
        write_parquet(&folder.path().join("file"), &named(name, rows));
        std::fs::read(folder.path().join("file")).unwrap()
    };
    assert_refused(&parquet("t", vec![1, 2]), &parquet("t", vec![1])).await;
    assert_refused(&parquet("t", vec![1, 2]), &parquet("renamed", vec![1, 2])).await;
}

#[tokio::test]
async fn int96_times_of_any_year_are_read_right() {
    use datafusion::parquet::data_type::{Int96, Int96Type};
    use datafusion::parquet::file::metadata::KeyValue;
    use datafusion::parquet::file::writer::SerializedFileWriter;
    use datafusion::parquet::schema::parser::parse_message_type;

    const JULIAN_1970: u32 = 2_440_588;
    // Those that Spark wrote are instants.
    for (day, nanos, is_from_spark, expected) in [
        (
            JULIAN_1970 + 2_932_896,
            1000,
            false,
            "9999-12-31T00:00:00.000001",
        ),
        (JULIAN_1970 - 719_162, 0, false, "0001-01-01T00:00:00"),
        (JULIAN_1970, 1, false, "1970-01-01T00:00:00.000000001"),
        (JULIAN_1970, 1, true, "1970-01-01T00:00:00.000000001Z"),
        (
            JULIAN_1970 + 2_932_896,
            1000,
            true,
            "9999-12-31T00:00:00.000001Z",
        ),
    ] {
        let schema = parse_message_type("message spark { required int96 t; }").unwrap();
        let mut writer =
            SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<Int96Type>()
            .write_batch(&[Int96::from(vec![nanos, 0, day])], None, None)
            .unwrap();
        column.close().unwrap();
        group.close().unwrap();
        if is_from_spark {
            writer.append_key_value_metadata(KeyValue::new(
                "org.apache.spark.version".into(),
                "3.5.1".to_owned(),
            ));
        }

        let folder = Files::new(&[]);
        folder.write("a.parquet", writer.into_inner().unwrap());
        assert_eq!(folder.rows("a.parquet").await, [expected]);
    }
}
