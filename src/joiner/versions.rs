//! One version of B for each key, dropped when it is replaced or has lived its time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::matcher::{END_OF_TIME, KeyId, NO_ROW, RowRef, cover_keys};
use super::outcomes::Outcomes;
use super::timeline::Stamp;
use crate::spec::Side;

#[derive(Debug, Clone, Copy)]
pub(super) struct Version {
    pub stamp: Stamp,
    pub row: RowRef,
}

impl Default for Version {
    fn default() -> Self {
        Self { stamp: (i64::MIN, 0), row: NO_ROW }
    }
}

#[derive(Debug)]
pub(super) struct Versions {
    by_key: Vec<Version>,
    lifetime: i128,
    /// Kept only when expired versions are reported: an entry for each key, no later than its version.
    oldest: BinaryHeap<Reverse<(Stamp, KeyId)>>,
    pub rows: usize,
}

impl Versions {
    pub fn new(lifetime: Option<i128>) -> Self {
        let lifetime = lifetime.unwrap_or(END_OF_TIME / 2);
        Self { by_key: Vec::new(), lifetime, oldest: BinaryHeap::new(), rows: 0 }
    }

    pub fn cover(&mut self, keys: usize) {
        cover_keys(&mut self.by_key, keys);
    }

    pub fn get(&self, key: KeyId) -> Option<Version> {
        Some(self.by_key[key as usize]).filter(|version| version.row != NO_ROW)
    }

    /// Returns the version that held until now, which the caller reports if it is replaced.
    pub fn set(&mut self, key: KeyId, version: Version, out: &Outcomes) -> Option<Version> {
        let replaced = Some(self.set_if(true, key, version)).filter(|old| old.row != NO_ROW);
        if replaced.is_none() && out.reports(Side::B) {
            self.oldest.push(Reverse((version.stamp, key)));
        }
        replaced
    }

    /// Takes no branch on `replace`. Only for versions that are not reported.
    #[inline(always)]
    pub fn set_if(&mut self, replace: bool, key: KeyId, version: Version) -> Version {
        let held = &mut self.by_key[key as usize];
        let old = *held;
        held.stamp.0 = select_unpredictable(replace, version.stamp.0, old.stamp.0);
        held.stamp.1 = version.stamp.1;
        held.row = select_unpredictable(replace, version.row, old.row);
        self.rows += usize::from(replace & (old.row == NO_ROW));
        old
    }

    /// Drops and reports the versions that are too old at `time`.
    pub fn expire(&mut self, time: i128, out: &mut Outcomes) {
        let due = |entry: &Reverse<(Stamp, KeyId)>| i128::from(entry.0.0.0) < time - self.lifetime;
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
    pub fn visit(&mut self, time: i128, visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef)) {
        for (key, version) in self.by_key.iter_mut().enumerate().filter(|(_, v)| v.row != NO_ROW) {
            if self.oldest.is_empty() && i128::from(version.stamp.0) < time - self.lifetime {
                *version = Version::default();
                self.rows -= 1;
            } else {
                visitor(Side::B, key as KeyId, &mut version.row);
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.by_key.as_slice()) + self.oldest.capacity() * size_of::<(Stamp, KeyId)>()
    }
}
