//! What the command writes as text, it reads back.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, RecordBatch,
    StringViewArray, Time64NanosecondArray, TimestampMicrosecondArray, TimestampNanosecondArray,
};
use arrow::compute::concat_batches;
use arrow::ipc::writer::FileWriter;
use datafusion_timejoin::{ReadOptions, open_table};
use fastrand::Rng;

use crate::process::Folder;
use crate::support::random::pick;
use crate::support::tables::session;

const PIECES: [&str; 27] = [
    "",
    " ",
    ",",
    ";",
    "\t",
    "|",
    "\"",
    "\n",
    "\r",
    "\r\n",
    "#",
    "# x",
    "#Fields: a",
    "NA",
    "-",
    "007",
    "1,5",
    "2026-03-01",
    "true",
    "é",
    "\u{feff}",
    "😀",
    "\0",
    "\\",
    "{}",
    "sep=;",
    "word",
];

/// A column and its declared type. The first column has no NULL, as a row of nothing is no row.
fn column(rng: &mut Rng, rows: usize, is_first: bool) -> (ArrayRef, &'static str) {
    let cells = |rng: &mut Rng| {
        (0..rows)
            .map(|_| (is_first || rng.u8(0..5) > 0).then(|| rng.fork()))
            .collect::<Vec<_>>()
    };
    let (kind, cells) = (rng.u8(0..12), cells(rng).into_iter());
    let count = |cell: Option<Rng>| {
        cell.map(|mut rng| {
            [i64::MIN, i64::MAX, 0, rng.i64(..), rng.i64(-999..999)][rng.usize(0..5)]
        })
    };
    let within = |range: std::ops::Range<i64>| {
        move |cell: Option<Rng>| cell.map(|mut rng| rng.i64(range.clone()))
    };
    let float = |mut rng: Rng| {
        let any = Some(f64::from_bits(rng.u64(..)))
            .filter(|float| !float.is_nan())
            .unwrap_or(0.5);
        pick(
            &mut rng,
            &[
                any,
                -0.0,
                f64::INFINITY,
                f64::NEG_INFINITY,
                1e21,
                1.5,
                1.234,
            ],
        )
    };
    let text = |mut rng: Rng| {
        (0..rng.u8(0..4))
            .map(|_| pick(&mut rng, &PIECES))
            .collect::<String>()
    };
    match kind {
        0 => (Arc::new(cells.map(count).collect::<Int64Array>()), "BIGINT"),
        1 => (
            Arc::new(cells.map(|cell| cell.map(float)).collect::<Float64Array>()),
            "DOUBLE",
        ),
        2 => {
            let units: Decimal128Array = cells.map(|cell| count(cell).map(i128::from)).collect();
            (
                Arc::new(units.with_precision_and_scale(22, 3).unwrap()),
                "DECIMAL(22, 3)",
            )
        }
        3 => (
            Arc::new(
                cells
                    .map(|cell| cell.map(|mut rng| rng.bool()))
                    .collect::<BooleanArray>(),
            ),
            "BOOLEAN",
        ),
        4 => (
            Arc::new(cells.map(count).collect::<TimestampNanosecondArray>()),
            "TIMESTAMP",
        ),
        5 => {
            let micros: TimestampMicrosecondArray = cells
                .map(within(-62_135_596_800_000_000..253_402_300_800_000_000))
                .collect();
            (Arc::new(micros.with_timezone("UTC")), "TIMESTAMPTZ(6)")
        }
        6 => (
            Arc::new(
                cells
                    .map(within(-719_162..2_932_897))
                    .map(|day| day.map(|day| day as i32))
                    .collect::<Date32Array>(),
            ),
            "DATE",
        ),
        7 => (
            Arc::new(
                cells
                    .map(within(0..86_400_000_000_000))
                    .collect::<Time64NanosecondArray>(),
            ),
            "TIME",
        ),
        // Empty text in a lone column is NULL.
        _ => (
            Arc::new(
                cells
                    .map(|cell| cell.map(|rng| text(rng) + if is_first { "x" } else { "" }))
                    .collect::<StringViewArray>(),
            ),
            "TEXT",
        ),
    }
}

#[tokio::test]
async fn random_tables_read_back_equal_given_their_schema() {
    let (folder, ctx) = (Folder::new(&[]), session(8192, 1));
    let (mut tables, mut flags) = (Vec::new(), Vec::new());
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let (rows, mut names) = (
            pick(rng, &[0, 1, 2, 30]),
            ["t", "2026", "a b", "x;y", "#n", "é,\"q\""],
        );
        rng.shuffle(&mut names);
        let columns: Vec<_> = (0..rng.usize(1..=5))
            .map(|at| (names[at], column(rng, rows, at == 0)))
            .collect();
        let declared = columns
            .iter()
            .map(|(name, (_, sql))| format!("\"{}\" {sql}", name.replace('"', "\"\"")));
        let fields = columns
            .iter()
            .map(|(name, (array, _))| (*name, Arc::clone(array), true));
        let table = RecordBatch::try_from_iter_with_nullable(fields).unwrap();

        let mut writer = FileWriter::try_new(Vec::new(), &table.schema()).unwrap();
        writer.write(&table).unwrap();
        folder.write(&format!("{seed}.arrow"), writer.into_inner().unwrap());
        flags.push(format!(
            "for f in csv tsv jsonl; do timejoin sql --keep-formulas --table t={seed}.arrow -o {seed}.$f 'FROM t'; done"
        ));
        tables.push((table, declared.collect::<Vec<_>>().join(", ")));
    }
    for some in flags.chunks(10) {
        crate::process::Ran::of(folder.shell(&some.join("\n")).spawn().unwrap()).ok();
    }

    for (seed, (table, schema)) in tables.iter().enumerate() {
        for name in ["csv", "tsv", "jsonl"].map(|format| format!("{seed}.{format}")) {
            let (path, options) = (folder.path().join(&name), ReadOptions::new().schema(schema));
            let read = async {
                ctx.read_table(open_table(&ctx, path.to_str().unwrap(), &options).await?)?
                    .collect()
                    .await
            };
            let batches = read
                .await
                .unwrap_or_else(|error| panic!("{name}: {error}\n{:?}", folder.read(&name)));
            assert_eq!(
                concat_batches(&table.schema(), &batches).unwrap(),
                *table,
                "{name}: {:?}",
                folder.read(&name)
            );
        }
    }
}
