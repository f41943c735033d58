//! Gives each key a small number, and takes it back when the key has no rows left.
//!
//! The rules index plain arrays by these ids, so ids stay dense: one that is freed by a sweep is the next to be issued.
//! Both sides share one [`KeyIds`], so equal keys have one id for as long as any row holds it.

use std::slice::from_ref;

use arrow::array::ArrayRef;
use datafusion::common::Result;
use hashbrown::HashTable;

use super::bits::{HashSeed, IS_HASH, Key, KeyHash, KeyReader, encoded, has_plain_bits, read_keys};
use super::cache::KeyCache;
use crate::joiner::KeyId;
use crate::spec::{PerSide, Side};

/// Past this many long keys, they are looked up in groups of `WARMED`.
const CACHED_KEYS: usize = 1 << 15;
const WARMED: usize = 256;
/// Whole numbers below this are looked up without hashing.
const SMALL_NUMBERS: u64 = 1 << 16;
const UNKNOWN: KeyId = KeyId::MAX;

#[derive(Debug, Clone, Copy)]
struct Short {
    bits: [u64; 2],
    hash: KeyHash,
    id: KeyId,
}

#[derive(Debug, Clone, Copy)]
struct Long {
    start: usize,
    len: usize,
    hash: KeyHash,
    id: KeyId,
}

#[derive(Debug, Default)]
pub(crate) struct KeyIds {
    seed: HashSeed,
    short: HashTable<Short>,
    long: HashTable<Long>,
    long_bytes: Vec<u8>,
    /// Caches of the tables: by the key itself,
    by_number: Vec<KeyId>,
    /// by its bits,
    by_bits: KeyCache,
    /// and by the codes that each side's `KeyHasher` gives.
    by_code: PerSide<Vec<KeyId>>,
    free: Vec<KeyId>,
    issued: usize,
}

impl KeyIds {
    pub fn with_seed(seed: HashSeed) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    /// Forgets all keys.
    pub fn clear(&mut self) {
        *self = Self::with_seed(self.seed.clone());
    }

    /// Every id is below this.
    pub fn limit(&self) -> usize {
        self.issued.max(1)
    }

    pub fn len(&self) -> usize {
        self.issued - self.free.len()
    }

    pub fn heap_bytes(&self) -> usize {
        let lists = [
            &self.free,
            &self.by_number,
            &self.by_code.a,
            &self.by_code.b,
        ];
        let ids: usize = lists.into_iter().map(Vec::capacity).sum();
        self.short.allocation_size()
            + self.long.allocation_size()
            + self.long_bytes.capacity()
            + self.by_bits.heap_bytes()
            + ids * size_of::<KeyId>()
    }

    /// Appends the id of each row. Values are the same only if their bits are, and NULL gets some id.
    pub fn assign(&mut self, column: &ArrayRef, ids: &mut Vec<KeyId>) -> Result<()> {
        match has_plain_bits(column.data_type()) {
            true => read_keys(column, Assign { keys: self, ids }),
            false => self.assign(&encoded(from_ref(column))?, ids),
        }
    }

    /// The same for keys that a `KeyHasher` with this seed has been through.
    pub fn assign_hashed(
        &mut self,
        side: Side,
        column: &ArrayRef,
        hashes: &[KeyHash],
        ids: &mut Vec<KeyId>,
    ) -> Result<()> {
        read_keys(
            column,
            AssignHashed {
                keys: self,
                side,
                hashes,
                ids,
            },
        )
    }

