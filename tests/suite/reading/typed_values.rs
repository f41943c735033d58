//! The values of Parquet and Arrow files: ordered categories, files of different types, and NaN.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int8Array, Int64Array, RecordBatch, StringArray,
};
use arrow::datatypes::{Field, Schema};
use arrow::ipc::writer::FileWriter;

use crate::process::Folder;
use crate::support::tables::write_parquet;

fn levels() -> RecordBatch {
    let names = Arc::new(StringArray::from(vec!["low", "medium", "high"]));
    let levels: ArrayRef = Arc::new(DictionaryArray::new(Int8Array::from(vec![1, 2, 0]), names));
    let times: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3]));
    let level = Field::new("level", levels.data_type().clone(), true).with_dict_is_ordered(true);
    let schema = Schema::new(vec![
        Field::new("t", times.data_type().clone(), true),
        level,
    ]);
    RecordBatch::try_new(Arc::new(schema), vec![times, levels]).unwrap()
}

#[test]
fn ordered_categories_keep_their_order_also_through_a_result() {
    let folder = Folder::new(&[]);
    let mut writer = FileWriter::try_new(Vec::new(), &levels().schema()).unwrap();
    writer.write(&levels()).unwrap();
    folder.write("levels.arrow", writer.into_inner().unwrap());
    folder
        .run("window levels.arrow levels.arrow --time t --within 0 --how semi -o levels.parquet")
        .ok();

    for file in ["levels.arrow", "levels.parquet"] {
        let sql = |query: &str| folder.run(&format!("sql --table a={file} \"{query}\""));
        assert_eq!(
            sql("SELECT level FROM a ORDER BY level").rows(),
            ["low", "medium", "high"]
        );
        assert_eq!(
            sql("SELECT min(level), max(level), greatest(min(level), 'medium') FROM a").rows(),
            ["low,high,medium"]
        );
        assert_eq!(sql("SELECT t FROM a WHERE level > 'medium'").rows(), ["2"]);
        assert_eq!(
            sql("SELECT max(x) FROM (SELECT coalesce(level, 'low') AS x FROM a)").rows(),
            ["high"]
        );
        assert_eq!(
            sql("SELECT max(CAST(level AS TEXT)) FROM a").rows(),
            ["medium"]
        );
        sql("SELECT t FROM a WHERE level > 'dire'")
            .fails(1, &["'dire' has no place", "'low', 'medium', 'high'"]);
        let worst = format!(
            "aggregate {file} {file} --time t --within 5 --aggregates 'max(level) AS worst'"
        );
        assert_eq!(folder.run(&worst).rows()[0], "1,medium,high");
    }

    // This writer keeps the flag, and loses the order.
    write_parquet(&folder.path().join("lost.parquet"), &levels());
    folder
        .run("sql --table a=lost.parquet 'SELECT max(level) FROM a'")
        .fails(2, &["'level'", "order is not known"]);
}

#[test]
fn files_of_one_table_never_round_each_other() {
    for format in ["parquet", "arrow"] {
        for (own, other, expected) in [
            ("2", "1.5::DOUBLE", Some(["2.0", "1.5"])),
            ("0.5::REAL", "1.5::DOUBLE", Some(["0.5", "1.5"])),
            ("9007199254740993", "1.5::DOUBLE", None),
            ("0.1::REAL", "1.5::DOUBLE", None),
            ("1e-20::DOUBLE", "1.5::DECIMAL(2, 1)", None),
        ] {
            let folder = Folder::new(&[]);
            let copy = |value: &str, file: usize| {
                format!("COPY (SELECT {value} AS x) TO 'parts/{file}.{format}'")
            };
            folder
                .run(&format!("sql \"{}; {}\"", copy(own, 0), copy(other, 1)))
                .ok();
            let ran = folder.run("sql --table p=parts --threads 1 'FROM p'");
            match expected {
                Some(rows) => assert_eq!(ran.rows(), rows),
                None => ran.fails(
                    1,
                    &[
                        &format!("0.{format}"),
                        &format!("1.{format}"),
                        "would change",
                    ],
                ),
            }
        }
    }
}

#[test]
fn statistics_never_hide_a_nan_from_a_filter() {
    let folder = Folder::new(&[]);
    let values = (0..15_000).map(|row| if row == 7 { f64::NAN } else { f64::from(row) });
    let (x, t): (ArrayRef, ArrayRef) = (
        Arc::new(Float64Array::from_iter_values(values)),
        Arc::new(Int64Array::from_iter_values(0..15_000)),
    );
    write_parquet(
        &folder.path().join("a.parquet"),
        &RecordBatch::try_from_iter([("t", t), ("x", x)]).unwrap(),
    );
    let external = "CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION 'a.parquet'";
    for (script, expected) in [
        ("SELECT t FROM a WHERE x > 1e6".to_owned(), "7"),
        ("SELECT t FROM a WHERE x > 1e6 AND t < 9000".to_owned(), "7"),
        ("SELECT t FROM a ORDER BY x DESC LIMIT 1".to_owned(), "7"),
        (format!("{external}; SELECT t FROM e WHERE x > 1e6"), "7"),
        (
            format!(
                "SET datafusion.execution.parquet.pushdown_filters = true; {external}; SELECT t FROM e WHERE x > 1e6"
            ),
            "7",
        ),
    ] {
        assert_eq!(
            folder
                .run(&format!("sql --table a=a.parquet \"{script}\""))
                .rows(),
            [expected],
            "{script}"
        );
    }
    let join = "window a.parquet a.parquet --time t --within 0 --a-where 'x > 1e6'";
    assert_eq!(folder.run(join).rows(), ["7,NaN,7,NaN"]);
}
