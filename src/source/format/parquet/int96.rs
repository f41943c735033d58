//! The old INT96 timestamps of Spark and Hive. Read as nanoseconds, the year 9999 would wrap around to 1816.
//!
//! So such a column is first read in a coarse unit. It gets nanoseconds only if all of its values fit them.

use std::collections::HashSet;

use arrow::array::{Array, ArrayData, AsArray, make_array};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::parquet::arrow::ARROW_SCHEMA_META_KEY;
use datafusion::parquet::basic::Type;
use datafusion::parquet::file::metadata::FileMetaData;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use crate::columnar::strict_cast;

/// The columns that hold INT96 values. An Arrow schema in the footer gives them a unit that fits.
pub(crate) fn columns_in(footer: &FileMetaData) -> impl Iterator<Item = &str> {
    let has_units = footer
        .key_value_metadata()
        .into_iter()
        .flatten()
        .any(|entry| entry.key == ARROW_SCHEMA_META_KEY);
    let leaves = footer.schema_descr();
    let is_int96 =
        move |leaf: &usize| !has_units && leaves.column(*leaf).physical_type() == Type::INT96;
    (0..leaves.num_columns())
        .filter(is_int96)
        .map(|leaf| leaves.get_column_root(leaf).name())
}

/// Spark's INT96 times are instants. Hive and Impala write local times in the same form.
pub(crate) fn is_from_spark(footer: &FileMetaData) -> bool {
    let mut entries = footer.key_value_metadata().into_iter().flatten();
    entries.any(|entry| entry.key.starts_with("org.apache.spark."))
}

/// Reads the columns through, since INT96 has no statistics. The table must read them in a coarse unit.
pub(crate) async fn fit_nanoseconds(
    table: &dyn TableProvider,
    columns: &HashSet<&str>,
    session: &dyn Session,
) -> Result<bool> {
    let schema = table.schema();
    let places = (0..schema.fields().len())
        .filter(|place| columns.contains(schema.field(*place).name().as_str()));
    let mut batches = execute_stream(
        table
            .scan(session, Some(&places.collect()), &[], None)
            .await?,
        session.task_ctx(),
    )?;
    while let Some(batch) = batches.try_next().await? {
        if batch
            .columns()
            .iter()
            .any(|column| has_far_time(&column.to_data()))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_far_time(data: &ArrayData) -> bool {
    let DataType::Timestamp(unit, _) = data.data_type() else {
        return data.child_data().iter().any(has_far_time);
    };
    let limit = i64::MAX.unsigned_abs() / 1000_u64.pow(3 - *unit as u32);
    strict_cast(&make_array(data.clone()), &DataType::Int64).is_ok_and(|counts| {
        counts
            .as_primitive::<Int64Type>()
            .iter()
            .flatten()
            .any(|count| count.unsigned_abs() >= limit)
    })
}