    /// Forgets the keys whose ids are not marked.
    pub fn retain(&mut self, live: &[bool]) {
        let Self {
            short,
            long,
            long_bytes,
            by_number,
            by_bits,
            by_code,
            free,
            issued,
            ..
        } = self;
        by_code.iter_mut().chain([by_number]).for_each(Vec::clear);
        *by_bits = KeyCache::default();
        // Ids are handed out again in rising order, so that new keys are neighbours in the rules' tables.
        free.clear();
        free.extend((0..*issued as KeyId).rev().filter(|id| !live[*id as usize]));

        // Emptying a table and putting the survivors back leaves no tombstones to probe past.
        let survivors: Vec<_> = short
            .drain()
            .filter(|entry| live[entry.id as usize])
            .collect();
        for entry in survivors {
            short.insert_unique(spread(entry.hash), entry, |entry| spread(entry.hash));
        }
        let survivors: Vec<_> = long
            .drain()
            .filter(|entry| live[entry.id as usize])
            .collect();
        let old_bytes = std::mem::take(long_bytes);
        for entry in survivors {
            let moved = Long {
                start: long_bytes.len(),
                ..entry
            };
            long.insert_unique(spread(entry.hash), moved, |entry| spread(entry.hash));
            long_bytes.extend_from_slice(&old_bytes[entry.start..][..entry.len]);
        }
    }

    /// In a table beyond the cache, a lookup waits for memory three times in a row. Passes that only
    /// read let the processor wait for many keys at once, and leave what it needs in the cache.
    fn warm(&self, hashes: &[KeyHash]) {
        if self.long.len() < CACHED_KEYS {
            return;
        }
        let entries: Vec<&Long> = hashes
            .iter()
            .filter_map(|hash| self.long.find(spread(*hash), |_| true))
            .collect();
        let ends = entries
            .iter()
            .flat_map(|entry| [entry.start, entry.start + entry.len - 1]);
        std::hint::black_box(ends.fold(0, |any, at| any | self.long_bytes[at]));
    }

    #[inline(always)]
    fn id_of(&mut self, key: Key, hash: KeyHash) -> KeyId {
        match key {
            Key::Number(number) => self.id_of_short([number, 0], hash),
            Key::Short(bits) => self.id_of_short(bits, hash),
            Key::Long(bytes) => self.id_of_long(bytes, hash),
        }
    }

    #[inline(always)]
    fn id_of_short(&mut self, bits: [u64; 2], hash: KeyHash) -> KeyId {
        let is_key = |entry: &Short| entry.bits == bits;
        let entry = self
            .short
            .entry(spread(hash), is_key, |entry| spread(entry.hash));
        let new = || Short {
            bits,
            hash,
            id: issue(&mut self.free, &mut self.issued),
        };
        entry.or_insert_with(new).get().id
    }

    #[inline(always)]
    fn id_past_cache(&mut self, key: Key) -> KeyId {
        let id = self.id_of(key, self.seed.hash(key));
        if let Some(bits) = key.bits() {
            self.by_bits.offer(bits, id);
        }
        id
    }

    #[inline]
    fn id_of_long(&mut self, key: &[u8], hash: KeyHash) -> KeyId {
        let is_key = |entry: &Long| {
            entry.hash == hash && self.long_bytes[entry.start..][..entry.len] == *key
        };
        if let Some(entry) = self.long.find(spread(hash), is_key) {
            return entry.id;
        }
        let entry = Long {
            start: self.long_bytes.len(),
            len: key.len(),
            hash,
            id: issue(&mut self.free, &mut self.issued),
        };
        self.long_bytes.extend_from_slice(key);
        self.long
            .insert_unique(spread(hash), entry, |entry| spread(entry.hash));
        entry.id
    }
}

#[inline]
fn issue(free: &mut Vec<KeyId>, issued: &mut usize) -> KeyId {
    free.pop().unwrap_or_else(|| {
        *issued += 1;
        (*issued - 1) as KeyId
    })
}

/// The table takes a hash's lowest bits and its highest.
#[inline(always)]
fn spread(hash: KeyHash) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(always)]
fn cached(cache: &[KeyId], place: u64) -> Option<KeyId> {
    cache
        .get(usize::try_from(place).ok()?)
        .copied()
        .filter(|id| *id != UNKNOWN)
}

#[cold]
fn remember(cache: &mut Vec<KeyId>, place: usize, id: KeyId) -> KeyId {
    cache.resize(cache.len().max(place + 1), UNKNOWN);
    cache[place] = id;
    id
}

struct Assign<'a> {
    keys: &'a mut KeyIds,
    ids: &'a mut Vec<KeyId>,
}

