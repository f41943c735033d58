//! `min`, `max`, `first_value` and `last_value`, which pick one of the values.
//!
//! The summary of some rows is the value that was picked from them. Numbers and times are kept as they are. Any other
//! type is kept in Arrow's row format, so that no summary keeps a whole batch alive.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::BooleanArray;
use arrow::array::{
    ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;

use super::fold::Fold;
use crate::columnar::strict_cast;
use crate::engine::aggregates::arguments::Arguments;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine::aggregates) enum Pick {
    Least,
    Greatest,
    First,
    Last,
}

/// How values are kept apart from their arrays.
pub(in crate::engine::aggregates) trait Keeping:
    Send + 'static
{
    type Value: Clone + Default + Send;

    /// A NULL gives any value.
    fn read(&self, values: &ArrayRef) -> Result<Vec<Self::Value>>;

    fn is_less(one: &Self::Value, other: &Self::Value) -> bool;

    fn write(&self, values: Vec<Self::Value>, nulls: NullBuffer) -> Result<ArrayRef>;

    fn heap_bytes(&self) -> usize {
        0
    }
}

/// Flags, and no enum, so that two are combined without a branch.
#[derive(Clone, Default)]
pub(in crate::engine::aggregates) struct Picked<V> {
    value: V,
    has_row: bool,
    has_value: bool,
}

pub(in crate::engine::aggregates) struct Picks<K> {
    pub pick: Pick,
    pub ignores_nulls: bool,
    pub keeping: K,
    /// Of the values, without any dictionary.
    pub data_type: DataType,
}

impl<K: Keeping> Fold for Picks<K> {
    type Summary = Picked<K::Value>;

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Self::Summary>> {
        let values = self.keeping.read(&arguments.first()?)?;
        let complete = arguments.complete();
        let picked = |value, has_row, has_value| Picked {
            value,
            has_row,
            has_value,
        };
        let Some(complete) = complete else {
            return Ok(values
                .into_iter()
                .map(|value| picked(value, true, true))
                .collect());
        };
        let picked = |(row, (value, has_value))| {
            picked(
                value,
                has_value || (!self.ignores_nulls && arguments.is_kept(row)),
                has_value,
            )
        };
        Ok(values
            .into_iter()
            .zip(&complete)
            .enumerate()
            .map(picked)
            .collect())
    }

    #[inline(always)]
    fn combine(&self, earlier: &Self::Summary, later: &Self::Summary) -> Self::Summary {
        std::hint::select_unpredictable(self.takes_later(earlier, later), later, earlier).clone()
    }

    #[inline(always)]
    fn takes_later(&self, earlier: &Self::Summary, later: &Self::Summary) -> bool {
        let prefers_later = match self.pick {
            Pick::Least => K::is_less(&later.value, &earlier.value),
            Pick::Greatest => K::is_less(&earlier.value, &later.value),
            Pick::First => false,
            Pick::Last => true,
        };
        !earlier.has_row | (later.has_row & prefers_later)
    }

    fn values(&self, summaries: Vec<Self::Summary>) -> Result<ArrayRef> {
        let present = BooleanBuffer::collect_bool(summaries.len(), |row| summaries[row].has_value);
        let values = summaries.iter().map(|picked| picked.value.clone());
        self.keeping.write(values.collect(), present.into())
    }

    /// The value, and whether any row was picked. A picked value may be NULL.
    fn to_parts(&self, summaries: Vec<Self::Summary>) -> Result<Vec<ArrayRef>> {
        let has_row = BooleanArray::from(Vec::from_iter(
            summaries.iter().map(|picked| picked.has_row),
        ));
        Ok(vec![
            strict_cast(&self.values(summaries)?, &self.data_type)?,
            Arc::new(has_row),
        ])
    }

    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<Self::Summary>> {
        let (nulls, has_row) = (parts[0].logical_nulls(), parts[1].as_boolean());
        let picked = |(row, value)| Picked {
            value,
            has_row: has_row.value(row),
            has_value: nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)),
        };
        Ok(self
            .keeping
            .read(&parts[0])?
            .into_iter()
            .enumerate()
            .map(picked)
            .collect())
    }

    fn heap_bytes(&self) -> usize {
        self.keeping.heap_bytes()
    }
}

