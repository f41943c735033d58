//! Dictionary columns pass through the join as plain values, and are packed again on the way out.
//!
//! Arrow joins the dictionaries of the batches that it gathers from. They then grow without end, and
//! overflow narrow codes. Text is unpacked to views, which copies no strings.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, UInt32Array, new_null_array};
use arrow::compute::{filter, is_not_null, take};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use datafusion::common::{DataFusionError, Result};

use super::keys::ids::KeyIds;
use super::strict_cast::strict_cast;
use super::views::{Waste, compacted};

/// A dictionary up to this size is kept for the output.
const MOST_KEPT_VALUES: usize = 1 << 16;
const MOST_KEPT_BYTES: usize = 8 << 20;

/// The type with each dictionary in it replaced.
pub(crate) fn with_dictionaries(
    data_type: &DataType,
    replace: &impl Fn(&DataType, &DataType) -> DataType,
) -> DataType {
    let inner = |field: &FieldRef| {
        Arc::new(
            field
                .as_ref()
                .clone()
                .with_data_type(with_dictionaries(field.data_type(), replace)),
        )
    };
    match data_type {
        DataType::Dictionary(codes, values) => replace(codes, values),
        DataType::List(item) => DataType::List(inner(item)),
        DataType::LargeList(item) => DataType::LargeList(inner(item)),
        DataType::FixedSizeList(item, length) => DataType::FixedSizeList(inner(item), *length),
        DataType::Map(entries, sorted) => DataType::Map(inner(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        other => other.clone(),
    }
}

/// The type with codes that no table outgrows.
pub(crate) fn with_wide_codes(data_type: &DataType) -> DataType {
    with_dictionaries(data_type, &|codes, values| {
        let codes = if codes.primitive_width() < Some(4) {
            &DataType::Int32
        } else {
            codes
        };
        DataType::Dictionary(Box::new(codes.clone()), Box::new(values.clone()))
    })
}

/// The rows have more different values than their codes can number. Fewer rows may do.
pub(crate) fn has_too_many_values(error: &DataFusionError) -> bool {
    matches!(error, DataFusionError::ArrowError(error, _) if matches!(**error, ArrowError::DictionaryKeyOverflowError))
}

/// The input's first dictionary. While it has every value, the output shares it, and so keeps its order.
#[derive(Debug)]
struct Known {
    values: ArrayRef,
    /// Numbers each value by its place.
    codes: KeyIds,
}

/// Unpacks and packs one column.
#[derive(Debug)]
pub(crate) struct Packer {
    packed: DataType,
    pub plain: DataType,
    known: OnceLock<Mutex<Option<Known>>>,
}

impl Packer {
    /// `None` if the type has no dictionary, or one too deep for Arrow's casts.
    pub fn of(packed: &DataType) -> Option<Self> {
        let plain = with_dictionaries(packed, &|_, values| match values {
            text if text.is_string() => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
            other => other.clone(),
        });
        let comes_back = || {
            strict_cast(&new_null_array(packed, 1), &plain)
                .and_then(|rows| strict_cast(&rows, packed))
                .is_ok()
        };
        let is_packed =
            plain != *packed && (matches!(packed, DataType::Dictionary(..)) || comes_back());
        is_packed.then(|| Self {
            packed: packed.clone(),
            plain,
            known: OnceLock::new(),
        })
    }

    pub fn unpack(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let Some(dictionary) = column.as_any_dictionary_opt() else {
            return Ok(strict_cast(column, &self.plain)?);
        };
        let values = dictionary.values();
        self.known.get_or_init(|| Mutex::new(self.numbered(values)));
        // Other values would all be cast, though the rows use few of them.
        if values.len() > column.len()
            && !matches!(values.data_type(), DataType::Utf8 | DataType::Binary)
        {
            return Ok(strict_cast(
                &take(values, dictionary.keys(), None)?,
                &self.plain,
            )?);
        }
        Ok(strict_cast(column, &self.plain)?)
    }

    pub fn pack(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let DataType::Dictionary(code_type, value_type) = &self.packed else {
            return Ok(strict_cast(column, &self.packed)?);
        };
        let (codes, values) = match self.by_known_codes(column)? {
            Some(coded) => coded,
            None => {
                let (codes, firsts) = by_new_codes(column)?;
                let values = compacted(&take(column, &firsts, None)?, Waste::Little)?;
                (codes, strict_cast(&values, value_type)?)
            }
        };
        let bits = 8 * code_type.primitive_width().unwrap_or(8)
            - usize::from(code_type.is_signed_integer());
        if values.len() as u128 > 1 << bits {
            return Err(ArrowError::DictionaryKeyOverflowError.into());
        }
        Ok(strict_cast(
            &DictionaryArray::try_new(codes, values)?,
            &self.packed,
        )?)
    }

    fn numbered(&self, values: &ArrayRef) -> Option<Known> {
        if values.len() > MOST_KEPT_VALUES || values.get_buffer_memory_size() > MOST_KEPT_BYTES {
            return None;
        }
        let (mut codes, mut ids) = (KeyIds::default(), Vec::new());
        codes
            .assign(&strict_cast(values, &self.plain).ok()?, &mut ids)
            .ok()?;
        let are_distinct = codes.len() == values.len() && values.logical_null_count() == 0;
        are_distinct.then(|| Known {
            values: Arc::clone(values),
            codes,
        })
    }

    fn by_known_codes(&self, column: &ArrayRef) -> Result<Option<(UInt32Array, ArrayRef)>> {
        let Some(known) = self.known.get() else {
            return Ok(None);
        };
        let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(Known { values, codes }) = known.as_mut() else {
            return Ok(None);
        };

        // What lies under a NULL may be any value.
        let (nulls, mut ids) = (column.logical_nulls(), Vec::new());
        codes.assign(&filter(column, &is_not_null(column)?)?, &mut ids)?;
        if codes.len() > values.len() {
            *known = None;
            return Ok(None);
        }
        let mut ids = ids.into_iter();
        let code = |row| {
            nulls
                .as_ref()
                .is_none_or(|nulls| nulls.is_valid(row))
                .then(|| ids.next())
                .flatten()
        };
        Ok(Some((
            (0..column.len()).map(code).collect(),
            Arc::clone(values),
        )))
    }
}

/// Each row's code, and the first row that has each code.
fn by_new_codes(column: &ArrayRef) -> Result<(UInt32Array, UInt32Array)> {
    let (mut keys, mut ids) = (KeyIds::default(), Vec::new());
    keys.assign(column, &mut ids)?;

    let (nulls, mut code_of, mut firsts) =
        (column.logical_nulls(), vec![None; keys.limit()], Vec::new());
    let code = |(row, id): (usize, u32)| {
        nulls
            .as_ref()
            .is_none_or(|nulls| nulls.is_valid(row))
            .then(|| {
                *code_of[id as usize].get_or_insert_with(|| {
                    firsts.push(row as u32);
                    firsts.len() as u32 - 1
                })
            })
    };
    let codes = ids.into_iter().enumerate().map(code).collect();
    Ok((codes, firsts.into()))
}