impl KeyReader for Assign<'_> {
    fn read<'a>(self, rows: usize, key_at: impl Fn(usize) -> Key<'a> + Copy) {
        let Self { keys, ids } = self;
        keys.by_bits.fit(keys.short.len());
        let start = ids.len();
        ids.resize(start + rows, UNKNOWN);
        let (ids, mut row) = (&mut ids[start..], 0);
        loop {
            while row < rows
                && let key @ Key::Number(number @ ..SMALL_NUMBERS) = key_at(row)
            {
                ids[row] = cached(&keys.by_number, number).unwrap_or_else(|| {
                    let id = keys.id_of(key, keys.seed.hash(key));
                    remember(&mut keys.by_number, number as usize, id)
                });
                row += 1;
            }
            row = keys
                .by_bits
                .find_all(row, ids, move |row| key_at(row).bits());
            if row == rows {
                return;
            }
            ids[row] = keys.id_past_cache(key_at(row));
            row += 1;
        }
    }
}

struct AssignHashed<'a> {
    keys: &'a mut KeyIds,
    side: Side,
    /// Or codes.
    hashes: &'a [KeyHash],
    ids: &'a mut Vec<KeyId>,
}

impl KeyReader for AssignHashed<'_> {
    fn read<'a>(self, _: usize, key_at: impl Fn(usize) -> Key<'a> + Copy) {
        let Self {
            keys,
            side,
            hashes,
            ids,
        } = self;
        let start = ids.len();
        ids.resize(start + hashes.len(), UNKNOWN);
        let (ids, mut row) = (&mut ids[start..], 0);
        loop {
            row += by_known_codes(&keys.by_code[side], &hashes[row..], &mut ids[row..]);
            match hashes.get(row) {
                None => return,
                Some(&code @ ..IS_HASH) => {
                    let key = key_at(row);
                    let id = keys.id_of(key, keys.seed.hash(key));
                    remember(&mut keys.by_code[side], code as usize, id);
                }
                Some(_) => {
                    let group = &hashes[row..hashes.len().min(row + WARMED)];
                    keys.warm(group);
                    for (&hash, id) in group
                        .iter()
                        .zip(&mut ids[row..])
                        .take_while(|(hash, _)| **hash >= IS_HASH)
                    {
                        *id = keys.id_of(key_at(row), hash);
                        row += 1;
                    }
                }
            }
        }
    }
}

/// Fills in ids up to the first row whose code is not known, and returns how many.
#[inline(never)]
fn by_known_codes(by_code: &[KeyId], codes: &[KeyHash], ids: &mut [KeyId]) -> usize {
    for (row, (code, id)) in codes.iter().zip(ids).enumerate() {
        let Some(known) = cached(by_code, u64::from(*code)) else {
            return row;
        };
        *id = known;
    }
    codes.len()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringViewArray};

    use super::*;

    #[test]
    fn keys_are_numbered_as_they_first_come_while_the_cache_grows_and_goes() {
        let numbers = |keys: &[i64]| Arc::new(Int64Array::from(keys.to_vec())) as ArrayRef;
        let texts = |keys: &[i64]| {
            let texts = keys
                .iter()
                .map(|key| key.to_string().repeat(1 + (key & 1) as usize));
            Arc::new(StringViewArray::from_iter_values(texts)) as ArrayRef
        };
        for column_of in [numbers, texts] {
            let mut rng = fastrand::Rng::with_seed(11);
            let (mut numbered, mut model) = (KeyIds::default(), HashMap::new());
            for round in 1..100 {
                let keys: Vec<_> = (0..500)
                    .map(|_| 1001 * rng.i64(-round * round..=round * round) - 1)
                    .collect();
                let mut first_place = |key: &i64| {
                    let next = model.len() as KeyId;
                    *model.entry(*key).or_insert(next)
                };
                let expected = Vec::from_iter(keys.iter().map(&mut first_place));
                let mut ids = Vec::new();
                numbered.assign(&column_of(&keys), &mut ids).unwrap();
                assert_eq!(ids, expected);
            }
            assert_eq!(numbered.by_bits.heap_bytes(), 0);
        }
    }
}
