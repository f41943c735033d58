//! The model again, with awkward columns, and thresholds so low that a few rows are swept, compacted,
//! cut into small batches and spilled.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type};
use arrow::util::display::array_value_to_string;
use datafusion::datasource::MemTable;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_timejoin::{LateRows, Setup, Thresholds, TimeJoinExec, TimeJoinExt};
use fastrand::Rng;

use crate::support::deadline::in_time;
use crate::support::model::Row;
use crate::support::random::{case, pick, rows};
use crate::support::tables::{assert_counts, batch, outputs, slices, sorted};

const SIDES: [&str; 2] = ["a", "b"];

fn dictionary(codes: DataType, values: DataType) -> DataType {
    DataType::Dictionary(Box::new(codes), Box::new(values))
}

/// Each payload follows from the row's number.
fn payloads(id: i64) -> [(&'static str, Option<String>); 3] {
    let text = format!("{id};").repeat(if id % 37 == 0 { 900 } else { id as usize % 9 });
    let kind = (id % 11 > 0).then(|| format!("a kind with the number {}", id % 400));
    [
        ("text", Some(text)),
        ("kind", kind),
        ("list", Some(format!("[{id}]"))),
    ]
}

/// Batches with the key in two columns, and dictionaries of their own with narrow codes.
fn awkward(side: usize, rows: &[Row], batch_rows: usize, text_type: &DataType) -> Vec<RecordBatch> {
    let plain = batch(side, rows);
    let with_columns = |part: RecordBatch| {
        let ids = part[SIDES[side]]
            .as_primitive::<Int64Type>()
            .values()
            .to_vec();
        let keys = || ids.iter().map(|id| rows[*id as usize].key);
        let texts = |index: usize| {
            StringArray::from_iter(ids.iter().map(|id| payloads(*id)[index].1.clone()))
        };
        let narrow = |values: &dyn Array| {
            cast(
                values,
                &dictionary(DataType::Int8, values.data_type().clone()),
            )
            .unwrap()
        };
        let items = narrow(&Int64Array::from(ids.clone()));
        let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        let added: [(String, ArrayRef); 5] = [
            (
                "high".into(),
                narrow(&StringArray::from_iter(
                    keys().map(|key| key.map(|key| format!("{:020}", key / 3))),
                )),
            ),
            (
                "low".into(),
                Arc::new(Int64Array::from_iter(
                    keys().map(|key| Some(key.unwrap_or(0) % 3)),
                )),
            ),
            (
                format!("{}_text", SIDES[side]),
                cast(&texts(0), text_type).unwrap(),
            ),
            (format!("{}_kind", SIDES[side]), narrow(&texts(1))),
            (
                format!("{}_list", SIDES[side]),
                Arc::new(ListArray::new(
                    item,
                    OffsetBuffer::from_repeated_length(1, ids.len()),
                    items,
                    None,
                )),
            ),
        ];
        let own = part
            .schema_ref()
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .zip(part.columns().to_vec());
        RecordBatch::try_from_iter_with_nullable(
            own.chain(added).map(|(name, column)| (name, column, true)),
        )
        .unwrap()
    };
    slices(&plain, batch_rows)
        .into_iter()
        .chain([plain.slice(0, 0)])
        .map(with_columns)
        .collect()
}

fn cell(column: &ArrayRef, row: usize) -> Option<String> {
    column
        .logical_nulls()
        .is_none_or(|nulls| nulls.is_valid(row))
        .then(|| array_value_to_string(column, row).unwrap())
}

fn assert_intact(batch: &RecordBatch, sides: &[Vec<Row>; 2], about: &str) {
    for (side, name) in SIDES.into_iter().enumerate() {
        let ids = batch
            .column_by_name(name)
            .into_iter()
            .flat_map(|ids| ids.as_primitive::<Int64Type>());
        for (row, id) in ids.enumerate().filter_map(|(row, id)| Some((row, id?))) {
            for (column, value) in payloads(id) {
                assert_eq!(
                    cell(&batch[&format!("{name}_{column}")], row),
                    value,
                    "{about}"
                );
            }
            let high = sides[side][id as usize]
                .key
                .map(|key| format!("{:020}", key / 3));
            assert_eq!(cell(&batch["high"], row), high, "{about}");
        }
    }
}

#[tokio::test]
async fn every_join_equals_the_model_under_pressure() {
    let mut reached = BTreeMap::new();
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = case(rng, seed % 3 == 0);
        let (keys, span) = pick(rng, &[(4, 900), (60, 300), (600, 100), (600, 3)]);
        case.sides = [300, pick(rng, &[40, 300])].map(|count| rows(rng, count, keys, span, 0));
        let thresholds = Thresholds {
            sweep_bytes: 0,
            sweep_keys: 4,
            batch_bytes: pick(rng, &[1 << 10, 1 << 14, 1 << 20]),
            run_rows: 50,
            pool_bytes: pick(rng, &[1 << 14, 1 << 17, 1 << 30]),
        };
        let ctx = SessionContext::new_with_config(
            SessionConfig::new().with_extension(Arc::new(thresholds)),
        );
        let handed = Arc::new(Mutex::new(Vec::new()));
        let late_rows = Arc::clone(&handed);
        let keep = move |late: LateRows| {
            late_rows.lock().unwrap().push(late.rows);
            Ok(())
        };
        Setup::new().late_handler(keep).install(&ctx).unwrap();

        let text_type = [DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View]
            [seed as usize / 3 % 3]
            .clone();
        let [a, b] = [0, 1].map(|side| {
            let batches = awkward(
                side,
                &case.sides[side],
                pick(rng, &[5, 30, 120]),
                &text_type,
            );
            ctx.read_table(Arc::new(
                MemTable::try_new(batches[0].schema(), vec![batches]).unwrap(),
            ))
            .unwrap()
        });
        let ((kind, options), expected) = (case.options(), case.expected());
        let about = format!("seed {seed}: {kind} {options}");
        let join = a
            .time_join(b, kind, options.set("key", ["high", "low"]))
            .unwrap();
        let plan = join.create_physical_plan().await.unwrap();
        let batches = in_time(collect(Arc::clone(&plan), ctx.task_ctx()))
            .await
            .unwrap();

        let join = TimeJoinExec::find(&plan).unwrap();
        assert_eq!(
            sorted(outputs(&batches)),
            expected.rows(case.how),
            "{about}"
        );
        assert_counts(join.counts(), &expected, &about);
        let handed = handed.lock().unwrap();
        assert_eq!(
            handed.iter().map(RecordBatch::num_rows).sum::<usize>(),
            expected.late.len() + expected.overflowed.len()
        );
        batches
            .iter()
            .chain(handed.iter())
            .for_each(|batch| assert_intact(batch, &case.sides, &about));
        assert_eq!(
            plan.schema().field_with_name("a_kind").unwrap().data_type(),
            &dictionary(DataType::Int8, DataType::Utf8)
        );

        let metric = |name: &str| {
            join.metrics()
                .unwrap()
                .sum(|metric| metric.value().name() == name)
                .unwrap()
                .as_usize()
        };
        for name in ["compacted_rows", "forgotten_keys", "spilled_waiting_rows"] {
            *reached.entry(name).or_insert(0) += usize::from(metric(name) > 0);
        }
        *reached.entry("spilled runs").or_insert(0) +=
            usize::from(metric("spilled_rows") > metric("spilled_waiting_rows"));
    }
    assert!(reached.values().all(|cases| *cases >= 20), "{reached:?}");
}
