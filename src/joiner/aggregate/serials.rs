//! A ring whose items keep their numbers as those before them leave.
//!
//! Items enter at the end and leave at the front. The rule and each aggregate keep rings of their own under the same
//! numbers, so a serial finds a row's data in all of them.

use std::ops::{Index, IndexMut};

/// Numbers the rows of B that can match, in time order and across all keys.
pub(crate) type Serial = u64;

const FEWEST_SLOTS: usize = 16;
/// A ring that is no larger is not worth shrinking.
const SMALL: usize = 1 << 16;

/// Any serial can be read. One that is not in the ring gives some other item.
#[derive(Debug)]
pub(crate) struct Serials<T> {
    /// Their number is a power of two.
    slots: Vec<T>,
    first: Serial,
    end: Serial,
}

impl<T: Clone + Default> Default for Serials<T> {
    fn default() -> Self {
        Self {
            slots: vec![T::default(); FEWEST_SLOTS],
            first: 0,
            end: 0,
        }
    }
}

impl<T: Clone + Default> Serials<T> {
    /// The number that the next item gets.
    #[inline]
    pub fn end(&self) -> Serial {
        self.end
    }

    #[inline]
    pub fn first(&self) -> Serial {
        self.first
    }

    #[inline]
    pub fn holds(&self, serial: Serial) -> bool {
        serial >= self.first
    }

    /// Whether an item is wanted can be a coin flip, so it is written in any case, and only then kept.
    #[inline]
    pub fn push_if(&mut self, item: T, is_wanted: bool) {
        if self.len() == self.slots.len() {
            self.move_to(2 * self.slots.len());
        }
        let end = self.end;
        self[end] = item;
        self.end += Serial::from(is_wanted);
    }

    pub fn extend(&mut self, items: &[T]) {
        let (start, wanted) = (self.end, self.len() + items.len());
        if wanted > self.slots.len() {
            self.move_to(wanted.next_power_of_two());
        }
        self.end += items.len() as Serial;
        for (serial, item) in (start..).zip(items) {
            self[serial] = item.clone();
        }
    }

    pub fn drop_before(&mut self, serial: Serial) {
        debug_assert!((self.first..=self.end).contains(&serial));
        if std::mem::needs_drop::<T>() {
            (self.first..serial).for_each(|gone| self[gone] = T::default());
        }
        self.first = serial;
        if self.slots.len() > SMALL.max(16 * self.len()) {
            self.move_to(self.slots.len() / 4);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }

    #[inline]
    fn len(&self) -> usize {
        (self.end - self.first) as usize
    }

    #[cold]
    fn move_to(&mut self, size: usize) {
        let mut slots = vec![T::default(); size];
        for serial in self.first..self.end {
            slots[serial as usize & (size - 1)] = std::mem::take(&mut self[serial]);
        }
        self.slots = slots;
    }
}

impl<T> Index<Serial> for Serials<T> {
    type Output = T;

    #[inline]
    fn index(&self, serial: Serial) -> &T {
        &self.slots[serial as usize & (self.slots.len() - 1)]
    }
}

impl<T> IndexMut<Serial> for Serials<T> {
    #[inline]
    fn index_mut(&mut self, serial: Serial) -> &mut T {
        let mask = self.slots.len() - 1;
        &mut self.slots[serial as usize & mask]
    }
}
