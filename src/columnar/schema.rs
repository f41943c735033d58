//! A schema's names, and the notes that readers leave on its fields.

use arrow::datatypes::{FieldRef, Fields, Schema};

pub(crate) fn names_of(fields: &Fields) -> Vec<&str> {
    fields.iter().map(|field| field.name().as_str()).collect()
}

/// The reader's notes on a column are not for other programs.
pub fn without_notes(schema: &Schema) -> Schema {
    let plain = |field: &FieldRef| {
        let mut field = field.as_ref().clone();
        field
            .metadata_mut()
            .retain(|key, _| !key.starts_with("timejoin."));
        field
    };
    Schema::new(schema.fields().iter().map(plain).collect::<Vec<_>>())
}
