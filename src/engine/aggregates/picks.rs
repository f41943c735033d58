//! `min`, `max`, `first_value` and `last_value`, which pick one of the values.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{
    ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray, new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;

use super::arguments::Arguments;
use super::sliding::Fold;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pick {
    Least,
    Greatest,
    First,
    Last,
}

/// How values are kept apart from their arrays.
pub(super) trait Keeping: Send + 'static {
    type Value: Clone + Send;

    /// A NULL gives any value.
    fn read(&self, values: &ArrayRef) -> Result<Vec<Self::Value>>;

    fn is_less(one: &Self::Value, other: &Self::Value) -> bool;

    fn write(&self, values: impl Iterator<Item = Option<Self::Value>>) -> Result<ArrayRef>;

    fn heap_bytes(&self) -> usize {
        0
    }
}

#[derive(Clone, Default)]
pub(super) enum Picked<V> {
    #[default]
    NoRow,
    Null,
    Value(V),
}

pub(super) struct Picks<K> {
    pub pick: Pick,
    pub ignores_nulls: bool,
    pub keeping: K,
}

impl<K: Keeping> Fold for Picks<K> {
    type Summary = Picked<K::Value>;

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Self::Summary>> {
        let (values, complete) = (
            self.keeping.read(&arguments.first()?)?,
            arguments.complete(),
        );
        let picked = |(row, value)| match &complete {
            Some(complete) if complete.is_null(row) => {
                match !self.ignores_nulls && arguments.is_kept(row) {
                    true => Picked::Null,
                    false => Picked::NoRow,
                }
            }
            _ => Picked::Value(value),
        };
        Ok(values.into_iter().enumerate().map(picked).collect())
    }

    #[inline]
    fn combine(&self, earlier: &Self::Summary, later: &Self::Summary) -> Self::Summary {
        let takes_later = match (self.pick, earlier, later) {
            (_, Picked::NoRow, _) => true,
            (_, _, Picked::NoRow) => false,
            (Pick::Least, Picked::Value(earlier), Picked::Value(later)) => {
                K::is_less(later, earlier)
            }
            (Pick::Greatest, Picked::Value(earlier), Picked::Value(later)) => {
                K::is_less(earlier, later)
            }
            (pick, ..) => pick == Pick::Last,
        };
        std::hint::select_unpredictable(takes_later, later, earlier).clone()
    }

    fn values(&self, summaries: Vec<Self::Summary>) -> Result<ArrayRef> {
        self.keeping
            .write(summaries.into_iter().map(|picked| match picked {
                Picked::Value(value) => Some(value),
                _ => None,
            }))
    }

    fn heap_bytes(&self) -> usize {
        self.keeping.heap_bytes()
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
        Ok(cast(values, &self.data_type)?
            .as_primitive::<T>()
            .values()
            .to_vec())
    }

    #[inline]
    fn is_less(one: &T::Native, other: &T::Native) -> bool {
        one.is_lt(*other)
    }

    fn write(&self, values: impl Iterator<Item = Option<T::Native>>) -> Result<ArrayRef> {
        let values = PrimitiveArray::<T>::from_iter(values);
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
    type Value = Arc<HeldBytes>;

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
            Arc::new(held)
        });
        Ok(held.collect())
    }

    fn is_less(one: &Self::Value, other: &Self::Value) -> bool {
        one.bytes < other.bytes
    }

    fn write(&self, values: impl Iterator<Item = Option<Self::Value>>) -> Result<ArrayRef> {
        let (values, parser) = (Vec::from_iter(values), self.converter.parser());
        let rows = values.iter().map(|value| match value {
            Some(held) => parser.parse(&held.bytes),
            None => self.null.row(0),
        });
        Ok(self.converter.convert_rows(rows)?.remove(0))
    }

    fn heap_bytes(&self) -> usize {
        self.held_bytes.load(Ordering::Relaxed)
    }
}
