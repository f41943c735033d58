//! One schema for several typed files, whose columns may differ in order, number and width.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err};

use crate::columnar::{common_key_type, with_wide_codes};

fn check_distinct<'a>(file: &str, mut columns: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match columns.find(|name| !seen.insert(*name)) {
        Some(name) => {
            exec_err!("{file} has two columns named '{name}', and one would be lost: rename it")
        }
        None => Ok(()),
    }
}

pub(super) fn shares_no_column(file: &str, first: &str) -> DataFusionError {
    exec_datafusion_err!(
        "{file} shares no column with {first}, so they cannot be one table: pick the files with a glob"
    )
}

pub(super) fn merged_schema(files: Vec<(&str, SchemaRef)>) -> Result<Schema> {
    let (mut fields, mut places): (Vec<Field>, HashMap<&String, usize>) = Default::default();
    for (name, schema) in &files {
        check_distinct(
            name,
            schema.fields().iter().map(|field| field.name().as_str()),
        )?;
        let is_known = |field: &FieldRef| places.contains_key(field.name());
        if !fields.is_empty()
            && !schema.fields().is_empty()
            && !schema.fields().iter().any(is_known)
        {
            return Err(shares_no_column(name, files[0].0));
        }
        for field in schema.fields() {
            let place = *places.entry(field.name()).or_insert(fields.len());
            let Some(known) = fields.get_mut(place) else {
                fields.push(
                    field
                        .as_ref()
                        .clone()
                        .with_nullable(field.is_nullable() || files.len() > 1),
                );
                continue;
            };
            let (one, other) = (known.data_type(), field.data_type());
            let wider = if one == other {
                Some(one.clone())
            } else {
                common_key_type(one, other)
            };
            known.set_data_type(wider.ok_or_else(|| {
                exec_datafusion_err!(
                    "column '{}' is {other} in {name}, but {one} in an earlier file of the table",
                    field.name()
                )
            })?);
        }
    }
    // Each file and row group may have a dictionary of its own, and DataFusion joins them.
    fields
        .iter_mut()
        .for_each(|field| field.set_data_type(with_wide_codes(field.data_type())));
    Ok(Schema::new(fields))
}

/// The columns that the files' folders add: whole numbers if every value is written as one, else text.
pub(super) fn partition_columns<'a>(
    files: impl Iterator<Item = &'a [(String, String)]>,
    own: &Schema,
) -> Vec<(String, DataType)> {
    let mut columns: Vec<(String, DataType)> = Vec::new();
    for (name, value) in files
        .flatten()
        .filter(|(name, _)| own.index_of(name).is_err())
    {
        let place = columns
            .iter()
            .position(|(known, _)| known == name)
            .unwrap_or_else(|| {
                columns.push((name.clone(), DataType::Int64));
                columns.len() - 1
            });
        if !value.is_empty()
            && !value
                .parse::<i64>()
                .is_ok_and(|number| number.to_string() == *value)
        {
            columns[place].1 = DataType::Utf8;
        }
    }
    columns
}
