//! The window join that takes the closest pair first, for bounds that hold zero.
//!
//! A key's pairs are taken when its next row comes. So that they also leave while none does, the keys
//! are reviewed from time to time, and each sets an alarm for when it can next decide something.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::neighbours::{Line, Neighbours};
use crate::joiner::event::{Event, KeyId, RowRef, cover_keys};
use crate::joiner::outcomes::Outcomes;
use crate::joiner::rule::Rule;
use crate::spec::{PerSide, Side};

/// The keys are reviewed once a window, and at least after so many rows.
const MOST_UNREVIEWED_ROWS: usize = 4096;
/// In place of an alarm's number, for a key that has had a row since its last review.
const CHANGED: u64 = u64::MAX;

#[derive(Debug, Default)]
struct Key {
    line: Line,
    /// Any alarm with another number is stale.
    alarm: u64,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Alarm {
    due: i128,
    number: u64,
    key: KeyId,
}

#[derive(Debug)]
pub(crate) struct ClosestFirst {
    neighbours: Neighbours,
    keys: Vec<Key>,
    changed: Vec<KeyId>,
    alarms: BinaryHeap<Reverse<Alarm>>,
    alarms_set: u64,
    widest: u64,
    next_review: i64,
    unreviewed_rows: usize,
}

impl ClosestFirst {
    /// A row's partner is at most the width of its side later.
    pub fn new(widths: PerSide<u64>) -> Self {
        Self {
            neighbours: Neighbours::new(widths),
            keys: Vec::new(),
            changed: Vec::new(),
            alarms: BinaryHeap::new(),
            alarms_set: 0,
            widest: widths.a.max(widths.b),
            next_review: i64::MIN,
            unreviewed_rows: 0,
        }
    }

    fn review(&mut self, key: KeyId, now: i128, out: &mut Outcomes) {
        let Key { line, alarm } = &mut self.keys[key as usize];
        self.alarms_set += 1;
        *alarm = self.alarms_set;
        if let Some(due) = self.neighbours.advance(line, now, out) {
            self.alarms.push(Reverse(Alarm {
                due,
                number: *alarm,
                key,
            }));
        }
    }
}

impl Rule for ClosestFirst {
    fn prepare(&mut self, keys: usize, _events: usize, _out: &mut Outcomes) {
        cover_keys(&mut self.keys, keys);
        if self.alarms.len() > 2 * self.waiting() + 1024 {
            self.alarms
                .retain(|Reverse(alarm)| self.keys[alarm.key as usize].alarm == alarm.number);
        }
    }

    #[inline]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        if event.tick > self.next_review || self.unreviewed_rows == MOST_UNREVIEWED_ROWS {
            self.advance(event.tick.into(), out);
            self.next_review = event.tick.saturating_add_unsigned(self.widest);
        }
        self.unreviewed_rows += 1;

        let key = &mut self.keys[event.key as usize];
        if std::mem::replace(&mut key.alarm, CHANGED) != CHANGED {
            self.changed.push(event.key);
        }
        self.neighbours.add(&mut key.line, event, out);
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        while let Some(&Reverse(Alarm { due, number, key })) = self.alarms.peek()
            && due <= time
        {
            self.alarms.pop();
            if self.keys[key as usize].alarm == number {
                self.review(key, time, out);
            }
        }
        for turn in 0..self.changed.len() {
            self.review(self.changed[turn], time, out);
        }
        self.changed.clear();
        self.unreviewed_rows = 0;
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        for (id, key) in (0..).zip(&self.keys) {
            self.neighbours
                .visit(&key.line, |side, tick, row| visitor(side, id, tick, row));
        }
    }

    fn waiting(&self) -> usize {
        self.neighbours.rows
    }

    fn heap_bytes(&self) -> usize {
        self.neighbours.heap_bytes()
            + size_of_val(self.keys.as_slice())
            + self.alarms.capacity() * size_of::<Alarm>()
    }
}
