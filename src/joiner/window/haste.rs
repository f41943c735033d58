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

use std::collections::{HashMap, VecDeque};

use crate::joiner::event::{Event, KeyId, cover_keys, saturated};
use crate::joiner::ring::Place;
use crate::spec::PerSide;

/// A hint is not worth much memory, so the oldest regrets beyond these are forgotten.
const MOST_REGRETS: usize = 1 << 16;

#[derive(Debug)]
struct Regret {
    tick: i64,
    /// The last tick at which a closer partner can come.
    until: i64,
    /// The one before, of the same key and side.
    below: Place,
}

#[derive(Debug)]
pub(super) struct Haste {
    widths: PerSide<u64>,
    regrets: VecDeque<Regret>,
    /// The place of the first of them.
    head: Place,
    latest: Vec<PerSide<Place>>,
    /// By key and tick: the last tick at which a partner is close enough, and how many rows wait for one.
    doubts: HashMap<(KeyId, i64), (i64, usize)>,
    /// The doubts are gone through again once all that were there last time are due.
    next_check: i128,
    pub is_found: bool,
}

impl Haste {
    /// A row's partner is at most the width of its side later.
    pub fn new(widths: PerSide<u64>) -> Self {
        Self {
            widths,
            regrets: VecDeque::new(),
            head: 1,
            latest: Vec::new(),
            doubts: HashMap::new(),
            next_check: i128::MIN,
            is_found: false,
        }
    }

    pub fn cover_keys(&mut self, keys: usize) {
        cover_keys(&mut self.latest, keys);
    }

    /// A row has come, and has taken the one that has waited since `partner`.
    #[inline]
    pub fn paired(
        &mut self,
        Event {
            side, key, tick, ..
        }: Event,
        partner: i64,
    ) {
        if !self.doubts.is_empty()
            && let Some((due, rows)) = self.doubts.remove(&(key, partner))
        {
            self.is_found |= tick > due;
            self.doubts
                .extend((rows > 1).then_some(((key, partner), (due, rows - 1))));
        }
        if let Some(closer) = tick.abs_diff(partner).checked_sub(1) {
            let place = self.head + self.regrets.len() as Place;
            self.regrets.push_back(Regret {
                tick,
                until: tick.saturating_add_unsigned(closer.min(self.widths[side])),
                below: std::mem::replace(&mut self.latest[key as usize][side], place),
            });
        }
    }

    /// A row has come, and has found no partner waiting.
    #[inline]
    pub fn waits(
        &mut self,
        Event {
            side, key, tick, ..
        }: Event,
    ) {
        let latest = &mut self.latest[key as usize][side.other()];
        while let Some(regret) = latest
            .checked_sub(self.head)
            .map(|at| &self.regrets[at as usize])
        {
            if tick <= regret.until {
                let due =
                    tick.saturating_add_unsigned(tick.abs_diff(regret.tick).min(self.widths[side]));
                self.doubts.entry((key, tick)).or_insert((due, 0)).1 += 1;
                return;
            }
            *latest = regret.below;
        }
    }

    /// No row earlier than `time` is still to come.
    pub fn advance(&mut self, time: i128) {
        while let Some(first) = self.regrets.front()
            && (first.until < saturated(time) || self.regrets.len() > MOST_REGRETS)
        {
            self.regrets.pop_front();
            self.head += 1;
        }
        if time > self.next_check {
            for (due, _) in self.doubts.values() {
                self.is_found |= i128::from(*due) < time;
                self.next_check = self.next_check.max((*due).into());
            }
        }
    }

    /// For when the ids of the keys that have no waiting row may go to other keys.
    pub fn forget_regrets(&mut self) {
        self.head += self.regrets.len() as Place;
        self.regrets.clear();
    }

    pub fn heap_bytes(&self) -> usize {
        self.regrets.capacity() * size_of::<Regret>()
            + size_of_val(self.latest.as_slice())
            + self.doubts.capacity() * size_of::<((KeyId, i64), (i64, usize))>()
    }
}
