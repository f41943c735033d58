//! How single values are kept apart from their arrays, so that none keeps a whole batch alive.
//!
//! Numbers and times are kept as they are. Any other type is kept in Arrow's row format.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{
    ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray, new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;

use crate::columnar::strict_cast;

pub(super) trait Keeping: Send + 'static {
    type Value: Clone + Default + Send;

    /// A NULL gives any value.
    fn read(&self, values: &ArrayRef) -> Result<Vec<Self::Value>>;

    fn is_less(one: &Self::Value, other: &Self::Value) -> bool;

    fn write(&self, values: Vec<Self::Value>, nulls: NullBuffer) -> Result<ArrayRef>;

    fn heap_bytes(&self) -> usize {
        0
    }
}

/// For values that a cast to `T` keeps whole and in order.
pub(super) struct AsNumbers<T> {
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
pub(super) struct AsBytes {
    converter: RowConverter,
    null: Rows,
    held_bytes: Arc<AtomicUsize>,
}

/// Many summaries share one value, so it counts itself.
pub(super) struct HeldBytes {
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
