//! The rows of A that wait for their key's next version.
//!
//! Such a row steps out of the line, so that a key which has fallen silent holds back no other. It is released by that
//! version, or else at its deadline. The rows of one key are released in the order in which they came.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::joiner::event::{Event, KeyId, cover_keys};

/// So many deadlines of rows that have left are not worth removing.
const FEW_DEADLINES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Deadline {
    time: i128,
    /// Counts the rows as they are parked.
    number: u64,
    key: KeyId,
}

#[derive(Debug, Default)]
pub(super) struct Parked {
    by_key: Vec<VecDeque<(Deadline, Event)>>,
    /// Of these rows, and of some that a version has released.
    deadlines: BinaryHeap<Reverse<Deadline>>,
    parked_so_far: u64,
    pub rows: usize,
}

impl Parked {
    pub fn cover(&mut self, keys: usize) {
        cover_keys(&mut self.by_key, keys);
    }

    pub fn first_of(&self, key: KeyId) -> Option<&Event> {
        Some(&self.by_key.get(key as usize)?.front()?.1)
    }

    pub fn add(&mut self, row: Event, time: i128) {
        let own = &mut self.by_key[row.key as usize];
        let deadline = Deadline {
            time: own.back().map_or(time, |(last, _)| time.max(last.time)),
            number: self.parked_so_far,
            key: row.key,
        };
        own.push_back((deadline, row));
        self.deadlines.push(Reverse(deadline));
        self.parked_so_far += 1;
        self.rows += 1;

        if self.deadlines.len() > 2 * self.rows + FEW_DEADLINES {
            self.deadlines.retain(|Reverse(deadline)| {
                let first = self.by_key[deadline.key as usize].front();
                first.is_some_and(|(first, _)| first.number <= deadline.number)
            });
        }
    }

    #[inline]
    pub fn release_key(&mut self, key: KeyId, released: &mut VecDeque<Event>) {
        let own = &mut self.by_key[key as usize];
        if !own.is_empty() {
            self.rows -= own.len();
            released.extend(std::mem::take(own).into_iter().map(|(_, row)| row));
        }
    }

    #[inline]
    pub fn release_until(&mut self, time: i128, released: &mut VecDeque<Event>) {
        while let Some(&Reverse(deadline)) = self.deadlines.peek()
            && deadline.time <= time
        {
            self.deadlines.pop();
            let own = &mut self.by_key[deadline.key as usize];
            if let Some((_, row)) = own.pop_front_if(|(first, _)| *first == deadline) {
                released.push_back(row);
                self.rows -= 1;
                if own.is_empty() {
                    own.shrink_to_fit();
                }
            }
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Event> {
        self.by_key.iter_mut().flatten().map(|(_, row)| row)
    }

    /// A key's queue is at least half full, or has the least size, which is four.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.by_key.as_slice())
            + 4 * self.rows * size_of::<(Deadline, Event)>()
            + self.deadlines.capacity() * size_of::<Deadline>()
    }
}
