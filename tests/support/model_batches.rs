//! The model's rows as batches, and batches as the model's results.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray,
};
use arrow::datatypes::Int64Type;
use arrow::util::display::array_value_to_string;

use super::model::{Output, Row};

/// The column `a` or `b` numbers the rows. Keys are text of both of the lengths that views tell apart.
pub fn batch(side: usize, rows: &[Row]) -> RecordBatch {
    let numbers = |value: fn(&Row) -> Option<i64>| {
        Arc::new(Int64Array::from_iter(rows.iter().map(value))) as ArrayRef
    };
    let keys = rows.iter().map(|row| {
        row.key
            .map(|key| format!("{key:0width$}", width = 1 + 20 * (key as usize % 2)))
    });
    RecordBatch::try_from_iter_with_nullable([
        (
            "key",
            Arc::new(StringViewArray::from_iter(keys)) as ArrayRef,
            true,
        ),
        ("t", numbers(|row| row.t), true),
        ("arrival", numbers(|row| Some(row.arrival)), true),
        ("until", numbers(|row| row.until), true),
        (
            "gone",
            Arc::new(BooleanArray::from_iter(rows.iter().map(Row::gone))),
            true,
        ),
        (
            ["a", "b"][side],
            Arc::new(Int64Array::from_iter_values(0..rows.len() as i64)),
            true,
        ),
    ])
    .unwrap()
}

pub fn slices(batch: &RecordBatch, rows: usize) -> Vec<RecordBatch> {
    (0..batch.num_rows())
        .step_by(rows)
        .map(|start| batch.slice(start, rows.min(batch.num_rows() - start)))
        .collect()
}

/// In the order of the output.
pub fn outputs(batches: &[RecordBatch]) -> Vec<Output> {
    let of_batch = |batch: &RecordBatch| {
        let number = |name, row| {
            let numbers = batch.column_by_name(name)?.as_primitive::<Int64Type>();
            numbers.is_valid(row).then(|| numbers.value(row) as usize)
        };
        let status = |row| {
            let status = array_value_to_string(&batch["status"], row).unwrap();
            match batch.column_by_name("nA") {
                Some(_) => format!("{status} {:?} {:?}", number("nA", row), number("nB", row)),
                None => status,
            }
        };
        (0..batch.num_rows())
            .map(|row| (number("a", row), number("b", row), status(row)))
            .collect::<Vec<_>>()
    };
    batches.iter().flat_map(of_batch).collect()
}

pub fn sorted<T: Ord>(mut rows: Vec<T>) -> Vec<T> {
    rows.sort();
    rows
}
