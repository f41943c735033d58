//! A heap of things that are due at some time. At equal times, the one with the lower serial is first.
//!
//! Which of two is earlier is a coin flip. So the time and the serial are packed into one number, which is compared
//! without a branch.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

#[derive(Debug)]
struct Entry<T> {
    order: i128,
    value: T,
}

impl<T> Entry<T> {
    #[inline]
    fn new(time: i64, serial: u64, value: T) -> Self {
        let order = i128::from(time) << 64 | i128::from(serial);
        Self { order, value }
    }
}

impl<T> Ord for Entry<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.order.cmp(&self.order)
    }
}

impl<T> PartialOrd for Entry<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl<T> Eq for Entry<T> {}

#[derive(Debug, Default)]
pub(super) struct Deadlines<T>(BinaryHeap<Entry<T>>);

/// Things that are known to be due. If many are, one sort is several times quicker than a turn in the heap for each.
#[derive(Debug, Default)]
pub(super) struct Due<T>(Vec<Entry<T>>);

impl<T> Due<T> {
    #[inline]
    pub fn push(&mut self, time: i64, serial: u64, value: T) {
        self.0.push(Entry::new(time, serial, value));
    }

    /// Takes each with its time, the first first.
    pub fn drain(&mut self) -> impl Iterator<Item = (i64, T)> {
        self.0.sort_unstable_by_key(|entry| entry.order);
        self.0
            .drain(..)
            .map(|entry| ((entry.order >> 64) as i64, entry.value))
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Entry<T>>()
    }
}

impl<T: Copy> Deadlines<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn push(&mut self, time: i64, serial: u64, value: T) {
        self.0.push(Entry::new(time, serial, value));
    }

    /// The time, the serial and the value of the first, if it is due before `time`.
    #[inline]
    pub fn pop_before(&mut self, time: i128) -> Option<(i64, u64, T)> {
        self.0.peek().filter(|first| first.order >> 64 < time)?;
        let Entry { order, value } = self.0.pop()?;
        Some(((order >> 64) as i64, order as u64, value))
    }

    /// `keeps` gets the serial and the value.
    pub fn retain(&mut self, keeps: impl Fn(u64, T) -> bool) {
        self.0
            .retain(|entry| keeps(entry.order as u64, entry.value));
    }

    /// Gives back the room that a burst has left.
    pub fn shrink(&mut self) {
        self.0.shrink_to(4 * self.0.len() + 1024);
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Entry<T>>()
    }
}
