//! Change events in decoded Avro, as their rows.
//!
//! Kafka Connect's Avro converter puts the name of each encoding into the property `connect.name`, which `arrow-avro`
//! keeps as the metadata of its field.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, TimestampMicrosecondArray,
};
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Field, Int64Type, Schema};

use super::encoding::Encoding;
use super::envelope::{SOURCE_TIMES, deletes, name_of_row};
use crate::columnar::{CDC_DELETED, CDC_TIME, OF_A_CHANGE};
use crate::source::schema::problem::{ChangeProblem, RowProblem};

/// `written` is the schema that the changes were decoded in, with its metadata.
pub(crate) fn changed_rows(
    changes: &RecordBatch,
    written: &Schema,
) -> Result<RecordBatch, RowProblem> {
    let part = |name| {
        changes
            .column_by_name(name)
            .ok_or(ChangeProblem::Lacks(name))
    };
    let ops = part("op")?
        .as_string_opt::<i32>()
        .ok_or(ChangeProblem::Lacks("op"))?;
    let deleted = BooleanArray::from(ops.iter().map(deletes).collect::<Result<Vec<_>, _>>()?);
    let rows = zip(&deleted, part("before")?, part("after")?).map_err(ChangeProblem::value)?;
    let rows = rows.as_struct_opt().ok_or(ChangeProblem::Lacks("after"))?;
    if let Some(row) = (0..rows.len()).find(|row| rows.is_null(*row)) {
        return Err(ChangeProblem::NoRow(name_of_row(deleted.value(row))).into());
    }

    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (field, values) in rows.fields().iter().zip(rows.columns()) {
        let values = match encoding_of(field.name(), written) {
            Some(encoding) => encoding.decode(values).map_err(ChangeProblem::value)?,
            None => Arc::clone(values),
        };
        fields.push(Field::new(field.name(), values.data_type().clone(), true));
        columns.push(values);
    }
    for (name, values) in [
        (CDC_DELETED, Arc::new(deleted) as _),
        (CDC_TIME, times_in(part("source")?)?),
    ] {
        if rows.column_by_name(name).is_some() {
            return Err(ChangeProblem::HasColumn(name).into());
        }
        let note = HashMap::from([(OF_A_CHANGE.to_owned(), String::new())]);
        fields.push(Field::new(name, values.data_type().clone(), true).with_metadata(note));
        columns.push(values);
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
        .map_err(ChangeProblem::value)?)
}

fn encoding_of(column: &str, written: &Schema) -> Option<Encoding> {
    let DataType::Struct(columns) = written.field_with_name("after").ok()?.data_type() else {
        return None;
    };
    let name = columns.find(column)?.1.metadata().get("connect.name")?;
    Encoding::named(name.trim_matches('"'))
}

fn times_in(source: &ArrayRef) -> Result<ArrayRef, ChangeProblem> {
    let counts = SOURCE_TIMES.iter().filter_map(|(name, micros)| {
        let counts = source.as_struct_opt()?.column_by_name(name)?;
        Some((counts.as_primitive_opt::<Int64Type>()?, *micros))
    });
    let counts = Vec::from_iter(counts);
    let time = |row| {
        let (counts, micros) = counts.iter().find(|(counts, _)| counts.is_valid(row))?;
        counts.value(row).checked_mul(*micros)
    };
    let times = (0..source.len()).map(time).collect::<Option<Vec<_>>>();
    let times = times.ok_or(ChangeProblem::Lacks("source.ts_ms"))?;
    Ok(Arc::new(
        TimestampMicrosecondArray::from(times).with_timezone("UTC"),
    ))
}
