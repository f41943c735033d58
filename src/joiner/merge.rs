//! Merges a stretch of A and a stretch of B into one sequence of events.
//!
//! Both stretches are in order already. At equal times one side always goes first, so the sequence does not depend on
//! where the batches were cut. Most rules get it as blocks of events. One that treats the sides apart reads the columns
//! itself, and may [`walk`] them in the same order.

use std::hint::select_unpredictable;

use super::event::{Event, KeyId, RowRef};
use super::held::Marks;
use crate::spec::{PerSide, Side};

/// Rules tidy up between blocks of this many events, which keeps their state in the cache.
pub(super) const BLOCK: usize = 512;

/// Consecutive rows of one side.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Events<'a> {
    pub keys: &'a [KeyId],
    pub ticks: &'a [i64],
    /// What the sides are merged by, if not by their ticks.
    pub order: Option<&'a [i64]>,
    pub first_row: RowRef,
    /// Some row has a mark in place of its key id.
    pub sets_aside: bool,
    /// Empty, unless these are rows that an earlier rule held.
    pub marks: &'a [Marks],
    /// How many of the rows have been pushed.
    pub done: usize,
}

impl Events<'_> {
    pub fn is_done(&self) -> bool {
        self.done == self.keys.len()
    }
}

/// Consecutive rows of one side, in time order, all of which can match.
#[derive(Debug, Clone, Copy)]
pub(super) struct Columns<'a> {
    pub keys: &'a [KeyId],
    pub ticks: &'a [i64],
    pub first_row: RowRef,
}

impl Columns<'_> {
    /// The key, the tick and the handle of each.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = (KeyId, i64, RowRef)> {
        let rows = self.keys.iter().zip(self.ticks).enumerate();
        rows.map(move |(place, (key, tick))| (*key, *tick, self.first_row + place as RowRef))
    }
}

/// Takes the rows that make the next events, up to `most` of each side. `first` wins ties.
pub(super) fn take_columns<'a>(
    events: &mut PerSide<Events<'a>>,
    first: Side,
    most: usize,
) -> PerSide<Columns<'a>> {
    let mut ends = events.map(|own| own.ticks.len().min(own.done + most));
    for side in Side::BOTH {
        // The other side must stop before the first row that this one leaves out.
        if let Some(&left_out) = events[side].ticks.get(ends[side]) {
            let Events { ticks, done, .. } = events[side.other()];
            let goes_before = |tick: &i64| *tick < left_out || (*tick == left_out && side != first);
            ends[side.other()] =
                done + ticks[done..ends[side.other()]].partition_point(goes_before);
        }
    }
    PerSide::from_fn(|side| {
        let own = &mut events[side];
        let rows = std::mem::replace(&mut own.done, ends[side])..ends[side];
        Columns {
            first_row: own.first_row + rows.start as RowRef,
            keys: &own.keys[rows.clone()],
            ticks: &own.ticks[rows],
        }
    })
}

/// Goes through two sorted lists as a merge would, until one of them ends, and returns how far each has come. `step`
/// gets the place in each, and whether the item of `b` is the next.
///
/// That is a coin flip, so no branch is taken on it. The items after the two are read ahead, so that a step need not wait
/// for a read which the step before has only just chosen.
#[inline(always)]
pub(super) fn walk<B>(
    a: &[i64],
    b: &[B],
    tick_of: impl Fn(&B) -> i64,
    b_is_next: impl Fn(i64, i64) -> bool,
    mut step: impl FnMut(usize, usize, bool),
) -> (usize, usize) {
    let (mut i, mut j) = (0, 0);
    if let ([a_now, a_after @ ..], [b_now, b_after @ ..]) = (a, b) {
        let (mut a_now, mut b_now) = (*a_now, tick_of(b_now));
        while i < a_after.len() && j < b_after.len() {
            let is_b = b_is_next(a_now, b_now);
            step(i, j, is_b);
            a_now = select_unpredictable(is_b, a_now, a_after[i]);
            b_now = select_unpredictable(is_b, tick_of(&b_after[j]), b_now);
            (i, j) = (i + usize::from(!is_b), j + usize::from(is_b));
        }
    }
    while i < a.len() && j < b.len() {
        let is_b = b_is_next(a[i], tick_of(&b[j]));
        step(i, j, is_b);
        (i, j) = (i + usize::from(!is_b), j + usize::from(is_b));
    }
    (i, j)
}

