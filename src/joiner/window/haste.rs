//! Notices when `nearest_waiting` has been hasty, so that the summary can name the policy that is not.
//!
//! It has been hasty if two rows are closer to each other than either is to its partner. The earlier of
//! the two has then taken a waiting row, just before the later came:
//!
//! ```text
//! A─────────B   A        B takes the first A, and has a *regret* for as long as a closer one could come.
//!           ╰─┬─╯        The second A is then in *doubt*, until it finds a partner that is as close as B.
//! ```
//!
//! One case is enough, so the rule stops watching at the first.

use std::collections::HashMap;
use std::hint::select_unpredictable;

use crate::joiner::event::{Event, KeyId, cover_keys};
use crate::joiner::ring::Place;
use crate::spec::{PerSide, Side};

/// A hint is not worth much memory, so the oldest regrets beyond these are forgotten.
const MOST_REGRETS: usize = 1 << 14;

#[derive(Debug, Clone, Copy)]
struct Regret {
    side: Side,
    tick: i64,
    /// The first tick at which no closer partner can come.
    end: i64,
    /// The one before, of the same key.
    below: Place,
}

/// The regrets of one key.
#[derive(Debug, Clone, Copy)]
struct Regrets {
    latest: Place,
    /// Of them all.
    end: i64,
}

impl Default for Regrets {
    fn default() -> Self {
        Self {
            latest: 0,
            end: i64::MIN,
        }
    }
}

#[derive(Debug)]
pub(super) struct Haste {
    widths: PerSide<u64>,
    /// A ring, whose length is a power of two. It grows until it is first full.
    regrets: Vec<Regret>,
    most_regrets: usize,
    /// Those before it are forgotten.
    head: Place,
    tail: Place,
    keys: Vec<Regrets>,
    /// By key and tick: the last tick at which a partner is close enough, and how many rows wait for one.
    doubts: HashMap<(KeyId, i64), (i64, usize)>,
    /// The doubts are gone through again once all that were there last time are due.
    next_check: i128,
    pub is_found: bool,
}

impl Haste {
    /// A row's partner is at most the width of its side later. The regrets take no more than `bytes`.
    pub fn new(widths: PerSide<u64>, bytes: usize) -> Self {
        Self {
            widths,
            regrets: Vec::new(),
            most_regrets: 1 << (bytes / size_of::<Regret>()).clamp(2, MOST_REGRETS).ilog2(),
            head: 1,
            tail: 1,
            keys: Vec::new(),
            doubts: HashMap::new(),
            next_check: i128::MIN,
            is_found: false,
        }
    }

    /// Makes room for key ids below `keys`, and for `events` more rows.
    pub fn prepare(&mut self, keys: usize, events: usize) {
        cover_keys(&mut self.keys, keys);
        let room = (self.tail as usize)
            .saturating_add(events)
            .min(self.most_regrets)
            .next_power_of_two();
        if room > self.regrets.len() {
            self.regrets.resize(
                room,
                Regret {
                    side: Side::A,
                    tick: 0,
                    end: 0,
                    below: 0,
                },
            );
        }
    }

    /// A row has come. If it `is_paired`, then with one that has waited since `partner`. That is a coin flip, so both
    /// cases make the same writes.
    #[inline]
    pub fn see(&mut self, event: Event, is_paired: bool, partner: i64) {
        let Event {
            side, key, tick, ..
        } = event;
        if (tick < self.keys[key as usize].end) & !is_paired {
            self.doubt(event);
        } else if !self.doubts.is_empty() && is_paired {
            self.settle_doubt(event, partner);
        }

        let end = tick.saturating_add_unsigned(
            tick.abs_diff(partner)
                .min(self.widths[side].saturating_add(1)),
        );
        let (own, mask) = (&mut self.keys[key as usize], self.regrets.len() - 1);
        self.regrets[self.tail as usize & mask] = Regret {
            side,
            tick,
            end,
            below: own.latest,
        };
        *own = select_unpredictable(
            is_paired,
            Regrets {
                latest: self.tail,
                end: end.max(own.end),
            },
            *own,
        );
        self.tail += Place::from(is_paired);
    }

    /// For a row that waits, if a row of the other side would rather have had it.
    #[cold]
    fn doubt(
        &mut self,
        Event {
            side, key, tick, ..
        }: Event,
    ) {
        let (mask, oldest) = (
            self.regrets.len() - 1,
            (self.tail + 1).saturating_sub(self.regrets.len() as Place),
        );
        let (mut place, mut above) = (self.keys[key as usize].latest, None::<usize>);
        while place >= self.head.max(oldest) {
            let regret = self.regrets[place as usize & mask];
            match above {
                _ if tick < regret.end && regret.side != side => {
                    let due = tick
                        .saturating_add_unsigned(tick.abs_diff(regret.tick).min(self.widths[side]));
                    self.doubts.entry((key, tick)).or_insert((due, 0)).1 += 1;
                    return;
                }
                _ if tick < regret.end => above = Some(place as usize & mask),
                Some(above) => self.regrets[above].below = regret.below,
                None => self.keys[key as usize].latest = regret.below,
            }
            place = regret.below;
        }
    }

    #[cold]
    fn settle_doubt(&mut self, Event { key, tick, .. }: Event, partner: i64) {
        if let Some((due, rows)) = self.doubts.remove(&(key, partner)) {
            self.is_found |= tick > due;
            self.doubts
                .extend((rows > 1).then_some(((key, partner), (due, rows - 1))));
        }
    }

    /// No row earlier than `time` is still to come.
    pub fn advance(&mut self, time: i128) {
        if time > self.next_check {
            for (due, _) in self.doubts.values() {
                self.is_found |= i128::from(*due) < time;
                self.next_check = self.next_check.max((*due).into());
            }
        }
    }

    /// For when the ids of the keys that have no waiting row may go to other keys.
    pub fn forget_regrets(&mut self) {
        self.head = self.tail;
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.regrets.as_slice())
            + size_of_val(self.keys.as_slice())
            + self.doubts.capacity() * size_of::<((KeyId, i64), (i64, usize))>()
    }
}
