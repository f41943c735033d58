//! A queue whose items keep their numbers as those before them leave.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

/// Numbers the rows of B that can match, in time order and across all keys.
pub(crate) type Serial = u64;

const LEAST_CAPACITY: usize = 1 << 14;

#[derive(Debug)]
pub(crate) struct Serials<T> {
    items: VecDeque<T>,
    first: Serial,
}

impl<T> Default for Serials<T> {
    fn default() -> Self {
        Self {
            items: VecDeque::new(),
            first: 0,
        }
    }
}

impl<T> Serials<T> {
    /// The number that the next item gets.
    pub fn end(&self) -> Serial {
        self.first + self.items.len() as Serial
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.items.push_back(item);
    }

    #[inline]
    pub fn get_mut(&mut self, serial: Serial) -> Option<&mut T> {
        self.items.get_mut(serial.wrapping_sub(self.first) as usize)
    }

    pub fn drop_before(&mut self, serial: Serial) {
        self.items.drain(..(serial - self.first) as usize);
        self.first = serial;
        if self.items.capacity() > 8 * self.items.len().max(LEAST_CAPACITY) {
            self.items.shrink_to(2 * self.items.len());
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.items.capacity() * size_of::<T>()
    }
}

impl<T> Index<Serial> for Serials<T> {
    type Output = T;

    #[inline]
    fn index(&self, serial: Serial) -> &T {
        &self.items[(serial - self.first) as usize]
    }
}

impl<T> IndexMut<Serial> for Serials<T> {
    #[inline]
    fn index_mut(&mut self, serial: Serial) -> &mut T {
        &mut self.items[(serial - self.first) as usize]
    }
}
