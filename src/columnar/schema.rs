//! A schema's names, and the notes that readers and expressions leave on its fields.
//!
//! A note is field metadata, so it follows its column through filters, projections and joins.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::common::Result;

/// On a text column: the cell that kept it from being read as times, as a message.
pub(crate) const NOT_A_TIME: &str = "timejoin.not_a_time";
/// On a column that is text only by accident: the cell to blame and the way on, as a message.
pub(crate) const ODD_CELL: &str = "timejoin.odd_cell";
/// On a column from a text file: the marks that are NULL in a key, as a list.
pub(crate) const FROM_TEXT: &str = "timejoin.from_text";
/// On ordered categories: their values from the least to the greatest, as a list.
pub(crate) const CATEGORIES: &str = "timejoin.categories";
/// On a decimal column whose cells had different numbers of places, and are written so.
pub(crate) const TRIM_ZEROS: &str = "timejoin.trim_zeros";
/// On a column of zoned times that were read from dates, and so stand for whole days.
pub(crate) const WHOLE_DAYS: &str = "timejoin.whole_days";
/// On a float column that is a `/` of whole numbers.
pub(crate) const WHOLE_DIVISION: &str = "timejoin.whole_division";
/// On the two columns that a change log adds to each row.
pub(crate) const OF_A_CHANGE: &str = "timejoin.of_a_change";
pub(crate) const CDC_DELETED: &str = "cdc_deleted";
pub(crate) const CDC_TIME: &str = "cdc_time";

/// The place of one of those two, if these are the fields of a change log.
pub(crate) fn column_of_a_change(fields: &Fields, name: &str) -> Option<usize> {
    let (place, field) = fields.find(name)?;
    field.metadata().contains_key(OF_A_CHANGE).then_some(place)
}

pub(crate) fn names_of(fields: &Fields) -> Vec<&str> {
    fields.iter().map(|field| field.name().as_str()).collect()
}

/// The value of a note that is a list.
pub(crate) fn list_note(texts: &[String]) -> String {
    serde_json::Value::from(texts).to_string()
}

pub(crate) fn listed_in(field: &Field, note: &str) -> Option<Vec<String>> {
    serde_json::from_str(field.metadata().get(note)?).ok()
}

/// Whether a decimal column has spare places for rows that are still to come. They are no part of its values.
pub(crate) fn has_spare_places(field: &Field) -> bool {
    field.metadata().contains_key(TRIM_ZEROS)
        && matches!(
            field.data_type(),
            arrow::datatypes::DataType::Decimal128(38, _)
        )
}

/// The schema without its notes, which are not for other programs.
pub fn without_notes(schema: &Schema) -> Schema {
    with_fields(schema, |mut field| {
        field
            .metadata_mut()
            .retain(|key, _| !key.starts_with("timejoin."));
        field
    })
}

/// The schema with each field as `change` makes it, and without metadata of its own.
pub(crate) fn with_fields(schema: &Schema, mut change: impl FnMut(Field) -> Field) -> Schema {
    let changed = |field: &FieldRef| change(field.as_ref().clone());
    Schema::new(Vec::from_iter(schema.fields().iter().map(changed)))
}

/// The same for each field's type.
pub(crate) fn retyped(schema: &Schema, change: impl Fn(&DataType) -> DataType) -> Schema {
    with_fields(schema, |field| {
        let data_type = change(field.data_type());
        field.with_data_type(data_type)
    })
}

/// A batch of so many rows, which it has even if it has no columns.
pub(crate) fn batch_of(
    schema: &SchemaRef,
    columns: impl Iterator<Item = Result<ArrayRef>>,
    rows: usize,
) -> Result<RecordBatch> {
    let columns = columns.collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &options,
    )?)
}
