//! The window rules that look ahead, for bounds that hold zero. They keep each key's rows in a line by time.
//!
//! A key's pairs may be taken when its next row comes. So that they also leave while none does, the keys
//! are reviewed from time to time, and each sets an alarm for when it can next decide something.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::joiner::event::{Event, KeyId, RowRef, cover_keys};
use crate::joiner::outcomes::Outcomes;
use crate::joiner::rule::Rule;
use crate::spec::{PerSide, Side};

/// The keys are reviewed once a window, and at least after so many rows.
const MOST_UNREVIEWED_ROWS: usize = 8192;
/// Reviewing a key costs more than taking in a row. So where so many rows come between two reviews, the next waits for
/// so many windows.
const BUSY: (usize, u64) = (256, 4);
/// In place of an alarm's number, for a key that has had a row since its last review.
const CHANGED: u64 = u64::MAX;

/// A policy that decides each key's line on its own.
pub(crate) trait Lines: Send {
    type Line: Default + Send;

    /// A row's partner is at most the width of its side later.
    fn new(widths: PerSide<u64>) -> Self;

    fn add(&mut self, line: &mut Self::Line, event: Event, out: &mut Outcomes);

    /// Decides all that can be, if no row before `now` is still to come. Returns when there may be more.
    fn advance(&mut self, line: &mut Self::Line, now: i128, out: &mut Outcomes) -> Option<i128>;

    /// Rows of equal side and time come in their order.
    fn visit(&mut self, line: &mut Self::Line, visitor: impl FnMut(Side, i64, &mut RowRef));

    /// How many wait in all lines.
    fn rows(&self) -> usize;

    fn heap_bytes(&self) -> usize;
}

#[derive(Debug, Default)]
struct Key<Line> {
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

pub(crate) struct Reviewed<L: Lines> {
    lines: L,
    keys: Vec<Key<L::Line>>,
    changed: Vec<KeyId>,
    /// The alarms that the last review has set. Most are due or stale at the next, and so never enter the heap.
    new_alarms: Vec<Alarm>,
    alarms: BinaryHeap<Reverse<Alarm>>,
    alarms_set: u64,
    widest: u64,
    next_review: i64,
    unreviewed_rows: usize,
}

impl<L: Lines> Reviewed<L> {
    /// A row's partner is at most the width of its side later.
    pub fn new(widths: PerSide<u64>) -> Self {
        Self {
            lines: L::new(widths),
            keys: Vec::new(),
            changed: Vec::new(),
            new_alarms: Vec::new(),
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
        if let Some(due) = self.lines.advance(line, now, out) {
            self.new_alarms.push(Alarm {
                due,
                number: *alarm,
                key,
            });
        }
    }
}

impl<L: Lines> Rule for Reviewed<L> {
    fn prepare(&mut self, keys: usize, _events: usize, _out: &mut Outcomes) {
        cover_keys(&mut self.keys, keys);
        if self.alarms.len() > 2 * self.waiting() + 1024 {
            self.alarms
                .retain(|Reverse(alarm)| self.keys[alarm.key as usize].alarm == alarm.number);
        }
    }

    #[inline(always)]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        if event.tick > self.next_review || self.unreviewed_rows == MOST_UNREVIEWED_ROWS {
            let windows = if self.unreviewed_rows < BUSY.0 {
                1
            } else {
                BUSY.1
            };
            self.advance(event.tick.into(), out);
            self.next_review = event
                .tick
                .saturating_add_unsigned(self.widest.saturating_mul(windows));
        }
        self.unreviewed_rows += 1;

        let key = &mut self.keys[event.key as usize];
        // Whether the key is listed already is a coin flip, so it is added in any case, and only then kept.
        let listed =
            self.changed.len() + usize::from(std::mem::replace(&mut key.alarm, CHANGED) != CHANGED);
        self.changed.push(event.key);
        self.changed.truncate(listed);
        self.lines.add(&mut key.line, event, out);
    }

    #[inline(never)]
    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        let mut recent = std::mem::take(&mut self.new_alarms);
        recent.retain(|alarm| self.keys[alarm.key as usize].alarm == alarm.number);
        for alarm in recent {
            match alarm.due <= time {
                true => self.review(alarm.key, time, out),
                false => self.alarms.push(Reverse(alarm)),
            }
        }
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
        for (id, key) in (0..).zip(&mut self.keys) {
            self.lines.visit(&mut key.line, |side, tick, row| {
                visitor(side, id, tick, row)
            });
        }
    }

    fn waiting(&self) -> usize {
        self.lines.rows()
    }

    fn heap_bytes(&self) -> usize {
        self.lines.heap_bytes()
            + size_of_val(self.keys.as_slice())
            + (self.new_alarms.capacity() + self.alarms.capacity()) * size_of::<Alarm>()
    }
}
