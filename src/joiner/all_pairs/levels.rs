//! Takes the short walks of a whole block side by side: first every walk's first step, then every second step.
//!
//! How long a walk is, is a coin flip, and so a loop for each would cost a wrong guess for most rows. Here a step is the
//! same whether or not it finds a partner, and no step waits for the one before. The pairs are then put in the order
//! that the walks would have given one by one.

use crate::joiner::event::{Event, RowRef};
use crate::joiner::merge::BLOCK;
use crate::joiner::outcomes::{Outcome, Outcomes};
use crate::joiner::ring::{Place, Slots};
use crate::spec::{PerSide, Side};

/// Walks with more steps than this on average are quicker one by one.
pub(super) const LONG_WALK: usize = 12;

/// Where a row looks for its next partner.
#[derive(Debug, Clone, Copy)]
pub(super) struct Walk {
    /// In the ring of the other side.
    pub next: Place,
    /// The earliest time of a partner.
    pub earliest: i64,
    /// The row's place in its block.
    pub event: u16,
    pub of_partner: Side,
}

impl Walk {
    pub const NONE: Self = Self {
        next: 0,
        earliest: 0,
        event: 0,
        of_partner: Side::A,
    };
}

#[derive(Debug, Clone, Copy, Default)]
struct Found {
    partner: RowRef,
    event: u16,
    /// How many partners the row has had before it.
    level: u16,
}

#[derive(Debug, Default)]
pub(super) struct Levels {
    pub walks: Vec<Walk>,
    found: Vec<Found>,
}

impl Levels {
    /// Takes the first `count` of the walks, which are those of some of these events. If they turn out to be long, it
    /// makes no pair, and says that it has failed.
    pub fn walk(
        &mut self,
        mut count: usize,
        events: &[Event],
        rings: &PerSide<Slots>,
        out: &mut Outcomes,
    ) -> bool {
        let (most, mut pairs) = (LONG_WALK * events.len(), 0);
        self.found
            .resize(self.found.len().max(most + events.len()), Found::default());
        let mut lengths = [0_u16; BLOCK];
        for level in 0.. {
            match count {
                0 => break,
                _ if pairs > most => return false,
                _ => {
                    count = step(
                        &mut self.walks[..count],
                        level,
                        rings,
                        &mut self.found[pairs..][..count],
                        &mut lengths,
                    )
                }
            }
            pairs += count;
        }

        let (starts, mut start) = (&mut lengths, 0);
        for length in starts.iter_mut() {
            start += std::mem::replace(length, start);
        }
        let spare = out.spare(pairs);
        for &Found {
            partner,
            event,
            level,
        } in &self.found[..pairs]
        {
            let Event { side, row, .. } = events[usize::from(event)];
            spare[usize::from(starts[usize::from(event) % BLOCK] + level)] =
                Outcome::of(side, row, partner);
        }
        out.keep(pairs, 0);
        true
    }
}

/// Keeps the walks that find a partner, and returns how many those are.
#[inline(never)]
fn step(
    walks: &mut [Walk],
    level: u16,
    rings: &PerSide<Slots>,
    found: &mut [Found],
    lengths: &mut [u16; BLOCK],
) -> usize {
    let (mut kept, found) = (0, &mut found[..walks.len()]);
    for place in 0..walks.len() {
        let walk = walks[place];
        let ring = &rings[walk.of_partner];
        let slot = &ring[walk.next];
        let is_partner = (walk.next >= ring.head) & (slot.tick >= walk.earliest);
        found[kept] = Found {
            partner: slot.row,
            event: walk.event,
            level,
        };
        walks[kept] = Walk {
            next: slot.link,
            ..walk
        };
        lengths[usize::from(walk.event) % BLOCK] = level + u16::from(is_partner);
        kept += usize::from(is_partner);
    }
    kept
}
