//! A row as a rule sees it.
//!
//! An [`Event`] is a side, a key id, a time in ticks and a handle. That is why the same rules serve Arrow batches of
//! any type and the plain values of `WindowJoiner`.

use crate::spec::Side;

/// A dense number for a key. It is given to another key once no row with it waits.
pub(crate) type KeyId = u32;

/// A handle by which the caller finds a row again. The top few values are reserved.
pub(crate) type RowRef = u64;

pub(super) const NO_ROW: RowRef = RowRef::MAX;

/// Later than any time, and safe to add any bound to.
pub(super) const END_OF_TIME: i128 = 1 << 100;

/// The last instant of a range that has no end. With any bound added it is still after all times, and before their end.
pub(crate) const OPEN_END: i128 = END_OF_TIME / 4;

/// Lengthens a table that is indexed by key id.
pub(super) fn cover_keys<T: Default>(table: &mut Vec<T>, keys: usize) {
    if table.len() < keys {
        table.resize_with(keys, T::default);
    }
}

/// The tick that is nearest to a time.
#[inline]
pub(crate) fn saturated(time: i128) -> i64 {
    time.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Event {
    pub side: Side,
    pub key: KeyId,
    pub tick: i64,
    pub row: RowRef,
}

/// Orders rows by time, and then by when they came.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    pub tick: i64,
    pub arrival: u64,
}

impl Stamp {
    pub fn new(tick: i64, arrival: u64) -> Self {
        Self { tick, arrival }
    }

    /// Before every row at that time.
    pub fn start_of(tick: i64) -> Self {
        Self::new(tick, 0)
    }
}
