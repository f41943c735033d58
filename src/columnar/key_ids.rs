//! Gives each key a small number, and takes it back when the key has no rows left.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, GenericStringArray, OffsetSizeTrait};
use arrow::datatypes::{ArrowNativeType, ByteViewType, DataType, Float16Type, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::joiner::KeyId;

/// A key of up to twelve bytes, laid out as Arrow lays out a short string view.
type Short = [u64; 2];
const LONGEST_SHORT: usize = 12;
/// Past this many long keys, they are looked up in groups of `WARMED`.
const CACHED_KEYS: usize = 1 << 15;
const WARMED: usize = 256;
/// Whole numbers below this are looked up without hashing.
const SMALL_NUMBERS: u64 = 1 << 16;
const UNKNOWN: KeyId = KeyId::MAX;

#[derive(Debug, Clone, Copy)]
struct Long {
    hash: u64,
    start: usize,
    len: u32,
    id: KeyId,
}

#[derive(Debug, Default)]
pub(crate) struct KeyIds {
    hasher: RandomState,
    short: HashTable<(Short, KeyId)>,
    /// A cache of `short`, by the key itself.
    small: Vec<KeyId>,
    long: HashTable<Long>,
    long_bytes: Vec<u8>,
    converter: Option<RowConverter>,
    free: Vec<KeyId>,
    issued: usize,
    numbers_null: bool,
}

impl KeyIds {
    /// NULL is a key like any other.
    pub fn numbering_null() -> Self {
        Self { numbers_null: true, ..Self::default() }
    }

    /// Every id is below this.
    pub fn limit(&self) -> usize {
        self.issued.max(1)
    }

    pub fn len(&self) -> usize {
        self.issued - self.free.len()
    }

    pub fn heap_bytes(&self) -> usize {
        let tables = self.short.allocation_size() + self.long.allocation_size();
        tables
            + self.long_bytes.capacity()
            + (self.free.capacity() + self.small.capacity()) * size_of::<KeyId>()
    }

    /// Replaces `ids` by the id of each row. Unless NULL is numbered, it gets some id, which the caller
    /// overrides.
    pub fn assign(&mut self, columns: &[ArrayRef], rows: usize, ids: &mut Vec<KeyId>) -> Result<()> {
        ids.clear();
        match &columns.iter().map(with_one_zero).collect::<Vec<_>>()[..] {
            [] => ids.resize(rows, 0),
            [column] if !self.numbers_null => self.assign_by_bits(column, ids)?,
            columns => self.assign_encoded(columns, ids)?,
        }
        Ok(())
    }

    /// Forgets the keys whose ids are not marked.
    pub fn retain(&mut self, live: &[bool]) {
        self.small.clear();
        let Self { short, long, long_bytes, free, hasher, issued, .. } = self;
        // Ids are handed out again in rising order, so that new keys are neighbours in the rules' tables.
        free.clear();
        free.extend((0..*issued as KeyId).rev().filter(|id| !live[*id as usize]));
        let keep = |id: KeyId| live[id as usize];
        // Emptying a table and putting the survivors back leaves no tombstones to probe past.
        let survivors: Vec<_> = short.drain().filter(|(_, id)| keep(*id)).collect();
        for entry in survivors {
            short.insert_unique(hash_short(hasher, entry.0), entry, |(key, _)| hash_short(hasher, *key));
        }
        let survivors: Vec<_> = long.drain().filter(|entry| keep(entry.id)).collect();
        let old_bytes = std::mem::take(long_bytes);
        for entry in survivors {
            long.insert_unique(entry.hash, Long { start: long_bytes.len(), ..entry }, |entry| entry.hash);
            long_bytes.extend_from_slice(&old_bytes[entry.start..][..entry.len as usize]);
        }
    }

    /// Appends the id of each row. Values are the same only if their bits are.
    pub(super) fn assign_by_bits(&mut self, column: &ArrayRef, ids: &mut Vec<KeyId>) -> Result<()> {
        match column.data_type() {
            DataType::Utf8View => self.assign_views(column.as_string_view(), ids),
            DataType::BinaryView => self.assign_views(column.as_binary_view(), ids),
            DataType::Utf8 => self.assign_texts(column.as_string::<i32>(), ids),
            DataType::LargeUtf8 => self.assign_texts(column.as_string::<i64>(), ids),
            other => match other.primitive_width() {
                Some(8) => self.assign_words::<u64>(column, ids),
                Some(4) => self.assign_words::<u32>(column, ids),
                Some(2) => self.assign_words::<u16>(column, ids),
                Some(1) => self.assign_words::<u8>(column, ids),
                _ => self.assign_encoded(std::slice::from_ref(column), ids)?,
            },
        }
        Ok(())
    }

    fn assign_views<T: ByteViewType>(&mut self, array: &GenericByteViewArray<T>, ids: &mut Vec<KeyId>) {
        for (first, views) in (0..).step_by(WARMED).zip(array.views().chunks(WARMED)) {
            self.warm((first..first + views.len()).map(|row| array.value(row).as_ref()));
            ids.extend((first..).zip(views).map(|(row, view)| {
                if *view as u32 as usize <= LONGEST_SHORT {
                    self.id_of_short([*view as u64, (*view >> 64) as u64])
                } else {
                    self.id_of_long(array.value(row).as_ref())
                }
            }));
        }
    }

    fn assign_texts<O: OffsetSizeTrait>(&mut self, array: &GenericStringArray<O>, ids: &mut Vec<KeyId>) {
        let (bytes, offsets) = (array.value_data(), array.value_offsets());
        for first in (0..array.len()).step_by(WARMED) {
            let ranges =
                offsets[first..].windows(2).take(WARMED).map(|ends| ends[0].as_usize()..ends[1].as_usize());
            self.warm(ranges.clone().map(|range| &bytes[range]));
            ids.extend(ranges.map(|range| {
                if range.len() > LONGEST_SHORT {
                    return self.id_of_long(&bytes[range]);
                }
                // One wide read and a mask cost less than a copy of unknown length.
                let view = match bytes[range.start..].first_chunk() {
                    Some(wide) => {
                        (u128::from_le_bytes(*wide) & ((1 << (8 * range.len())) - 1)) << 32
                            | range.len() as u128
                    }
                    None => arrow::array::make_view(&bytes[range], 0, 0),
                };
                self.id_of_short([view as u64, (view >> 64) as u64])
            }));
        }
    }

    /// In a table beyond the cache, a lookup waits for memory three times in a row. Passes that only
    /// read let the processor wait for many keys at once, and leave what it needs in the cache.
    fn warm<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) {
        if self.long.len() < CACHED_KEYS {
            return;
        }
        let hashes: Vec<u64> = keys.map(|key| self.hasher.hash_one(key)).collect();
        let entries: Vec<&Long> = hashes.iter().filter_map(|hash| self.long.find(*hash, |_| true)).collect();
        let ends = entries
            .iter()
            .flat_map(|entry| [entry.start, (entry.start + entry.len as usize).saturating_sub(1)]);
        std::hint::black_box(ends.fold(0, |any, at| any | self.long_bytes.get(at).unwrap_or(&0)));
    }

    fn assign_words<T: ArrowNativeType + Into<u64>>(&mut self, column: &ArrayRef, ids: &mut Vec<KeyId>) {
        let data = column.to_data();
        let words = &data.buffer::<T>(0)[..data.len()];
        ids.extend(words.iter().map(|word| {
            match usize::try_from((*word).into()).ok().and_then(|at| self.small.get(at)) {
                Some(id) if *id != UNKNOWN => *id,
                _ => self.id_of_number((*word).into()),
            }
        }));
    }

    #[inline(always)]
    fn id_of_number(&mut self, number: u64) -> KeyId {
        let id = self.id_of_short([number, 0]);
        if number < SMALL_NUMBERS {
            self.small.resize(self.small.len().max(number as usize + 1), UNKNOWN);
            self.small[number as usize] = id;
        }
        id
    }

    fn assign_encoded(&mut self, columns: &[ArrayRef], ids: &mut Vec<KeyId>) -> Result<()> {
        let converter = match &mut self.converter {
            Some(converter) => converter,
            empty => {
                let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
                empty.insert(RowConverter::new(fields.collect())?)
            }
        };
        let encoded = converter.convert_columns(columns)?;
        for first in (0..encoded.num_rows()).step_by(WARMED) {
            let keys = (first..encoded.num_rows().min(first + WARMED)).map(|row| encoded.row(row).data());
            self.warm(keys.clone());
            ids.extend(keys.map(|key| self.id_of_long(key)));
        }
        Ok(())
    }

    #[inline(always)]
    fn id_of_short(&mut self, key: Short) -> KeyId {
        let hash = hash_short(&self.hasher, key);
        if let Some((_, id)) = self.short.find(hash, |(other, _)| *other == key) {
            return *id;
        }
        let id = self.issue();
        self.short.insert_unique(hash, (key, id), |(key, _)| hash_short(&self.hasher, *key));
        id
    }

    #[inline]
    fn id_of_long(&mut self, key: &[u8]) -> KeyId {
        let hash = self.hasher.hash_one(key);
        let is_key =
            |entry: &Long| entry.hash == hash && self.long_bytes[entry.start..][..entry.len as usize] == *key;
        if let Some(entry) = self.long.find(hash, is_key) {
            return entry.id;
        }
        let entry = Long { hash, start: self.long_bytes.len(), len: key.len() as u32, id: self.issue() };
        self.long_bytes.extend_from_slice(key);
        self.long.insert_unique(hash, entry, |entry| entry.hash);
        entry.id
    }

    #[inline]
    fn issue(&mut self) -> KeyId {
        self.free.pop().unwrap_or_else(|| {
            self.issued += 1;
            (self.issued - 1) as KeyId
        })
    }
}

#[inline(always)]
fn hash_short(hasher: &RandomState, key: Short) -> u64 {
    hasher.hash_one((key[0], key[1]))
}

/// Keys are compared by their bits, and floats have two zeros.
fn with_one_zero(column: &ArrayRef) -> ArrayRef {
    macro_rules! unify {
        ($float:ty) => {{
            let zero = <$float as arrow::datatypes::ArrowPrimitiveType>::Native::default();
            Arc::new(column.as_primitive::<$float>().unary::<_, $float>(|float| float + zero))
        }};
    }
    match column.data_type() {
        DataType::Float64 => unify!(Float64Type),
        DataType::Float32 => unify!(Float32Type),
        DataType::Float16 => unify!(Float16Type),
        _ => Arc::clone(column),
    }
}
