//! Names for formats in which a repeated one would hide a column.
//!
//! `SELECT a.t, b.t` gives two columns called `t`. A JSON object, or a reader of Parquet, would keep only one of them.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::Schema;

/// The second `t` becomes `t_1`, and the third `t_2`, passing over names that other columns have.
pub(crate) fn distinct_names(schema: &Schema) -> Vec<String> {
    let given = || schema.fields().iter().map(|field| field.name());
    let (mut taken, mut repeats): (HashSet<String>, HashMap<&String, usize>) =
        (given().cloned().collect(), HashMap::new());
    let distinct = |name| {
        let Some(count) = repeats.get_mut(name) else {
            repeats.insert(name, 0);
            return String::clone(name);
        };
        loop {
            *count += 1;
            let numbered = format!("{name}_{count}");
            if taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    };
    given().map(distinct).collect()
}

pub(crate) fn with_distinct_names(schema: &Schema) -> Schema {
    let fields = schema.fields().iter().zip(distinct_names(schema));
    Schema::new(
        fields
            .map(|(field, name)| field.as_ref().clone().with_name(name))
            .collect::<Vec<_>>(),
    )
}
