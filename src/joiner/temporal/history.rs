//! Each key's recent versions, in time order.
//!
//! A row with several horizons looks at several times, so one current version is not enough. Versions are added one by
//! one, and dropped for all keys together, once so many have been added that a pass over them costs little for each.

use super::lookup::{Version, count_until};
use crate::joiner::event::{KeyId, RowRef, cover_keys};
use crate::spec::Side;

/// A pass over so few versions is cheap at any time.
const FEW_VERSIONS: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct History {
    by_key: Vec<Vec<Version>>,
    /// The keys that have a version. Their order follows from the rows alone, unlike their ids.
    keys: Vec<KeyId>,
    pub rows: usize,
    /// Since the last pass.
    added: usize,
    /// Of all the lists together.
    capacity: usize,
}

impl History {
    pub fn cover(&mut self, keys: usize) {
        cover_keys(&mut self.by_key, keys);
    }

    #[inline]
    pub fn of(&self, key: KeyId) -> &[Version] {
        &self.by_key[key as usize]
    }

    #[inline]
    pub fn add(&mut self, key: KeyId, version: Version) {
        let own = &mut self.by_key[key as usize];
        if own.is_empty() {
            self.keys.push(key);
        }
        self.capacity -= own.capacity();
        own.push(version);
        self.capacity += own.capacity();
        self.rows += 1;
        self.added += 1;
    }

    /// Whether a pass is worth its cost.
    #[inline]
    pub fn is_overgrown(&self) -> bool {
        self.added >= FEW_VERSIONS + self.rows / 2
    }

    /// Whether a live join can afford one, to give its rows their statuses sooner.
    pub fn is_quick_to_trim(&self) -> bool {
        self.keys.len() + self.rows / 8 <= FEW_VERSIONS + self.added
    }

    /// Drops each key's versions before the earliest time that it can still be asked for. The last of them stays, if it
    /// is at most `looks_back` before that.
    pub fn trim(
        &mut self,
        earliest: impl Fn(KeyId) -> i128,
        looks_back: i128,
        mut dropped: impl FnMut(RowRef),
    ) {
        self.keys.retain(|key| {
            let (own, time) = (&mut self.by_key[*key as usize], earliest(*key));
            let before = count_until(own, time - 1);
            let still_holds = |last: &Version| i128::from(last.tick) >= time - looks_back;
            let count = before - usize::from(own[..before].last().is_some_and(still_holds));
            own.drain(..count).for_each(|old| dropped(old.row));
            self.rows -= count;
            if own.capacity() > 8 * own.len() {
                self.capacity -= own.capacity();
                own.shrink_to(2 * own.len());
                self.capacity += own.capacity();
            }
            !own.is_empty()
        });
        self.added = 0;
    }

    pub fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        for key in &self.keys {
            for version in &mut self.by_key[*key as usize] {
                visitor(Side::B, *key, version.tick, &mut version.row);
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.by_key.as_slice())
            + self.keys.capacity() * size_of::<KeyId>()
            + self.capacity * size_of::<Version>()
    }
}
