//! Ordered categories as their places in that order, and back.
//!
//! `low`, `medium` and `high` would sort wrongly as text. The rules for values wrap such a column in the first function
//! wherever it is ordered, and the result of a `min` or `max` in the second.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field};
use datafusion::common::{Result, exec_datafusion_err};
use serde::{Deserialize, Serialize};

use crate::columnar::{CATEGORIES, list_note, strict_cast};

/// Each holds the categories, from the least to the greatest.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Category {
    PlaceOf(Vec<String>),
    AtPlace(Vec<String>),
}

impl Category {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::PlaceOf(_) => "place_of_category",
            Self::AtPlace(_) => "category_at",
        }
    }

    pub(super) fn field(&self) -> Field {
        match self {
            Self::PlaceOf(_) => Field::new(self.name(), DataType::Int64, true),
            Self::AtPlace(categories) => Field::new(self.name(), DataType::Utf8, true)
                .with_metadata([(CATEGORIES.to_owned(), list_note(categories))].into()),
        }
    }

    pub(super) fn evaluate(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let categories = match self {
            Self::PlaceOf(categories) => categories,
            Self::AtPlace(categories) => {
                return Ok(take(
                    &StringArray::from_iter_values(categories),
                    values,
                    None,
                )?);
            }
        };
        let places: HashMap<&str, i64> = categories.iter().map(String::as_str).zip(0..).collect();
        let place = |text: &str| {
            places.get(text).copied().ok_or_else(|| {
                exec_datafusion_err!(
                    "'{text}' has no place among the ordered categories '{}': to compare as text, cast to TEXT",
                    categories[..categories.len().min(20)].join("', '")
                )
            })
        };
        let texts = strict_cast(values, &DataType::Utf8View)?;
        let places = texts
            .as_string_view()
            .iter()
            .map(|text| text.map(place).transpose());
        Ok(Arc::new(places.collect::<Result<Int64Array>>()?))
    }
}
