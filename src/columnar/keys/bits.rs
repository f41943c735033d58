//! A key as the bits that are hashed and compared.
//!
//! Each type of key column is read as one of three forms: a number, up to twelve bytes held inline, or a slice. Two
//! keys of one column type are equal exactly if their forms are, so the tables need know no Arrow type.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray, GenericByteViewArray, make_view};
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType, DataType};
use arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, internal_err};
use foldhash::fast::RandomState;

/// A short key has the bits of its string view.
const LONGEST_SHORT: usize = arrow::array::MAX_INLINE_VIEW_LEN as usize;

#[derive(Clone, Copy)]
pub(crate) enum Key<'a> {
    Number(u64),
    /// Up to twelve bytes, laid out as Arrow lays out a short string view.
    Short([u64; 2]),
    Long(&'a [u8]),
}

impl Key<'_> {
    /// `None` for a long key.
    #[inline(always)]
    pub fn bits(self) -> Option<[u64; 2]> {
        match self {
            Self::Number(number) => Some([number, 0]),
            Self::Short(bits) => Some(bits),
            Self::Long(_) => None,
        }
    }
}

/// The hash of a key. Its top bit is always set.
pub(crate) type KeyHash = u32;

pub(crate) const IS_HASH: KeyHash = 1 << 31;

/// Its clones give the same hashes.
#[derive(Debug, Clone, Default)]
pub(crate) struct HashSeed(RandomState);

impl HashSeed {
    #[inline(always)]
    pub(crate) fn hash(&self, key: Key) -> KeyHash {
        let hash = match key {
            Key::Number(number) => self.0.hash_one((number, 0_u64)),
            Key::Short([low, high]) => self.0.hash_one((low, high)),
            Key::Long(bytes) => self.0.hash_one(bytes),
        };
        hash as KeyHash | IS_HASH
    }
}

/// Work on the keys of a column, which is compiled once for each of their layouts.
pub(crate) trait KeyReader {
    fn read<'a>(self, rows: usize, key_at: impl Fn(usize) -> Key<'a> + Copy);
}

/// Whether [`read_keys`] takes a column of this type as it is.
pub(crate) fn has_plain_bits(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Utf8View | BinaryView | Utf8 | LargeUtf8 | Binary)
        || matches!(data_type.primitive_width(), Some(1 | 2 | 4 | 8))
}

/// Any columns as one, in which NULL is a value like any other.
pub(crate) fn encoded(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let fields = columns
        .iter()
        .map(|column| SortField::new(column.data_type().clone()));
    Ok(Arc::new(
        RowConverter::new(fields.collect())?
            .convert_columns(columns)?
            .try_into_binary()?,
    ))
}

/// A NULL is read as some key.
pub(crate) fn read_keys(column: &ArrayRef, reader: impl KeyReader) -> Result<()> {
    match column.data_type() {
        DataType::Utf8View => read_views(column.as_string_view(), reader),
        DataType::BinaryView => read_views(column.as_binary_view(), reader),
        DataType::Utf8 => read_bytes(column.as_string::<i32>(), reader),
        DataType::LargeUtf8 => read_bytes(column.as_string::<i64>(), reader),
        DataType::Binary => read_bytes(column.as_binary::<i32>(), reader),
        other => match other.primitive_width() {
            Some(8) => read_numbers::<u64>(column, reader),
            Some(4) => read_numbers::<u32>(column, reader),
            Some(2) => read_numbers::<u16>(column, reader),
            Some(1) => read_numbers::<u8>(column, reader),
            _ => return internal_err!("a key of type {other} must be encoded first"),
        },
    }
    Ok(())
}

#[inline(always)]
fn short(view: u128) -> Key<'static> {
    Key::Short([view as u64, (view >> 64) as u64])
}

fn read_views<T: ByteViewType>(array: &GenericByteViewArray<T>, reader: impl KeyReader) {
    let views = &array.views()[..];
    reader.read(
        views.len(),
        #[inline(always)]
        move |row| match views[row] {
            view if view as u32 as usize <= LONGEST_SHORT => short(view),
            _ => Key::Long(array.value(row).as_ref()),
        },
    );
}

fn read_bytes<T: ByteArrayType>(array: &GenericByteArray<T>, reader: impl KeyReader) {
    let (bytes, offsets) = (array.value_data(), array.value_offsets());
    reader.read(
        array.len(),
        #[inline(always)]
        move |row| {
            let range = offsets[row].as_usize()..offsets[row + 1].as_usize();
            if range.len() > LONGEST_SHORT {
                return Key::Long(&bytes[range]);
            }
            // One wide read and a mask cost less than a copy of unknown length.
            let Some(wide) = bytes[range.start..].first_chunk() else {
                return short(make_view(&bytes[range], 0, 0));
            };
            let text = u128::from_le_bytes(*wide) & ((1 << (8 * range.len())) - 1);
            short(text << 32 | range.len() as u128)
        },
    );
}

fn read_numbers<T: ArrowNativeType + Into<u64>>(column: &ArrayRef, reader: impl KeyReader) {
    let data = column.to_data();
    let numbers = &data.buffer::<T>(0)[..data.len()];
    reader.read(
        numbers.len(),
        #[inline(always)]
        move |row| Key::Number(numbers[row].into()),
    );
}
