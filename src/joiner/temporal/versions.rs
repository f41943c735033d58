//! One version of B for each key, dropped when it is replaced or has lived its time.
//!
//! Its memory grows with the keys, and not with the rows. A version's lifetime is the join's `tolerance`, so without
//! one each key's last version stays for good.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use crate::joiner::event::{END_OF_TIME, KeyId, NO_ROW, RowRef, Stamp, cover_keys};
use crate::joiner::outcomes::{Outcomes, UNMATCHED};
use crate::spec::Side;

#[derive(Debug, Clone, Copy)]
pub(super) struct Version {
    pub stamp: Stamp,
    pub row: RowRef,
}

impl Default for Version {
    fn default() -> Self {
        Self {
            stamp: Stamp::start_of(i64::MIN),
            row: NO_ROW,
        }
    }
}

#[derive(Debug)]
pub(super) struct Versions {
    pub by_key: Vec<Version>,
    lifetime: i128,
    /// Kept only when expired versions are reported: an entry for each key, no later than its version.
    oldest: BinaryHeap<Reverse<(Stamp, KeyId)>>,
    pub rows: usize,
}

impl Versions {
    pub fn new(lifetime: Option<i128>) -> Self {
        let lifetime = lifetime.unwrap_or(END_OF_TIME / 2);
        Self {
            by_key: Vec::new(),
            lifetime,
            oldest: BinaryHeap::new(),
            rows: 0,
        }
    }

    pub fn cover(&mut self, keys: usize) {
        cover_keys(&mut self.by_key, keys);
    }

    pub fn get(&self, key: KeyId) -> Option<Version> {
        Some(self.by_key[key as usize]).filter(|version| version.row != NO_ROW)
    }

    /// Returns the version that held until now, which the caller reports if it is replaced.
    #[inline]
    pub fn set(&mut self, key: KeyId, version: Version, out: &Outcomes) -> Option<Version> {
        let replaced = self.get(key);
        self.by_key[key as usize] = version;
        self.rows += usize::from(replaced.is_none());
        if replaced.is_none() && out.reports(Side::B) {
            self.oldest.push(Reverse((version.stamp, key)));
        }
        replaced
    }

    /// The same where versions are not reported, with no branch on whether it `is_wanted`.
    #[inline(always)]
    pub fn set_if(&mut self, is_wanted: bool, key: KeyId, version: Version) {
        let held = &mut self.by_key[key as usize];
        self.rows += usize::from(is_wanted & (held.row == NO_ROW));
        held.stamp.tick = select_unpredictable(is_wanted, version.stamp.tick, held.stamp.tick);
        held.row = select_unpredictable(is_wanted, version.row, held.row);
    }

    /// Counts the versions that these keys are about to get, where the caller writes them itself. Until then, the row of
    /// a key that has had none is `UNMATCHED`.
    pub fn expect(&mut self, keys: &[KeyId]) {
        if self.rows == self.by_key.len() {
            return;
        }
        for key in keys {
            let row = &mut self.by_key[*key as usize].row;
            self.rows += usize::from(*row == NO_ROW);
            *row = UNMATCHED.min(*row);
        }
    }

    /// Drops and reports the versions that are too old at `time`.
    pub fn expire(&mut self, time: i128, out: &mut Outcomes) {
        let due = |Reverse((stamp, _)): &Reverse<(Stamp, KeyId)>| {
            i128::from(stamp.tick) < time - self.lifetime
        };
        while let Some(Reverse((stamp, key))) = self.oldest.peek().copied().filter(due) {
            self.oldest.pop();
            let version = self.by_key[key as usize];
            if version.stamp == stamp {
                self.by_key[key as usize] = Version::default();
                self.rows -= 1;
                out.expire(Side::B, version.row);
            } else {
                self.oldest.push(Reverse((version.stamp, key)));
            }
        }
    }

    /// Shows the versions that still hold at `time`. Unreported ones that do not are dropped here.
    pub fn visit(&mut self, time: i128, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        for (key, version) in self
            .by_key
            .iter_mut()
            .enumerate()
            .filter(|(_, v)| v.row != NO_ROW)
        {
            if self.oldest.is_empty() && i128::from(version.stamp.tick) < time - self.lifetime {
                *version = Version::default();
                self.rows -= 1;
            } else {
                visitor(Side::B, key as KeyId, version.stamp.tick, &mut version.row);
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.by_key.as_slice()) + self.oldest.capacity() * size_of::<(Stamp, KeyId)>()
    }
}