/// Fills the block with the next events, and returns how many there are. `first` wins ties.
pub(super) fn merge(events: &PerSide<Events>, first: Side, block: &mut [Event; BLOCK]) -> usize {
    let PerSide { a, b } = events;
    // Each case gets a loop of its own, which has less to keep in registers.
    let (count, done) = match (a.order.zip(b.order), first) {
        (None, Side::A) => interleave(events, block, |i, j| b.ticks[j] < a.ticks[i]),
        (None, Side::B) => interleave(events, block, |i, j| b.ticks[j] <= a.ticks[i]),
        (Some((a, b)), _) => interleave(events, block, |i, j| {
            (b[j], first == Side::A) < (a[i], first == Side::B)
        }),
    };

    let side = if done.a < a.ticks.len() {
        Side::A
    } else {
        Side::B
    };
    let Events {
        keys,
        ticks,
        first_row,
        ..
    } = events[side];
    let rest = block[count..].iter_mut().zip(done[side]..ticks.len());
    let count = count + rest.len();
    for (event, at) in rest {
        *event = Event {
            side,
            key: keys[at],
            tick: ticks[at],
            row: first_row + at as RowRef,
        };
    }
    count
}

/// Merges until the block is full or a side has run out. Returns how many events that made, and
/// where each side stands.
#[inline(always)]
fn interleave(
    PerSide { a, b }: &PerSide<Events>,
    block: &mut [Event; BLOCK],
    b_is_next: impl Fn(usize, usize) -> bool,
) -> (usize, PerSide<usize>) {
    let (a_keys, b_keys) = (&a.keys[..a.ticks.len()], &b.keys[..b.ticks.len()]);
    let (mut i, mut j) = (a.done, b.done);
    for event in block {
        if i >= a.ticks.len() || j >= b.ticks.len() {
            break;
        }
        // Which side comes next is a coin flip, so both are loaded and one is selected.
        let is_b = b_is_next(i, j);
        *event = Event {
            side: select_unpredictable(is_b, Side::B, Side::A),
            key: select_unpredictable(is_b, b_keys[j], a_keys[i]),
            tick: select_unpredictable(is_b, b.ticks[j], a.ticks[i]),
            row: select_unpredictable(is_b, b.first_row + j as RowRef, a.first_row + i as RowRef),
        };
        (i, j) = (i + usize::from(!is_b), j + usize::from(is_b));
    }
    (i - a.done + j - b.done, PerSide::new(i, j))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let (spread, first) = (1 << rng.u32(0..12), Side::BOTH[rng.usize(..2)]);
            let ticks = PerSide::from_fn(|_| {
                let (start, most) = (rng.i64(0..spread), 1 << rng.u32(0..11));
                let mut ticks: Vec<_> = (0..rng.usize(..most))
                    .map(|_| start + rng.i64(0..spread))
                    .collect();
                ticks.sort_unstable();
                ticks
            });
            let keys = [0; 1 << 10];
            let events = ticks.each_ref().map(|ticks| Events {
                keys: &keys[..ticks.len()],
                ticks,
                ..Default::default()
            });
            let rows = |side: Side| {
                (0..)
                    .zip(&ticks[side])
                    .map(move |(row, tick)| (*tick, side, row))
            };
            let mut expected: Vec<_> = rows(first).chain(rows(first.other())).collect();
            expected.sort_by_key(|(tick, ..)| *tick);
            expected.truncate(BLOCK);

            let mut block = [Event {
                side: first,
                key: 0,
                tick: 0,
                row: 0,
            }; BLOCK];
            let count = merge(&events, first, &mut block);
            assert_eq!(
                Vec::from_iter(
                    block[..count]
                        .iter()
                        .map(|event| (event.tick, event.side, event.row))
                ),
                expected
            );
        }
    }
}
