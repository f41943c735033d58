//! One schema for several typed files, whose columns may differ in order, number and width.

use std::collections::{HashMap, HashSet};

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err};

use crate::columnar::{
    Numbers, Operation, common_key_type, strict_cast, values_of, with_wide_codes,
};

fn check_distinct<'a>(file: &str, mut columns: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match columns.find(|name| !seen.insert(*name)) {
        Some(name) => {
            exec_err!("{file} has two columns named '{name}', and one would be lost: rename it")
        }
        None => Ok(()),
    }
}

pub(crate) fn shares_no_column(file: &str, first: &str) -> DataFusionError {
    exec_datafusion_err!(
        "{file} shares no column with {first}, so they cannot be one table: pick the files with a glob"
    )
}

pub(crate) fn merged_schema(files: Vec<(&str, SchemaRef)>) -> Result<Schema> {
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

/// Whether a cast of a file's column to the table's type could round a number.
pub(crate) fn may_round(own: &DataType, common: &DataType) -> bool {
    let (own, common) = (values_of(own), values_of(common));
    own != common
        && own.is_numeric()
        && common.is_numeric()
        && (own.is_floating() || common.is_floating())
}

/// A file in which a column has another type than `own`, for [`in_common_type`] to name.
pub(crate) fn file_that_differs<'a>(
    files: impl IntoIterator<Item = (&'a str, SchemaRef)>,
    column: &str,
    own: &DataType,
) -> &'a str {
    let differs = |(_, schema): &(&str, SchemaRef)| {
        schema
            .field_with_name(column)
            .is_ok_and(|other| other.data_type() != own)
    };
    files
        .into_iter()
        .find(differs)
        .map_or("the others", |(name, _)| name)
}

/// A file's column in the table's type. `others` names the files that have brought that type about.
///
/// # Errors
///
/// If a value does not fit, or would come out as another number.
pub(crate) fn in_common_type(
    values: &ArrayRef,
    common: &Field,
    file: &str,
    others: &str,
) -> Result<ArrayRef> {
    let (own, wanted) = (values.data_type(), common.data_type());
    let refusal = |problem: String| {
        exec_datafusion_err!(
            "column '{}' is {own} in {file}, but must be {wanted} to stand beside {others}, and {problem}: read the \
             files as tables of their own, and cast them in SQL",
            common.name()
        )
    };
    let converted =
        strict_cast(values, wanted).map_err(|error| refusal(format!("does not fit ({error})")))?;
    if may_round(own, wanted) {
        let signs = Numbers::of(values)?.apply(Operation::Compare, Numbers::of(&converted)?)?;
        let signs = signs.into_array(&DataType::Int64)?;
        if let Some(row) = signs
            .as_primitive::<Int64Type>()
            .iter()
            .position(|sign| sign.is_some_and(|sign| sign != 0))
        {
            return Err(refusal(format!(
                "its value {} would change",
                array_value_to_string(values, row)?
            )));
        }
    }
    Ok(converted)
}

/// The columns that the files' folders add: whole numbers if every value is written as one, else text.
pub(crate) fn partition_columns<'a>(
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
