//! The forward and nearest temporal joins: a row of A waits for its key's next version, or until
//! that version could no longer win.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::versions::{Version, Versions};
use crate::joiner::event::{END_OF_TIME, Event, KeyId, RowRef, Stamp};
use crate::joiner::outcomes::Outcomes;
use crate::joiner::rule::{Rule, cover_keys};
use crate::spec::Side;

/// Which versions a row may take.
pub(crate) struct Search {
    /// Those before its time too.
    pub looks_back: bool,
    /// Not those at its very time.
    pub strict: bool,
    pub tolerance: Option<i128>,
}

#[derive(Debug, Clone, Copy)]
struct Asker {
    stamp: Stamp,
    row: RowRef,
    deadline: i128,
}

#[derive(Debug)]
pub(crate) struct Lookahead {
    looks_back: bool,
    strict: bool,
    tolerance: i128,
    now: i128,
    askers: Vec<VecDeque<Asker>>,
    /// A row that a version has answered stays listed until its turn or the next purge.
    deadlines: BinaryHeap<Reverse<(i128, Stamp, KeyId)>>,
    current: Versions,
    /// Under `strict`, the last version before the current one's time.
    previous: Versions,
    arrivals: u64,
    rows: usize,
}

impl Lookahead {
    pub fn new(
        Search {
            looks_back,
            strict,
            tolerance,
        }: Search,
    ) -> Self {
        // A row can come one tolerance after its version, and then wait for another.
        let lifetime = tolerance.map(|ticks| 2 * ticks + 1);
        Self {
            looks_back,
            strict,
            tolerance: tolerance.unwrap_or(END_OF_TIME / 2),
            now: i64::MIN.into(),
            askers: Vec::new(),
            deadlines: BinaryHeap::new(),
            current: Versions::new(lifetime),
            previous: Versions::new(lifetime),
            arrivals: 0,
            rows: 0,
        }
    }

    /// The version behind `tick`, with its distance.
    fn behind(&self, key: KeyId, tick: i64) -> Option<(RowRef, i128)> {
        let version = match self.current.get(key)? {
            current if self.strict && current.stamp.tick == tick => self.previous.get(key)?,
            current => current,
        };
        let distance = i128::from(tick) - i128::from(version.stamp.tick);
        (distance <= self.tolerance).then_some((version.row, distance))
    }

    /// Pairs a row with the better of the version behind it and `ahead`.
    fn answer(
        &mut self,
        key: KeyId,
        asker: Asker,
        ahead: Option<(RowRef, i128)>,
        out: &mut Outcomes,
    ) {
        let ahead = ahead.filter(|(_, distance)| *distance <= self.tolerance);
        let candidates = self.behind(key, asker.stamp.tick).into_iter().chain(ahead);
        match candidates.min_by_key(|(_, distance)| *distance) {
            Some((version, _)) => out.pair(Side::A, asker.row, version),
            None => out.expire(Side::A, asker.row),
        }
        self.rows -= 1;
    }

    fn ask(&mut self, key: KeyId, stamp: Stamp, row: RowRef, out: &mut Outcomes) {
        let patience = self
            .behind(key, stamp.tick)
            .map_or(self.tolerance + 1, |(_, distance)| distance);
        let queue = &mut self.askers[key as usize];
        // A key's rows are answered in turn, so none is due before the one ahead of it.
        let deadline = (i128::from(stamp.tick) + patience)
            .max(queue.back().map_or(i128::MIN, |last| last.deadline));
        queue.push_back(Asker {
            stamp,
            row,
            deadline,
        });
        self.deadlines.push(Reverse((deadline, stamp, key)));
        self.rows += 1;
        if patience == 0 {
            self.advance(self.now, out);
        }
    }

    fn publish(&mut self, key: KeyId, version: Version, out: &mut Outcomes) {
        let tick = version.stamp.tick;
        while let Some(asker) = self.askers[key as usize].pop_front() {
            self.answer(
                key,
                asker,
                Some((version.row, tick.abs_diff(asker.stamp.tick).into())),
                out,
            );
        }
        self.askers[key as usize].shrink_to(8);
        let replaced = if self.looks_back {
            self.current.set(key, version, out)
        } else {
            Some(version)
        };
        let dropped = match replaced {
            Some(old) if self.strict && old.stamp.tick < tick => self.previous.set(key, old, out),
            other => other,
        };
        if let Some(old) = dropped {
            out.expire(Side::B, old.row);
        }
    }
}

impl Rule for Lookahead {
    fn prepare(&mut self, keys: usize, _events: usize, _out: &mut Outcomes) {
        cover_keys(&mut self.askers, keys);
        self.current.cover(keys);
        self.previous.cover(keys);
        if self.deadlines.len() > 4 * self.rows + 1024 {
            self.deadlines.retain(|Reverse((_, stamp, key))| {
                self.askers[*key as usize]
                    .front()
                    .is_some_and(|first| first.stamp <= *stamp)
            });
        }
    }

    fn push(
        &mut self,
        Event {
            side,
            key,
            tick,
            row,
        }: Event,
        out: &mut Outcomes,
    ) {
        self.advance(tick.into(), out);
        self.arrivals += 1;
        let stamp = Stamp::new(tick, self.arrivals);
        match side {
            Side::A => self.ask(key, stamp, row, out),
            Side::B => self.publish(key, Version { stamp, row }, out),
        }
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.now = time;
        while let Some(Reverse((_, stamp, key))) = self
            .deadlines
            .peek()
            .copied()
            .filter(|Reverse((due, ..))| *due <= time)
        {
            self.deadlines.pop();
            if let Some(asker) =
                self.askers[key as usize].pop_front_if(|first| first.stamp == stamp)
            {
                self.answer(key, asker, None, out);
            }
        }
        self.previous.expire(time, out);
        self.current.expire(time, out);
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        for (key, queue) in self.askers.iter_mut().enumerate() {
            queue
                .iter_mut()
                .for_each(|asker| visitor(Side::A, key as KeyId, asker.stamp.tick, &mut asker.row));
        }
        self.current.visit(self.now, visitor);
        self.previous.visit(self.now, visitor);
    }

    fn waiting(&self) -> usize {
        self.rows + self.current.rows + self.previous.rows
    }

    fn heap_bytes(&self) -> usize {
        let queues = size_of_val(self.askers.as_slice())
            + (4 * self.askers.len() + 2 * self.rows) * size_of::<Asker>();
        let deadlines = self.deadlines.capacity() * size_of::<(i128, Stamp, KeyId)>();
        queues + deadlines + self.current.heap_bytes() + self.previous.heap_bytes()
    }
}
