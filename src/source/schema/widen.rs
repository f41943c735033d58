//! Widens the schemas of several files to one, and brings a file's values to it.
//!
//! The files of a table may differ in the order, the number and the width of their columns. The table gets each column in
//! a type that holds all of them. No value may change on the way, so one that would round is an error.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use datafusion::common::{DataFusionError, Result};

use crate::columnar::{
    Numbers, Operation, common_key_type, names_of, retyped, same_values_as, strict_cast, values_of,
    with_wide_codes,
};
use crate::source::error::ReadError;

/// The narrowest schema that holds all of these, each given with its file's name. Columns keep the order in which
/// they first appear.
///
/// # Errors
///
/// If a file repeats a name, shares no column with the others, or has a column whose type has nothing in common with
/// theirs.
pub(crate) fn widen<'a>(files: impl IntoIterator<Item = (&'a str, SchemaRef)>) -> Result<Schema> {
    let files = Vec::from_iter(files);
    let mut fields: Vec<Field> = Vec::new();
    let mut places: HashMap<&str, usize> = HashMap::new();
    for (name, schema) in &files {
        let file = (*name).to_owned();
        let names = names_of(schema.fields());
        let mut seen = HashSet::new();
        if let Some(repeated) = names.iter().find(|column| !seen.insert(**column)) {
            return Err(ReadError::RepeatedColumn(file, (*repeated).to_owned()).into());
        }
        let shares_one = names.iter().any(|column| places.contains_key(column));
        if !shares_one && !fields.is_empty() && !names.is_empty() {
            return Err(ReadError::NoSharedColumn(file, files[0].0.to_owned()).into());
        }
        for field in schema.fields() {
            let place = *places.entry(field.name()).or_insert(fields.len());
            let Some(known) = fields.get_mut(place) else {
                let is_nullable = field.is_nullable() || files.len() > 1;
                fields.push(field.as_ref().clone().with_nullable(is_nullable));
                continue;
            };
            let (earlier, own) = (known.data_type().clone(), field.data_type().clone());
            if earlier != own {
                let Some(wider) = common_type(&earlier, &own) else {
                    let column = field.name().clone();
                    return Err(ReadError::NoCommonType {
                        file,
                        column,
                        own,
                        earlier,
                    }
                    .into());
                };
                known.set_data_type(wider);
            }
        }
    }
    // Each file and row group may have a dictionary of its own, and DataFusion joins them.
    Ok(retyped(&Schema::new(fields), with_wide_codes))
}

/// The narrowest type that holds both. A record has the members of both, which go by their names.
pub(crate) fn common_type(earlier: &DataType, own: &DataType) -> Option<DataType> {
    common_type_or(earlier, own, &|_| None)
}

/// The same, but as in a column of text, anything plain can widen to text.
pub(crate) fn common_type_or_text(earlier: &DataType, own: &DataType) -> Option<DataType> {
    common_type_or(earlier, own, &|both| {
        let has_text = both.iter().any(|one| one.is_string());
        (has_text && !both.iter().any(|one| one.is_nested())).then_some(DataType::Utf8)
    })
}

/// `otherwise` is asked, at any depth, about two types that have nothing in common.
fn common_type_or(
    earlier: &DataType,
    own: &DataType,
    otherwise: &dyn Fn([&DataType; 2]) -> Option<DataType>,
) -> Option<DataType> {
    use DataType::{Float32, Float64, List, Map, Struct};
    let both = |known: &FieldRef, other: &Field| {
        let field = known
            .as_ref()
            .clone()
            .with_nullable(known.is_nullable() || other.is_nullable());
        Some(Arc::new(field.with_data_type(common_type_or(
            known.data_type(),
            other.data_type(),
            otherwise,
        )?)))
    };
    let optional = |field: &FieldRef| Arc::new(field.as_ref().clone().with_nullable(true));
    match (earlier, own) {
        _ if earlier == own => Some(own.clone()),
        (Struct(known), Struct(others)) => {
            let kept = known.iter().map(|field| match others.find(field.name()) {
                Some((_, other)) => both(field, other),
                None => Some(optional(field)),
            });
            let new = others
                .iter()
                .filter(|other| known.find(other.name()).is_none());
            kept.chain(new.map(optional).map(Some))
                .collect::<Option<_>>()
                .map(Struct)
        }
        (List(known), List(other)) => both(known, other).map(List),
        (Map(known, is_sorted), Map(other, _)) if entry_names(known) == entry_names(other) => {
            Some(Map(both(known, other)?, *is_sorted))
        }
        // Few whole numbers fit 32 bits of a float.
        (Float32, other) | (other, Float32) if other.is_integer() => Some(Float64),
        (DataType::Null, other) | (other, DataType::Null) => Some(other.clone()),
        _ => common_key_type(earlier, own).or_else(|| otherwise([earlier, own])),
    }
}

fn entry_names(entry: &Field) -> Vec<&str> {
    match entry.data_type() {
        DataType::Struct(parts) => names_of(parts),
        _ => Vec::new(),
    }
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
        DataFusionError::from(ReadError::ValueChanges {
            file: file.to_owned(),
            column: common.name().clone(),
            own: own.clone(),
            common: wanted.clone(),
            others: others.to_owned(),
            problem,
        })
    };
    let converted = match own.is_nested() {
        true => same_values_as(values, wanted),
        false => strict_cast(values, wanted),
    };
    let converted = converted.map_err(|error| refusal(format!("does not fit ({error})")))?;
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

/// The schema with the columns that the files' folders add: whole numbers if every value is written as one, else text.
pub(crate) fn with_folder_columns<'a>(
    own: &Schema,
    folders: impl Iterator<Item = &'a [(String, String)]>,
) -> Schema {
    let mut added: Vec<Field> = Vec::new();
    for (name, value) in folders
        .flatten()
        .filter(|(name, _)| own.index_of(name).is_err())
    {
        let place = added.iter().position(|known| known.name() == name);
        let place = place.unwrap_or_else(|| {
            added.push(Field::new(name, DataType::Int64, true));
            added.len() - 1
        });
        let is_whole = value
            .parse::<i64>()
            .is_ok_and(|number| number.to_string() == *value);
        if !is_whole && !value.is_empty() {
            added[place].set_data_type(DataType::Utf8);
        }
    }
    let fields = own.fields().iter().cloned();
    Schema::new(Vec::from_iter(
        fields.chain(added.into_iter().map(Arc::new)),
    ))
}

/// What a file's folders give for a column. `None` is NULL.
pub(crate) fn folder_value<'a>(folders: &'a [(String, String)], column: &str) -> Option<&'a str> {
    let found = folders
        .iter()
        .find(|(name, value)| name == column && !value.is_empty());
    found.map(|(_, value)| value.as_str())
}
