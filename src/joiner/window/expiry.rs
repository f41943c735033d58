//! Takes the rows whose time is up out of a ring, in bulk, and gives each the place among the pairs
//! that it would have had if they had left one by one.
//!
//! Checking for expired rows after every event would cost a branch each time. Doing it once for a block is faster, but
//! would make the order of the output depend on the blocks. Merging by time undoes that.

use std::hint::select_unpredictable;

use crate::joiner::event::NO_ROW;
use crate::joiner::outcomes::{Outcome, Outcomes, UNMATCHED};
use crate::joiner::ring::{Place, Ring};
use crate::spec::{PerSide, Side};

/// With the tick of a pair's later row, or the last tick at which a row could have paired.
#[derive(Debug, Clone, Copy, Default)]
struct Timed {
    tick: i64,
    outcome: Outcome,
}

#[derive(Debug)]
pub(super) struct Expiry {
    widths: PerSide<u64>,
    /// The side whose rows leave ahead of their turn, and how far that has come.
    narrow: Option<(Side, Place)>,
    /// Those of the last outcomes, if they are pairs that no expiry has been put among.
    pub pair_ticks: Vec<i64>,
    lists: [Vec<Timed>; 3],
}

impl Expiry {
    pub fn new(widths: PerSide<u64>) -> Self {
        let narrow = Side::BOTH
            .into_iter()
            .find(|side| widths[*side] < widths[side.other()]);
        Self {
            widths,
            narrow: narrow.map(|side| (side, 0)),
            pair_ticks: Vec::new(),
            lists: Default::default(),
        }
    }

    /// Removes the rows that no row at or after `time` can match.
    #[inline]
    pub fn run(&mut self, ring: &mut Ring, time: i128, out: &mut Outcomes) {
        // This is most calls, where rows come one at a time.
        let (narrowest, from) = self.narrow.unwrap_or((Side::A, ring.head));
        let is_due = |place, width| {
            place < ring.tail && i128::from(ring[place].tick) + i128::from(width) < time
        };
        if !is_due(ring.head.max(from), self.widths[narrowest])
            && !is_due(ring.head, self.widths[narrowest.other()])
        {
            return self.pair_ticks.clear();
        }

        if self.narrow.is_none() && self.pair_ticks.is_empty() && out.reports_any() {
            // There is nothing to merge them with.
            let oldest = time - i128::from(self.widths.a);
            return ring.expire(oldest, |slot| out.expire(slot.side, slot.row));
        }
        self.run_in_bulk(ring, time, out);
    }

    fn run_in_bulk(&mut self, ring: &mut Ring, time: i128, out: &mut Outcomes) {
        let [first, second, expired] = &mut self.lists;
        first.clear();
        if let Some((side, from)) = &mut self.narrow {
            let pass = Pass {
                width: self.widths[*side],
                takes: PerSide::from_fn(|own| own == *side),
            };
            *from = pass.run(ring, ring.head.max(*from), time, out, first);
        }
        let pass = Pass {
            width: self.widths.a.max(self.widths.b),
            takes: PerSide::both(true),
        };
        if out.reports_any() {
            ring.head = pass.run(ring, ring.head, time, out, second);
        } else {
            return ring.expire_quietly(time - i128::from(pass.width));
        }

        expired.resize(first.len() + second.len(), Timed::default());
        merge(first, second, expired, |timed| timed);
        if !expired.is_empty() {
            let pairs = self
                .pair_ticks
                .iter()
                .zip(out.take_last_pairs(self.pair_ticks.len()));
            first.clear();
            first.extend(pairs.map(|(&tick, &outcome)| Timed { tick, outcome }));
            let count = first.len() + expired.len();
            merge(first, expired, &mut out.spare(count)[..count], |timed| {
                timed.outcome
            });
            out.keep(count, expired.len());
        }
        self.pair_ticks.clear();
    }
}

struct Pass {
    width: u64,
    takes: PerSide<bool>,
}

impl Pass {
    /// Lists the rows that are to be reported, and returns where it has stopped.
    fn run(
        &self,
        ring: &mut Ring,
        from: Place,
        time: i128,
        out: &Outcomes,
        list: &mut Vec<Timed>,
    ) -> Place {
        let end = ring.first_at(time - i128::from(self.width), from);
        list.clear();
        let (mut slots, mut gone) = (ring.borrowed(), 0);
        for start in (from..end).step_by(u64::BITS as usize) {
            // Whether a slot still holds its row is a coin flip, and most do not. So they are first only looked at.
            let places = start..end.min(start + Place::from(u64::BITS));
            let mut leaving = places.rev().fold(0_u64, |bits, place| {
                2 * bits + u64::from((slots[place].row != NO_ROW) & self.takes[slots[place].side])
            });
            let (count, mut listed) = (leaving.count_ones() as usize, list.len());
            list.resize(listed + count, Timed::default());
            for _ in 0..count {
                let slot = &mut slots[start + Place::from(leaving.trailing_zeros())];
                list[listed] = Timed {
                    tick: slot.tick.saturating_add_unsigned(self.width),
                    outcome: Outcome::of(
                        slot.side,
                        std::mem::replace(&mut slot.row, NO_ROW),
                        UNMATCHED,
                    ),
                };
                listed += usize::from(out.reports(slot.side));
                leaving &= leaving - 1;
            }
            list.truncate(listed);
            gone += count;
        }
        ring.rows -= gone;
        end
    }
}

/// `first` wins ties.
fn merge<T>(first: &[Timed], second: &[Timed], merged: &mut [T], convert: impl Fn(Timed) -> T) {
    let (mut i, mut j) = (0, 0);
    while i < first.len() && j < second.len() {
        let is_second = second[j].tick < first[i].tick;
        merged[i + j] = convert(*select_unpredictable(is_second, &second[j], &first[i]));
        (i, j) = (i + usize::from(!is_second), j + usize::from(is_second));
    }
    for (place, timed) in merged[i + j..]
        .iter_mut()
        .zip(first[i..].iter().chain(&second[j..]))
    {
        *place = convert(*timed);
    }
}
