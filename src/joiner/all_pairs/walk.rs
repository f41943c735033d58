//! Joins that return every pair: an arriving row walks back along its key's rows on the other side.
//!
//! Rows come in time order, and each waits in its side's ring with a link to the last row of its key. So a pair is made
//! exactly once, when its later row comes, and each step of a walk but the last gives a pair.

use std::collections::VecDeque;
use std::hint::select_unpredictable;

use super::levels::{LONG_WALK, Levels, Walk};
use crate::joiner::event::{Event, KeyId, NO_ROW, RowRef, cover_keys};
use crate::joiner::held::Marks;
use crate::joiner::merge::BLOCK;
use crate::joiner::outcomes::Outcomes;
use crate::joiner::ring::{Place, Ring, Slot};
use crate::joiner::rule::{Rule, earliest_after, one_by_one};
use crate::spec::{PerSide, Side, Status};

/// Which of the rows that came before it an arriving row pairs with.
pub(crate) trait Reach: Send {
    /// The earliest time of a partner for a row of `side` at `time`. It never falls as time goes on.
    fn earliest_partner(&mut self, side: Side, time: i128) -> i128;

    /// How long a row of `side` waits before an arriving row can pair with it.
    fn delay(&self, side: Side) -> i128;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    EveryPair,
    /// Only whether each row has a partner, as in a semi join.
    AnyPartner,
}

#[derive(Debug, Default)]
struct Rows {
    ring: Ring,
    /// Each key's newest row that has waited out its delay.
    newest: Vec<Place>,
    /// Its rows wait for some time before an arriving row can pair with them.
    is_delayed: bool,
    /// Rows from here on are still in their delay, and so in no key's chain.
    unlinked: Place,
    /// Each key's rows, kept only under a cap.
    queues: Vec<VecDeque<Place>>,
}

impl Rows {
    fn link_until(&mut self, time: i128) {
        self.unlinked = self.unlinked.max(self.ring.head);
        while self.unlinked < self.ring.tail {
            let slot = &mut self.ring[self.unlinked];
            if slot.row != NO_ROW {
                if i128::from(slot.tick) > time {
                    break;
                }
                slot.link = std::mem::replace(&mut self.newest[slot.key as usize], self.unlinked);
            }
            self.unlinked += 1;
        }
    }

    #[inline(always)]
    fn append(&mut self, mut slot: Slot) -> Place {
        if !self.is_delayed {
            slot.link = std::mem::replace(&mut self.newest[slot.key as usize], self.ring.tail);
        }
        self.ring.append(slot)
    }

    /// Undoes the last [`append`](Self::append), where rows have no delay.
    fn take_back(&mut self) {
        (self.ring.tail, self.ring.rows) = (self.ring.tail - 1, self.ring.rows - 1);
        let Slot { key, link, .. } = self.ring[self.ring.tail];
        self.newest[key as usize] = link;
    }

    /// Counts the row at `place` against its key's cap, and returns a row that this pushes out.
    fn enforce(&mut self, cap: usize, place: Place) -> Option<RowRef> {
        let queue = &mut self.queues[self.ring[place].key as usize];
        while queue
            .pop_front_if(|first| *first < self.ring.head)
            .is_some()
        {}
        queue.push_back(place);
        let earliest = (queue.len() > cap).then(|| queue.pop_front())??;
        self.ring.rows -= 1;
        Some(std::mem::replace(&mut self.ring[earliest].row, NO_ROW))
    }
}

#[derive(Debug)]
pub(crate) struct AllPairs<R> {
    reach: R,
    cap: Option<usize>,
    /// A row that is known to have a partner ends a walk.
    existence_only: bool,
    now: i64,
    sides: PerSide<Rows>,
    levels: Levels,
    /// As they were in the last block.
    are_walks_long: bool,
}

impl<R: Reach> AllPairs<R> {
    pub fn new(reach: R, cap: Option<usize>, wanted: Wanted) -> Self {
        let existence_only = wanted == Wanted::AnyPartner;
        let sides = PerSide::from_fn(|side| Rows {
            is_delayed: reach.delay(side) > 0,
            ..Rows::default()
        });
        Self {
            reach,
            cap,
            existence_only,
            now: i64::MIN,
            sides,
            levels: Levels::default(),
            are_walks_long: false,
        }
    }

    /// Drops the rows that no row at or after `earliest`, by side, can match.
    fn expire(&mut self, earliest: PerSide<i128>, out: &mut Outcomes) {
        for side in Side::BOTH {
            let oldest = self
                .reach
                .earliest_partner(side.other(), earliest[side.other()]);
            let ring = &mut self.sides[side].ring;
            if out.reports_any() || self.cap.is_some() {
                ring.expire(oldest, |slot| out.expire(side, slot.row));
            } else {
                ring.expire_quietly(oldest);
            }
        }
    }

    #[inline(always)]
    fn wait(&mut self, event: Event, out: &mut Outcomes) {
        let (side, own) = (event.side, &mut self.sides[event.side]);
        let place = own.append(Slot::new(event, 0));
        if let Some(earliest) = self.cap.and_then(|cap| own.enforce(cap, place)) {
            out.reject(side, earliest, Status::Overflow);
        }
    }

