//! The columns that stand for a join's keys when rows are compared.
//!
//! Usually a key has one part: its column, cast to the common type. Where that cast could make different values equal,
//! as between a float and a long integer, a second part holds what the first has lost.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, Float64Type};
use datafusion::common::Result;

use super::common_type::{common_key_type, values_of};
use super::text::cleaned_texts;
use crate::columnar::numbers::Numbers;
use crate::columnar::schema::{FROM_TEXT, listed_in};
use crate::columnar::strict_cast::strict_cast;
use crate::spec::{PerSide, Side};

const UUID: DataType = DataType::FixedSizeBinary(16);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Conversion {
    Cast,
    UuidAsText,
    /// Floats of two widths, each as the float that is nearest to its shortest text.
    ShortestText,
    /// The float that is nearest to a number. Against decimals, a float stands for its shortest text.
    NearestFloat {
        by_text: bool,
    },
    /// The digits of a number that is not that float, so that it meets none. Else empty.
    Remainder {
        by_text: bool,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct KeyPart {
    /// The key that it is made from.
    pub key: usize,
    pub data_type: DataType,
    conversion: Conversion,
    /// For text beside a key from a text file: the marks that are NULL on each side.
    null_marks: Option<PerSide<Vec<String>>>,
    pub nulls_equal: bool,
}

impl KeyPart {
    /// The part that holds the value of a key with these two types, if they can be compared.
    pub fn new(key: usize, [a, b]: [&DataType; 2], nulls_equal: bool) -> Option<Self> {
        let (data_type, conversion) = match (values_of(a), values_of(b)) {
            (text, &UUID) | (&UUID, text) if text.is_string() => {
                (text.clone(), Conversion::UuidAsText)
            }
            (float, exact) | (exact, float)
                if float.is_floating() && (exact.is_integer() || exact.is_decimal()) =>
            {
                (
                    DataType::Float64,
                    Conversion::NearestFloat {
                        by_text: exact.is_decimal(),
                    },
                )
            }
            (a, b) if a.is_floating() && b.is_floating() && a != b => {
                (DataType::Float64, Conversion::ShortestText)
            }
            _ => (common_key_type(a, b)?, Conversion::Cast),
        };
        Some(Self {
            key,
            data_type,
            conversion,
            null_marks: None,
            nulls_equal,
        })
    }

    /// If it is text, and one of its columns is from a text file, it is [cleaned](cleaned_texts) on both sides.
    pub fn beside_text_files(self, fields: PerSide<&Field>) -> Self {
        let marks = fields.map(|field| listed_in(field, FROM_TEXT));
        let of = |side: Side| marks[side].clone().or(marks[side.other()].clone());
        let null_marks = of(Side::A)
            .zip(of(Side::B))
            .filter(|_| self.data_type.is_string());
        Self {
            null_marks: null_marks.map(|(a, b)| PerSide::new(a, b)),
            ..self
        }
    }

    /// Whether its values may differ from the text that was typed, which is what the output shows.
    pub fn is_cleaned(&self) -> bool {
        self.null_marks.is_some()
    }

    /// A second part, where this one alone would make different numbers equal.
    pub fn remainder(&self) -> Option<Self> {
        let Conversion::NearestFloat { by_text } = self.conversion else {
            return None;
        };
        Some(Self {
            data_type: DataType::Utf8,
            conversion: Conversion::Remainder { by_text },
            ..self.clone()
        })
    }

    /// Whether DataFusion's hash of a cast to `data_type` keeps equal keys together.
    pub fn can_partition(&self) -> bool {
        self.conversion == Conversion::Cast
            && !self.is_cleaned()
            && !values_of(&self.data_type).is_floating()
    }

    /// The part's values for one side's key column.
    pub fn values(&self, side: Side, column: &ArrayRef) -> Result<ArrayRef> {
        let values = self.in_common_type(column)?;
        match &self.null_marks {
            Some(marks) => Ok(strict_cast(
                &cleaned_texts(&values, &marks[side])?,
                &self.data_type,
            )?),
            None => Ok(values),
        }
    }

    /// The same before any cleaning.
    pub fn in_common_type(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let is_float = values_of(column.data_type()).is_floating();
        let converted: ArrayRef = match self.conversion {
            Conversion::UuidAsText if *values_of(column.data_type()) == UUID => {
                let bytes = strict_cast(column, &UUID)?;
                Arc::new(StringArray::from_iter(
                    bytes
                        .as_fixed_size_binary()
                        .iter()
                        .map(|id| id.map(uuid_text)),
                ))
            }
            Conversion::NearestFloat { by_text: true } | Conversion::ShortestText => {
                Numbers::of(column)?.into_array(&DataType::Float64)?
            }
            Conversion::Remainder { .. } if is_float => {
                Arc::new(StringArray::new_repeated("", column.len()))
            }
            Conversion::Remainder { by_text } => {
                let texts = strict_cast(column, &DataType::Utf8)?;
                let inexact = |text: &&str| !survives_as_float(text, by_text);
                let texts = texts
                    .as_string::<i32>()
                    .iter()
                    .map(|text| text.filter(inexact).unwrap_or(""));
                Arc::new(StringArray::from_iter_values(texts))
            }
            _ => Arc::clone(column),
        };
        let values = strict_cast(&converted, &self.data_type)?;
        match self
            .nulls_equal
            .then(|| not_nan(&values))
            .transpose()?
            .flatten()
        {
            Some(numbers) => Ok(nullif(&values, &BooleanArray::new(!numbers.inner(), None))?),
            None => Ok(values),
        }
    }

    /// Marks as NULL the rows that have no key, and so match nothing.
    pub fn lacking(&self, values: &ArrayRef) -> Result<Option<NullBuffer>> {
        if self.nulls_equal {
            return Ok(None);
        }
        Ok(NullBuffer::union(
            values.logical_nulls().as_ref(),
            not_nan(values)?.as_ref(),
        ))
    }
}

fn not_nan(values: &ArrayRef) -> Result<Option<NullBuffer>> {
    if !values_of(values.data_type()).is_floating() {
        return Ok(None);
    }
    let floats = strict_cast(values, &DataType::Float64)?;
    Ok(Some(
        floats
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .map(|float| !float.is_nan())
            .collect(),
    ))
}

fn survives_as_float(number: &str, by_text: bool) -> bool {
    let trimmed = if number.contains('.') {
        number.trim_end_matches('0').trim_end_matches('.')
    } else {
        number
    };
    let is_same = |float: f64| {
        trimmed
            == if by_text {
                float.to_string()
            } else {
                format!("{float:.0}")
            }
    };
    trimmed.len() <= f64::DIGITS as usize || number.parse().is_ok_and(is_same)
}

pub(crate) fn uuid_text(bytes: &[u8]) -> String {
    let digits = format!(
        "{:032x}",
        bytes.iter().fold(0, |id, byte| id << 8 | u128::from(*byte))
    );
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|group| &digits[group])
        .join("-")
}
