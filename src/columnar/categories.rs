//! The order of ordered categories, such as `low < medium < high`.
//!
//! Arrow keeps it in the order of each batch's dictionary, which no query plan can see and which a join or a
//! sort may change. So whoever opens a table reads it off once, and leaves it as a note on the field.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};

use super::schema::{CATEGORIES, list_note};
use super::strict_cast::strict_cast;

/// Whether the field holds ordered categories of text that have no note yet.
pub(crate) fn lacks_its_order(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Dictionary(_, values) if values.is_string())
        && field.dict_is_ordered() == Some(true)
        && !field.metadata().contains_key(CATEGORIES)
}

/// The longest of the dictionaries, if each of the others has its values in the same order.
fn common_order<'a>(columns: impl Iterator<Item = &'a dyn Array>) -> Option<Vec<String>> {
    let mut order: Vec<String> = Vec::new();
    for column in columns {
        let values = strict_cast(column.as_any_dictionary_opt()?.values(), &DataType::Utf8).ok()?;
        let mut own: Vec<String> = values
            .as_string::<i32>()
            .iter()
            .flatten()
            .map(str::to_owned)
            .collect();
        if own.len() > order.len() {
            std::mem::swap(&mut own, &mut order);
        }
        let mut rest = order.iter();
        own.iter()
            .all(|value| rest.any(|other| other == value))
            .then_some(())?;
    }
    Some(order)
}

/// The schema with a note on each column of ordered categories whose order the batches agree on.
pub fn with_category_orders(schema: &Schema, batches: &[RecordBatch]) -> Schema {
    let noted = |field: &FieldRef| {
        let mut field = field.as_ref().clone();
        let mut columns = batches
            .iter()
            .filter_map(|batch| batch.column_by_name(field.name()))
            .peekable();
        if lacks_its_order(&field) && columns.peek().is_some() {
            let order = common_order(columns.map(AsRef::as_ref));
            field
                .metadata_mut()
                .extend(order.map(|order| (CATEGORIES.to_owned(), list_note(&order))));
        }
        field
    };
    Schema::new_with_metadata(
        Vec::from_iter(schema.fields().iter().map(noted)),
        schema.metadata().clone(),
    )
}
