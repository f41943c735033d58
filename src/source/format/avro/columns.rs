//! Decoded Avro as the columns of a table.
//!
//! An enum and a UUID become text. A union of several types becomes the one type that holds its values, or else text.
//! Every column and member may be NULL, since another schema of the same table may lack it.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, StringArray, StructArray, UnionArray, new_empty_array,
};
use arrow::compute::{concat, interleave};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow_avro::codec::Tz;
use arrow_avro::reader::ReaderBuilder;

use crate::columnar::{FieldAndValues, same_values_as, strict_cast, uuid_text, with_children};
use crate::source::format::debezium::batches::changed_rows;
use crate::source::schema::problem::RowProblem;
use crate::source::schema::widen::common_type;

pub(super) fn reader() -> ReaderBuilder {
    ReaderBuilder::new().with_tz(Tz::Utc)
}

/// Whether a field, at any depth, is a union of several types. A union of one type with `null` does not count.
pub(super) fn has_union(written: &Schema) -> bool {
    let is_union = |field: &Field| matches!(field.data_type(), DataType::Union(..));
    written.flattened_fields().into_iter().any(is_union)
}

/// If `are_changes`, the records are Debezium's, and each gives its row.
pub(super) fn rows_of(records: RecordBatch, are_changes: bool) -> Result<RecordBatch, RowProblem> {
    let written = records.schema();
    let all: ArrayRef = Arc::new(StructArray::from(records));
    let rows = with_children(&all, plain).map_err(RowProblem::AvroValue)?;
    let rows = RecordBatch::from(rows.as_struct());
    match are_changes {
        true => changed_rows(&rows, &written),
        false => Ok(rows),
    }
}

fn plain(field: &Field, values: &ArrayRef) -> Result<FieldAndValues, ArrowError> {
    let is_uuid = field
        .metadata()
        .get("logicalType")
        .is_some_and(|name| name == "uuid");
    let values = match values.data_type() {
        DataType::Dictionary(..) => strict_cast(values, &DataType::Utf8)?,
        DataType::FixedSizeBinary(16) if is_uuid => {
            let ids = values.as_fixed_size_binary().iter();
            Arc::new(StringArray::from_iter(ids.map(|id| id.map(uuid_text))))
        }
        DataType::Union(..) => in_one_type(values.as_union())?,
        _ => with_children(values, plain)?,
    };
    Ok((
        Field::new(field.name(), values.data_type().clone(), true),
        values,
    ))
}

fn in_one_type(union: &UnionArray) -> Result<ArrayRef, ArrowError> {
    // `arrow-avro` numbers the branches from zero.
    let branches = union
        .fields()
        .iter()
        .map(|(id, field)| Ok(plain(field, union.child(id))?.1));
    let branches = branches.collect::<Result<Vec<_>, ArrowError>>()?;
    let common = branches.iter().try_fold(DataType::Null, |common, own| {
        common_type(&common, own.data_type())
    });
    let each = |convert: &dyn Fn(&ArrayRef) -> Result<ArrayRef, ArrowError>| {
        branches.iter().map(convert).collect::<Result<Vec<_>, _>>()
    };
    let converted = match &common {
        Some(common) => each(&|own| same_values_as(own, common))
            .or_else(|_| each(&|own| as_widened_text(own, common)))?,
        None => each(&as_text)?,
    };
    let place = |row| (union.type_id(row) as usize, union.value_offset(row));
    interleave(
        &Vec::from_iter(converted.iter().map(AsRef::as_ref)),
        &Vec::from_iter((0..union.len()).map(place)),
    )
}

/// For a union with a value that `common` would round, such as a long of 17 digits beside doubles. The other values are
/// spelled as when a column of that type widens to text, so it does not show which of them were decoded together.
fn as_widened_text(values: &ArrayRef, common: &DataType) -> Result<ArrayRef, ArrowError> {
    let mut texts = vec![new_empty_array(&DataType::Utf8)];
    for row in 0..values.len() {
        let own = values.slice(row, 1);
        let value = same_values_as(&own, common).unwrap_or(own);
        texts.push(same_values_as(&value, &DataType::Utf8)?);
    }
    concat(&Vec::from_iter(texts.iter().map(AsRef::as_ref)))
}

fn as_text(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let (texts, nulls) = (
        ArrayFormatter::try_new(values, &FormatOptions::new())?,
        values.logical_nulls(),
    );
    let text = |row| {
        let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        is_valid
            .then(|| texts.value(row).try_to_string())
            .transpose()
    };
    Ok(Arc::new(
        (0..values.len())
            .map(text)
            .collect::<Result<StringArray, _>>()?,
    ))
}
