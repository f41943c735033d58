//! Brings the rows of several writers' schemas into one table.
//!
//! Fields are matched by name. One that a writer lacks is NULL, a new one is added at the end, and a changed one gets
//! the type that holds both. No value may change on the way.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};

use crate::columnar::same_values_as;
use crate::source::schema::problem::RowProblem;
use crate::source::schema::widen::common_type_or_text;

/// The table's schema, with room for the rows of this one too.
pub(crate) fn evolved(table: &Schema, own: &Schema) -> Result<SchemaRef, RowProblem> {
    let mut fields = table.fields().to_vec();
    for field in own.fields() {
        match fields.iter_mut().find(|known| known.name() == field.name()) {
            None => fields.push(Arc::clone(field)),
            Some(known) => {
                let wider = common_type_or_text(known.data_type(), field.data_type());
                let wider = wider.ok_or_else(|| other_type(known, field.data_type()))?;
                *known = Arc::new(known.as_ref().clone().with_data_type(wider));
            }
        }
    }
    Ok(Arc::new(Schema::new(fields)))
}

/// The rows in the table's schema, without any column that it does not have.
pub(crate) fn in_table(rows: &RecordBatch, table: &SchemaRef) -> Result<RecordBatch, RowProblem> {
    let column = |field: &FieldRef| match rows.column_by_name(field.name()) {
        Some(values) => same_values_as(values, field.data_type())
            .map_err(|_| other_type(field, values.data_type())),
        None => Ok(new_null_array(field.data_type(), rows.num_rows())),
    };
    let columns = table
        .fields()
        .iter()
        .map(column)
        .collect::<Result<_, _>>()?;
    let count = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
    RecordBatch::try_new_with_options(Arc::clone(table), columns, &count)
        .map_err(RowProblem::AvroValue)
}

pub(crate) fn other_type(column: &Field, own: &DataType) -> RowProblem {
    RowProblem::OtherAvroType {
        column: column.name().clone(),
        own: own.to_string(),
        earlier: column.data_type().to_string(),
    }
}
