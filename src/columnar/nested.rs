//! Rebuilds a nested column around changed children.
//!
//! Formats differ in which types they have. A reader or a writer says what becomes of one plain column, and this
//! applies that at every depth of records, lists and maps.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use arrow::datatypes::{Field, FieldRef};
use arrow::error::ArrowError;

pub(crate) type FieldAndValues = (Field, ArrayRef);

/// `change` gets each member of a record, the items of a list, or the values of a map. Any other column stays as it is.
pub(crate) fn with_children(
    values: &ArrayRef,
    mut change: impl FnMut(&Field, &ArrayRef) -> Result<FieldAndValues, ArrowError>,
) -> Result<ArrayRef, ArrowError> {
    if let Some(record) = values.as_struct_opt() {
        let members = record.fields().iter().zip(record.columns());
        let members = members.map(|(field, column)| change(field, column));
        let (fields, columns): (Vec<_>, _) = members.collect::<Result<_, _>>()?;
        let nulls = record.nulls().cloned();
        let record = StructArray::try_new_with_length(fields.into(), columns, nulls, record.len())?;
        return Ok(Arc::new(record));
    }
    if let Some(list) = values.as_list_opt::<i32>() {
        let (field, offsets, items, nulls) = list.clone().into_parts();
        let (field, items) = change(&field, &items)?;
        return Ok(Arc::new(ListArray::try_new(
            field.into(),
            offsets,
            items,
            nulls,
        )?));
    }
    let Some(map) = values.as_map_opt() else {
        return Ok(Arc::clone(values));
    };
    let (field, offsets, entries, nulls, is_sorted) = map.clone().into_parts();
    let (value, items) = change(&entries.fields()[1], entries.column(1))?;
    let fields: Vec<FieldRef> = vec![Arc::clone(&entries.fields()[0]), value.into()];
    let entries = StructArray::try_new(fields.into(), vec![Arc::clone(map.keys()), items], None)?;
    let field = Field::new(field.name(), entries.data_type().clone(), false);
    Ok(Arc::new(MapArray::try_new(
        field.into(),
        offsets,
        entries,
        nulls,
        is_sorted,
    )?))
}
