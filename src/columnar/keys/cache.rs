//! While short keys are few, most are found with one read and no search.
//!
//! A place keeps the first key that asks for it, which is likely a common one. Keys that collide
//! are only slower, so the hash needs no seed.

use crate::joiner::KeyId;

const MOST_KEYS: usize = 1 << 12;
const PLACES_PER_KEY: usize = 4;
/// Among few keys, one that collides is a good share of the rows. Places that no key has are never read.
const FEWEST_PLACES: usize = 1 << 10;

#[derive(Debug, Clone, Copy)]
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

    #[inline(always)]
    pub fn get(&self, bits: [u64; 2]) -> Option<KeyId> {
        let entry = self.entries.get(self.place(bits))?;
        (entry.bits == bits).then_some(entry.id)
    }

    #[inline]
    pub fn offer(&mut self, bits: [u64; 2], id: KeyId) {
        let place = self.place(bits);
        if let Some(entry) = self.entries.get_mut(place)
            && entry.bits == VACANT.bits
        {
            *entry = Entry { bits, id };
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.entries.as_slice())
    }

    #[inline(always)]
    fn place(&self, [low, high]: [u64; 2]) -> usize {
        let mixed = low.wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(32) ^ high;
        let hash = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (((hash >> 32) * self.entries.len() as u64) >> 32) as usize
    }
}