/// For values that a cast to `T` keeps whole and in order.
pub(in crate::engine::aggregates) struct AsNumbers<T> {
    data_type: DataType,
    number: PhantomData<fn() -> T>,
}

impl<T> AsNumbers<T> {
    pub fn new(data_type: DataType) -> Self {
        Self {
            data_type,
            number: PhantomData,
        }
    }
}

impl<T: ArrowPrimitiveType> Keeping for AsNumbers<T> {
    type Value = T::Native;

    fn read(&self, values: &ArrayRef) -> Result<Vec<T::Native>> {
        Ok(strict_cast(values, &self.data_type)?
            .as_primitive::<T>()
            .values()
            .to_vec())
    }

    #[inline]
    fn is_less(one: &T::Native, other: &T::Native) -> bool {
        one.is_lt(*other)
    }

    fn write(&self, values: Vec<T::Native>, nulls: NullBuffer) -> Result<ArrayRef> {
        let values = PrimitiveArray::<T>::new(values.into(), Some(nulls));
        Ok(Arc::new(values.with_data_type(self.data_type.clone())))
    }
}

/// For any other values: in Arrow's row format, whose bytes sort as the values do.
pub(in crate::engine::aggregates) struct AsBytes {
    converter: RowConverter,
    null: Rows,
    held_bytes: Arc<AtomicUsize>,
}

/// Many summaries share one value, so it counts itself.
pub(in crate::engine::aggregates) struct HeldBytes {
    bytes: Box<[u8]>,
    total: Arc<AtomicUsize>,
}

impl HeldBytes {
    fn size(&self) -> usize {
        2 * size_of::<Self>() + self.bytes.len()
    }
}

impl Drop for HeldBytes {
    fn drop(&mut self) {
        self.total.fetch_sub(self.size(), Ordering::Relaxed);
    }
}

impl AsBytes {
    /// `None` for a type that has no such format.
    pub fn new(data_type: &DataType) -> Option<Self> {
        let converter = RowConverter::new(vec![SortField::new(data_type.clone())]).ok()?;
        Some(Self {
            null: converter
                .convert_columns(&[new_null_array(data_type, 1)])
                .ok()?,
            converter,
            held_bytes: Arc::default(),
        })
    }
}

impl Keeping for AsBytes {
    type Value = Option<Arc<HeldBytes>>;

    fn read(&self, values: &ArrayRef) -> Result<Vec<Self::Value>> {
        let rows = self
            .converter
            .convert_columns(std::slice::from_ref(values))?;
        let held = rows.iter().map(|row| {
            let held = HeldBytes {
                bytes: row.data().into(),
                total: Arc::clone(&self.held_bytes),
            };
            self.held_bytes.fetch_add(held.size(), Ordering::Relaxed);
            Some(Arc::new(held))
        });
        Ok(held.collect())
    }

    fn is_less(one: &Self::Value, other: &Self::Value) -> bool {
        one.as_ref().map(|held| &held.bytes) < other.as_ref().map(|held| &held.bytes)
    }

    fn write(&self, values: Vec<Self::Value>, nulls: NullBuffer) -> Result<ArrayRef> {
        let parser = self.converter.parser();
        let rows = values.iter().zip(&nulls).map(|value| match value {
            (Some(held), true) => parser.parse(&held.bytes),
            _ => self.null.row(0),
        });
        Ok(self.converter.convert_rows(rows)?.remove(0))
    }

    fn heap_bytes(&self) -> usize {
        self.held_bytes.load(Ordering::Relaxed)
    }
}
