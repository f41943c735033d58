//! One key's waiting rows, which are all of one side, as links between the slots of a ring.
//!
//! `nearest_waiting` takes the newest of them, so its line is a [`Stack`]. `oldest_waiting` takes the first that is
//! still live, so its line is a [`Queue`]. Neither branches on whether a row finds a partner, which is a coin flip.

use std::hint::{black_box, select_unpredictable};

use crate::joiner::event::Event;
use crate::joiner::ring::{Place, Ring, Slot, Slots};
use crate::spec::PerSide;

pub(crate) trait Line: Default + Send {
    /// Takes a partner for the row out of the line and says so, or else adds the row to it. Either way the row gets the
    /// slot at `place`. With a partner, that slot is `seen`, and links to the partner's.
    fn take_or_join(
        &mut self,
        slots: &mut Slots,
        event: &Event,
        place: Place,
        widths: PerSide<u64>,
    ) -> bool;

    /// The slot that the next push reads first.
    fn next_partner(&self) -> Place;

    /// The ring's head has just moved on from `old_head`, and the slots that it has passed will be written over.
    fn let_go(_lines: &mut [Self], _old_head: Place, _ring: &mut Ring) {}
}

/// Each row links to the one below it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Stack {
    top: Place,
    /// Rows of equal time go below each other, so that the first leaves first. This is the last of
    /// them, unless it came before the top.
    last_of_equals: Place,
}

impl Stack {
    /// For a row at the time of the top: if that is a waiting row of its own side, puts it behind those.
    #[cold]
    #[inline(never)]
    fn joins_equals(
        &mut self,
        slots: &mut [Slot],
        head: Place,
        event: &Event,
        place: Place,
    ) -> bool {
        let slots = &mut Slots::new(slots, head);
        let joins = self.top >= head && slots[self.top].side == event.side;
        if joins {
            let last = std::mem::replace(&mut self.last_of_equals, place).max(self.top);
            slots[place] = Slot::new(*event, std::mem::replace(&mut slots[last].link, place));
        }
        joins
    }
}

impl Line for Stack {
    #[inline(always)]
    fn take_or_join(
        &mut self,
        slots: &mut Slots,
        event: &Event,
        place: Place,
        widths: PerSide<u64>,
    ) -> bool {
        let (link, top) = (self.top, slots[self.top]);
        if top.tick == event.tick && self.joins_equals(slots.all, slots.head, event, place) {
            return false;
        }

        let is_near = event.tick.wrapping_sub(top.tick) as u64 <= widths[event.side.other()];
        let seen = (link >= slots.head) & is_near & (top.side != event.side);
        self.top = select_unpredictable(seen, top.link, place);
        slots[place] = Slot {
            seen,
            ..Slot::new(*event, link)
        };
        seen
    }

    fn next_partner(&self) -> Place {
        self.top
    }
}

/// Each row links to the one behind it, and the last to no place.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Queue {
    /// Before the ring's head if the queue is empty.
    front: Place,
    back: Place,
}

impl Line for Queue {
    #[inline(always)]
    fn take_or_join(
        &mut self,
        slots: &mut Slots,
        event: &Event,
        place: Place,
        widths: PerSide<u64>,
    ) -> bool {
        let (tick, width) = (event.tick, widths[event.side.other()]);
        let is_near = move |other: i64| tick.wrapping_sub(other) as u64 <= width;
        let (mut front, back, has_rows) = (self.front, &slots[self.back], self.front >= slots.head);
        let joins = has_rows & (back.side == event.side);
        let seen = has_rows & !joins & is_near(back.tick);
        // Rows leave the ring in bulk, so the time of the first few may be up.
        // The barrier keeps this one rare branch from being split into two that are coin flips.
        if black_box(seen & !is_near(slots[front].tick)) {
            front = first_near(slots.all, front, is_near);
        }

        let behind_front = slots[front].link;
        slots[select_unpredictable(joins, self.back, place)].link = place;
        slots[place] = Slot {
            seen,
            ..Slot::new(*event, select_unpredictable(seen, front, 0))
        };
        self.front = select_unpredictable(
            seen,
            behind_front,
            select_unpredictable(joins, front, place),
        );
        self.back = select_unpredictable(seen, self.back, place);
        seen
    }

    fn next_partner(&self) -> Place {
        self.front
    }

    #[inline]
    fn let_go(lines: &mut [Self], old_head: Place, ring: &mut Ring) {
        for place in old_head..ring.head {
            let Slot { key, link, .. } = ring[place];
            let front = &mut lines[key as usize].front;
            *front = select_unpredictable(*front == place, link, *front);
        }
    }
}

#[cold]
#[inline(never)]
fn first_near(slots: &mut [Slot], mut place: Place, is_near: impl Fn(i64) -> bool) -> Place {
    let slots = Slots::new(slots, 0);
    while !is_near(slots[place].tick) {
        place = slots[place].link;
    }
    place
}
