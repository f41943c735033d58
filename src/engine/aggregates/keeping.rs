//! How single values are kept apart from their arrays, so that none keeps a whole batch alive.
//!
//! Numbers and times are kept as they are. Any other type is kept in Arrow's row format.

use std::cmp;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{
    ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, Decimal128Array, PrimitiveArray,
    new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use arrow::row::{Row, RowConverter, Rows, SortField};
use datafusion::common::Result;

use crate::columnar::strict_cast;

pub(super) trait Keeping: Send + 'static {
    type Value: Clone + Default + Send;

    /// A NULL gives any value.
    fn read(&self, values: &ArrayRef) -> Result<Vec<Self::Value>>;

    /// The same for values that are all to be kept, and of which many may be equal.
    fn read_repeating(&self, values: &ArrayRef) -> Result<Vec<Self::Value>> {
        self.read(values)
    }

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

/// For most numbers and times, as whole numbers that sort and hash. One such type for all of them keeps the code for
/// functions of two arguments small.
pub(super) struct AsWords(DataType);

impl AsWords {
    /// `None` for any other type.
    pub fn new(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Decimal128(..) => Some(Self(data_type.clone())),
            DataType::UInt64 => Some(Self(DataType::Decimal128(20, 0))),
            float if float.is_floating() => Some(Self(DataType::Float64)),
            other => fits_int64(other).then_some(Self(DataType::Int64)),
        }
    }
}

/// Whether a cast to `Int64` keeps the values whole and in order.
pub(super) fn fits_int64(data_type: &DataType) -> bool {
    use DataType::{Boolean, Date32, Date64, Duration, Timestamp, UInt64};
    matches!(
        data_type,
        Boolean | Date32 | Date64 | Duration(_) | Timestamp(..)
    ) || (data_type.is_integer() && *data_type != UInt64)
}

/// Turns the bits of a float into a number that sorts as Arrow sorts floats, and back.
fn flipped(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

impl Keeping for AsWords {
    type Value = i128;

    fn read(&self, values: &ArrayRef) -> Result<Vec<i128>> {
        let values = strict_cast(values, &self.0)?;
        Ok(match self.0 {
            DataType::Int64 => {
                let numbers = values.as_primitive::<Int64Type>().values();
                numbers.iter().map(|own| i128::from(*own)).collect()
            }
            DataType::Float64 => {
                let floats = values.as_primitive::<Float64Type>().values().iter();
                floats
                    .map(|own| flipped(own.to_bits() as i64).into())
                    .collect()
            }
            _ => values.as_primitive::<Decimal128Type>().values().to_vec(),
        })
    }

    fn is_less(one: &i128, other: &i128) -> bool {
        one < other
    }

    fn write(&self, values: Vec<i128>, nulls: NullBuffer) -> Result<ArrayRef> {
        let words = Decimal128Array::new(values.into(), Some(nulls));
        Ok(match self.0 {
            DataType::Int64 => Arc::new(words.unary::<_, Int64Type>(|own| own as i64)),
            DataType::Float64 => Arc::new(
                words.unary::<_, Float64Type>(|own| f64::from_bits(flipped(own as i64) as u64)),
            ),
            _ => Arc::new(words.with_data_type(self.0.clone())),
        })
    }
}

/// For any other values: in Arrow's row format, whose bytes sort as the values do.
pub(super) struct AsBytes {
    converter: RowConverter,
    null: Rows,
    held_bytes: Arc<AtomicUsize>,
}

/// Many summaries share one value, so it counts itself. It is compared and hashed by its bytes alone.
pub(super) struct HeldBytes {
    bytes: Box<[u8]>,
    total: Arc<AtomicUsize>,
}

impl PartialEq for HeldBytes {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl Eq for HeldBytes {}

impl PartialOrd for HeldBytes {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for HeldBytes {
    fn cmp(&self, other: &Self) -> cmp::Ordering {
        self.bytes.cmp(&other.bytes)
    }
}

impl Hash for HeldBytes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes.hash(state);
    }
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

    fn held(&self, row: Row) -> Option<Arc<HeldBytes>> {
        let held = HeldBytes {
            bytes: row.data().into(),
            total: Arc::clone(&self.held_bytes),
        };
        self.held_bytes.fetch_add(held.size(), Ordering::Relaxed);
        Some(Arc::new(held))
    }
}

impl Keeping for AsBytes {
    type Value = Option<Arc<HeldBytes>>;

    fn read(&self, values: &ArrayRef) -> Result<Vec<Self::Value>> {
        let rows = self
            .converter
            .convert_columns(std::slice::from_ref(values))?;
        Ok(rows.iter().map(|row| self.held(row)).collect())
    }

    /// Equal values of one batch share their bytes.
    fn read_repeating(&self, values: &ArrayRef) -> Result<Vec<Self::Value>> {
        let rows = (self.converter).convert_columns(std::slice::from_ref(values))?;
        let mut known = foldhash::HashMap::default();
        let shared = |row| known.entry(row).or_insert_with(|| self.held(row)).clone();
        Ok(rows.iter().map(shared).collect())
    }

    fn is_less(one: &Self::Value, other: &Self::Value) -> bool {
        one < other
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
