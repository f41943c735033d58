//! While short keys are few, most are found with one read and no search.
//!
//! A place keeps the first key that asks for it, which is likely a common one. Keys that collide
//! are only slower, so the hash needs no seed.

use crate::joiner::KeyId;

const MOST_KEYS: usize = 1 << 12;
const PLACES_PER_KEY: usize = 8;
/// Among few keys, one that collides is a good share of the rows. Places that no key has are never read.
const FEWEST_PLACES: usize = 1 << 10;

/// None lies across two lines of the processor's cache.
#[derive(Debug, Clone, Copy)]
#[repr(align(32))]
struct Entry {
    bits: [u64; 2],
    id: KeyId,
}

/// No key has these bits.
const VACANT: Entry = Entry {
    bits: [u64::MAX; 2],
    id: 0,
};

#[derive(Debug, Default)]
pub(crate) struct KeyCache {
    entries: Vec<Entry>,
}

impl KeyCache {
    /// Starts afresh if so many keys call for another size.
    pub fn fit(&mut self, keys: usize) {
        let places = match keys {
            1..=MOST_KEYS => (PLACES_PER_KEY * keys)
                .next_power_of_two()
                .max(FEWEST_PLACES),
            _ => 0,
        };
        if places != self.entries.len() {
            self.entries = vec![VACANT; places];
        }
    }

    /// Fills in ids from the row `start` up to the first whose key is not here, and returns that row. `bits_at` gives
    /// `None` for a long key.
    #[inline(never)]
    pub fn find_all(
        &self,
        start: usize,
        ids: &mut [KeyId],
        bits_at: impl Fn(usize) -> Option<[u64; 2]>,
    ) -> usize {
        let Some(mask) = self.entries.len().checked_sub(1) else {
            return start;
        };
        let (entries, mut row) = (&self.entries[..=mask], start);
        while row < ids.len() {
            match bits_at(row).map(|bits| (bits, &entries[hash(bits) & mask])) {
                Some(([low, high], entry)) if entry.bits[0] == low && entry.bits[1] == high => {
                    ids[row] = entry.id
                }
                _ => break,
            }
            row += 1;
        }
        row
    }

    #[inline]
    pub fn offer(&mut self, bits: [u64; 2], id: KeyId) {
        let place = hash(bits) & self.entries.len().wrapping_sub(1);
        if let Some(entry) = self.entries.get_mut(place)
            && entry.bits == VACANT.bits
        {
            *entry = Entry { bits, id };
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.entries.as_slice())
    }
}

/// Both halves of a wide product, so that all bits of the key bear on the lowest of the hash.
#[inline(always)]
fn hash([low, high]: [u64; 2]) -> usize {
    let product =
        u128::from(low ^ 0xd6e8_feb8_6659_fd93) * u128::from(high ^ 0x9e37_79b9_7f4a_7c15);
    (product as u64 ^ (product >> 64) as u64) as usize
}
