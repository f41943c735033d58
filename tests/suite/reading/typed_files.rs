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