    #[inline(always)]
    fn pair_with_waiting(
        &mut self,
        Event {
            side,
            key,
            tick,
            row,
        }: Event,
        out: &mut Outcomes,
    ) {
        let other = side.other();
        let waiting = &mut self.sides[other];
        if waiting.is_delayed {
            waiting.link_until(i128::from(tick) - self.reach.delay(other));
        }
        let earliest = self.reach.earliest_partner(side, tick.into());
        let mut place = waiting.newest[key as usize];
        loop {
            let in_ring = place >= waiting.ring.head;
            let slot = &mut waiting.ring[place];
            if !(in_ring & (i128::from(slot.tick) >= earliest) & (slot.row != NO_ROW)) {
                break;
            }
            out.pair(side, row, slot.row);
            if self.existence_only && std::mem::replace(&mut slot.seen, true) {
                break;
            }
            place = slot.link;
        }
    }

    /// For rows that have no delay, and are not reported. It pushes none of them if their walks are long.
    fn push_by_levels(&mut self, events: &[Event], out: &mut Outcomes) -> bool {
        let walks = self.wait_all(events);
        let rings = self.sides.each_mut().map(|rows| rows.ring.borrowed());
        if !self.levels.walk(walks, events, &rings, out) {
            events
                .iter()
                .rev()
                .for_each(|event| self.sides[event.side].take_back());
            return false;
        }
        self.now = events[events.len() - 1].tick;
        true
    }

    /// Lets all these rows wait, and lists a walk for each whose key has rows on the other side. Returns how many.
    #[inline(never)]
    fn wait_all(&mut self, events: &[Event]) -> usize {
        self.levels.walks.resize(BLOCK, Walk::NONE);
        let (walks, mut count) = (&mut self.levels.walks[..BLOCK], 0);
        let PerSide {
            a: mut a_tail,
            b: mut b_tail,
        } = self.sides.each_ref().map(|rows| rows.ring.tail);
        let mut sides: [_; 2] = self
            .sides
            .each_mut()
            .map(|rows| (rows.ring.borrowed(), &mut rows.newest[..]))
            .into();
        for (index, &event) in events.iter().enumerate() {
            let (side, key, is_of_a) = (event.side, event.key as usize, event.side == Side::A);
            let earliest = self.reach.earliest_partner(side, event.tick.into()) as i64;
            let (other_ring, other_newest) = &sides[side.other() as usize];
            let next = other_newest[key];
            walks[count % BLOCK] = Walk {
                next,
                earliest,
                event: index as u16,
                of_partner: side.other(),
            };
            count += usize::from(next >= other_ring.head);

            let ((ring, newest), place) = (
                &mut sides[side as usize],
                select_unpredictable(is_of_a, a_tail, b_tail),
            );
            ring[place] = Slot::new(event, std::mem::replace(&mut newest[key], place));
            (a_tail, b_tail) = (
                a_tail + Place::from(is_of_a),
                b_tail + Place::from(!is_of_a),
            );
        }
        for (Rows { ring, .. }, tail) in self.sides.iter_mut().zip([a_tail, b_tail]) {
            ring.rows += (tail - std::mem::replace(&mut ring.tail, tail)) as usize;
        }
        count
    }
}

impl<R: Reach> Rule for AllPairs<R> {
    fn prepare(&mut self, keys: usize, events: usize, out: &mut Outcomes) {
        self.advance(self.now.into(), out);
        for rows in self.sides.iter_mut() {
            cover_keys(&mut rows.newest, keys);
            cover_keys(&mut rows.queues, self.cap.map_or(0, |_| keys));
            for slot in rows.ring.make_room(events).unwrap_or_default() {
                let place = rows.append(slot);
                self.cap.and_then(|cap| rows.enforce(cap, place));
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, event: Event, out: &mut Outcomes) {
        let Event {
            side, tick, row, ..
        } = event;
        self.now = tick;
        let exact = out.reports_any() | self.cap.is_some();
        if exact {
            self.expire(earliest_after(event), out);
        }
        self.pair_with_waiting(event, out);
        let next_partner = earliest_after(event)[side.other()];
        if exact && i128::from(tick) < self.reach.earliest_partner(side.other(), next_partner) {
            return out.expire(side, row);
        }
        self.wait(event, out);
    }

    fn restore(&mut self, event: Event, _: Marks, out: &mut Outcomes) {
        self.now = event.tick;
        self.wait(event, out);
    }

    fn push_all(&mut self, events: &[Event], enough: usize, out: &mut Outcomes) -> usize {
        let is_plain = !(out.reports_any()
            || self.cap.is_some()
            || self.existence_only
            || self.sides.iter().any(|rows| rows.is_delayed));
        // Then no row's earliest partner is before the first tick.
        let fits = |first: &Event| {
            Side::BOTH.iter().all(|side| {
                self.reach.earliest_partner(*side, first.tick.into()) >= i64::MIN.into()
            })
        };
        if is_plain
            && !self.are_walks_long
            && events.first().is_some_and(fits)
            && self.push_by_levels(events, out)
        {
            return events.len();
        }
        let before = out.len();
        let taken = one_by_one(events, enough, out, |event, out| self.push(event, out));
        self.are_walks_long = 2 * (out.len() - before) > LONG_WALK * taken;
        taken
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.expire(PerSide::both(time), out);
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        self.sides
            .iter_mut()
            .for_each(|rows| rows.ring.visit(visitor));
    }

    fn waiting(&self) -> usize {
        self.sides.a.ring.rows + self.sides.b.ring.rows
    }

    fn heap_bytes(&self) -> usize {
        let bytes = |rows: &Rows| {
            let queued = if rows.queues.is_empty() {
                0
            } else {
                2 * rows.ring.rows
            };
            let tables =
                size_of_val(rows.newest.as_slice()) + 2 * size_of_val(rows.queues.as_slice());
            rows.ring.heap_bytes() + tables + queued * size_of::<Place>()
        };
        self.sides.iter().map(bytes).sum()
    }
}
