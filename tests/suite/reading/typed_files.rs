//! Parquet and Arrow as other programs write and read them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use datafusion::parquet::basic::Type as PhysicalType;
use datafusion::parquet::file::reader::{FileReader, SerializedFileReader};

use crate::process::Folder;

/// 777 rows as a stream and as a file.
fn arrow_bytes(compression: Option<CompressionType>) -> [Vec<u8>; 2] {
    let rows =
        RecordBatch::try_from_iter([("t", Arc::new(Int64Array::from(vec![5; 777])) as ArrayRef)])
            .unwrap();
    let options = IpcWriteOptions::default()
        .try_with_compression(compression)
        .unwrap();
    let mut stream =
        StreamWriter::try_new_with_options(Vec::new(), &rows.schema(), options.clone()).unwrap();
    let mut file = FileWriter::try_new_with_options(Vec::new(), &rows.schema(), options).unwrap();
    stream.write(&rows).unwrap();
    file.write(&rows).unwrap();
    [stream.into_inner().unwrap(), file.into_inner().unwrap()]
}

#[test]
fn a_false_length_in_arrow_is_refused_before_it_is_allocated() {
    let folder = Folder::new(&[]);
    let sum = |bytes: &[u8]| {
        folder.write("t", bytes);
        folder.run("sql --table t=t 'SELECT sum(t) FROM t'")
    };
    let mut claims = 0;
    for bytes in [None, Some(CompressionType::ZSTD)]
        .into_iter()
        .flat_map(arrow_bytes)
    {
        assert_eq!(sum(&bytes).rows(), ["3885"]);
        // The length of the values, plain or unpacked. No allocator could give its replacement.
        for at in (0..bytes.len() - 8).filter(|at| bytes[*at..][..8] == (777_u64 * 8).to_le_bytes())
        {
            sum(&[&bytes[..at], &(1_u64 << 60).to_le_bytes(), &bytes[at + 8..]].concat())
                .fails(1, &["damaged"]);
            claims += 1;
        }
    }
    assert_eq!(claims, 4);

    let [stream, file] = arrow_bytes(None);
    sum(&[&[0xff; 7][..], &[0x7f], &[0; 100]].concat()).fails(1, &["damaged"]);
    sum(&stream[..stream.len() - 6]).fails(1, &["cut off"]);
    sum(&[&file[..file.len() - 7], b"\x7fARROW1"].concat()).fails(1, &["damaged"]);
}

#[test]
fn arrows_is_a_stream_in_and_out() {
    let folder = Folder::new(&[]);
    folder.run("sql -o t.arrows 'SELECT 7 AS t'").ok();
    let stream = StreamReader::try_new(
        std::fs::File::open(folder.path().join("t.arrows")).unwrap(),
        None,
    );
    assert_eq!(
        stream
            .unwrap()
            .map(|batch| batch.unwrap().num_rows())
            .sum::<usize>(),
        1
    );
    assert_eq!(folder.run("sql --table t=t.arrows 'FROM t'").rows(), ["7"]);
}

#[test]
fn a_date_in_milliseconds_is_a_date_in_parquet() {
    let folder = Folder::new(&[]);
    folder
        .run("sql -o t.parquet \"SELECT arrow_cast(DATE '2026-03-27', 'Date64') AS day\"")
        .ok();
    let file =
        SerializedFileReader::new(std::fs::File::open(folder.path().join("t.parquet")).unwrap())
            .unwrap();
    assert_eq!(
        file.metadata()
            .file_metadata()
            .schema_descr()
            .column(0)
            .physical_type(),
        PhysicalType::INT32
    );
    assert_eq!(
        folder.run("sql --table t=t.parquet 'FROM t'").rows(),
        ["2026-03-27"]
    );
}

#[test]
fn a_managed_table_is_refused_by_name() {
    let folder = Folder::new(&[("plain/metadata/a.csv", "t\n1\n")]);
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
                .run(&format!("inspect '{format}{below}'"))
                .fails(1, &[&format!("{format} table"), "export"]);
        }
        assert_eq!(
            folder
                .run(&format!("sql --table t={format}/t/{part}/a.csv 'FROM t'"))
                .rows(),
            ["1"]
        );
    }
    assert_eq!(folder.run("sql --table t=plain 'FROM t'").rows(), ["1"]);
}

#[tokio::test]
async fn a_managed_table_in_a_bucket_is_refused_too() {
    use object_store::{ObjectStoreExt, memory::InMemory};
    let (ctx, store) = (
        crate::support::tables::session(8192, 1),
        Arc::new(InMemory::new()),
    );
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
        let opened = datafusion_timejoin::open_table(
            &ctx,
            &format!("s3://bucket/{key}"),
            &Default::default(),
        )
        .await;
        assert_eq!(
            opened
                .err()
                .map(|error| error.to_string().contains("Delta")),
            is_refused.then_some(true),
            "{key}"
        );
    }
}

#[test]
fn int96_times_of_any_year_are_read_right() {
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

        let folder = Folder::new(&[]);
        folder.write("a.parquet", writer.into_inner().unwrap());
        assert_eq!(
            folder.run("sql --table a=a.parquet 'FROM a'").rows(),
            [expected]
        );
    }
}

#[test]
fn a_schema_for_a_typed_file_is_not_ignored_in_silence() {
    let folder = Folder::new(&[]);
    folder.run("sql -o a.parquet 'SELECT 1 AS t'").ok();
    let ran = folder
        .run("sql --table a=a.parquet --schema 't TEXT' --quiet 'FROM a'")
        .ok();
    assert!(
        ran.err.contains("a.parquet") && ran.err.contains("--schema is only for text"),
        "{}",
        ran.err
    );
}
